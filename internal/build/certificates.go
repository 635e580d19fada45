package build

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"os"
	"slices"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
)

var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// readCABundle gives the certificates for RUN steps to trust, or nil if there are no extra ones.
func readCABundle(env *workspace.Environment, given string) ([]byte, error) {
	file := cmp.Or(given, env.CABundle)
	if file == "" || file == "none" {
		return nil, nil
	}

	bundle, err := limits.ReadFile(env.Path(file))
	if err != nil {
		return nil, fmt.Errorf("the CA bundle %s cannot be read: %w; correct it, or give --ca-bundle none", file, problem.Cause(err))
	}
	if !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate; correct it, or give --ca-bundle none", file)
	}

	// The system's certificates go along. pip takes a bundle in place of the roots that it comes with, and its image
	// need have no others.
	for _, name := range systemBundles {
		if system, err := os.ReadFile(name); err == nil && !bytes.Contains(bundle, system) {
			return slices.Concat(bundle, []byte("\n"), system), nil
		}
	}
	return bundle, nil
}
