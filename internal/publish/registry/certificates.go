package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	buildkit "github.com/moby/buildkit/util/resolver/config"
)

// configureTLS gives a transport with the registry's certificates. As in Docker, they also serve its token service and
// wherever it redirects to, and no other registry.
func (h hostSettings) configureTLS(rt http.RoundTripper) (http.RoundTripper, error) {
	authorities, keyPairs, err := h.certificateFiles()
	if err != nil {
		return nil, err
	}
	if len(authorities) == 0 && len(keyPairs) == 0 && !h.skipVerify {
		return rt, nil
	}

	t, ok := rt.(*http.Transport)
	if !ok {
		return nil, errors.New("the environment's transport takes none")
	}
	t = t.Clone()
	if t.TLSClientConfig == nil {
		t.TLSClientConfig = &tls.Config{}
	}
	config := t.TLSClientConfig
	config.InsecureSkipVerify = h.skipVerify

	config.RootCAs, err = withAuthorities(config.RootCAs, authorities)
	if err != nil {
		return nil, err
	}
	for _, pair := range keyPairs {
		certificate, err := tls.LoadX509KeyPair(pair.Certificate, pair.Key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s are no certificate and its key: %w", pair.Certificate, pair.Key, err)
		}
		config.Certificates = append(config.Certificates, certificate)
	}
	return t, nil
}

// certificateFiles adds the files in the folders to those that were named. There, X.crt is an authority, and X.cert with
// X.key is a client's certificate.
func (h hostSettings) certificateFiles() ([]string, []buildkit.TLSKeyPair, error) {
	authorities := slices.Clone(h.authorities)
	keyPairs := slices.Clone(h.keyPairs)

	for _, dir := range h.certificateDirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !isOutOfReach(err) {
			return nil, nil, err
		}

		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch filepath.Ext(path) {
			case ".crt":
				authorities = append(authorities, path)
			case ".cert":
				keyPairs = append(keyPairs, buildkit.TLSKeyPair{Certificate: path, Key: strings.TrimSuffix(path, ".cert") + ".key"})
			}
		}
	}
	return authorities, keyPairs, nil
}

// withAuthorities gives a copy of a pool with more certificates. A nil pool is the system's.
func withAuthorities(pool *x509.CertPool, files []string) (*x509.CertPool, error) {
	if pool == nil {
		system, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		pool = system
	}
	pool = pool.Clone()

	for _, file := range files {
		data, err := readText(file)
		if err != nil {
			return nil, err
		}
		if !pool.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form; convert it, or remove it", file)
		}
	}
	return pool, nil
}
