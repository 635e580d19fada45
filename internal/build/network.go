package build

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
)

var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// caBundle gives the extra certificates along with the system's. pip takes a bundle in place of the roots that it comes
// with, and its image need have no others.
func (p *project) caBundle() ([]byte, error) {
	file := p.opts.CABundle
	if file == "" && p.host == nil {
		file = cmp.Or(os.Getenv("SSL_CERT_FILE"), os.Getenv("NODE_EXTRA_CA_CERTS"))
	}
	if file == "" || file == "none" {
		return nil, nil
	}
	bundle, err := limits.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("the CA bundle %s cannot be read: %w; correct it, or give --ca-bundle none", file, problem.Cause(err))
	}
	if !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate; correct it, or give --ca-bundle none", file)
	}
	for _, name := range systemBundles {
		if system, err := os.ReadFile(name); err == nil && !bytes.Contains(bundle, system) {
			return slices.Concat(bundle, []byte("\n"), system), nil
		}
	}
	return bundle, nil
}

func (p *project) proxyVariable(name string) string {
	if p.host != nil {
		return p.host.Proxy[name]
	}
	return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name)))
}
