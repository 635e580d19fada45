package module

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/ondemand"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// Arguments are those of the module that make up its environment, as plain values.
type Arguments struct {
	Engine         engine.Engine
	Storage        blobcache.Storage
	Source         *ondemand.Source
	TraceChecks    func(ctx context.Context, title string) (context.Context, func([]report.Check))
	RegistryConfig []byte // Docker's config.json
	CABundle       string // a path
	Proxy          []string
	Secrets        map[string][]byte
	HasSSH         bool
	// Endpoints say where the service that stands at an address is reached.
	Endpoints map[string]string
}

// Environment gives what the pipeline uses in place of a command line's surroundings. Secrets, proxies, certificates and
// credentials come from the arguments alone, and never from the module's own container.
func (a Arguments) Environment() (*workspace.Environment, error) {
	proxy, err := parseProxy(a.Proxy)
	if err != nil {
		return nil, err
	}

	credentials, err := config.LoadFromReader(bytes.NewReader(a.RegistryConfig))
	if err != nil {
		// The cause could quote the secret.
		return nil, errors.New("--registry-config is not Docker's config.json; give the content of that file")
	}

	transport, err := a.transport()
	if err != nil {
		return nil, err
	}

	return &workspace.Environment{
		Now:          time.Now,
		Engine:       a.Engine,
		LastingCache: a.Storage,
		Transport:    transport,
		Keychain:     keychain{credentials},
		Variable:     os.LookupEnv,
		Proxy:        func(variable string) string { return proxy[variable] },
		Secrets:      a.Secrets,
		SecretVariable: func(variable string) (string, bool) {
			value, ok := a.Secrets[variable]
			return string(value), ok
		},
		HasSSH:      a.HasSSH,
		InDagger:    true,
		Source:      a.Source,
		TraceChecks: a.TraceChecks,
	}, nil
}

// parseProxy reads NAME=VALUE, and gives the values by their upper-case names.
func parseProxy(given []string) (map[string]string, error) {
	known := plan.ProxyFields(&pb.ProxyEnv{})

	proxy := map[string]string{}
	for _, text := range given {
		variable, value, _ := strings.Cut(text, "=")
		variable = strings.ToUpper(variable)
		if known[variable] == nil {
			return nil, errors.New("--proxy takes HTTP_PROXY, HTTPS_PROXY, FTP_PROXY, ALL_PROXY or NO_PROXY, as NAME=VALUE")
		}
		proxy[variable] = value
	}
	return proxy, nil
}

// transport reaches each service at the address that it stands at, and trusts the CA bundle.
func (a Arguments) transport() (http.RoundTripper, error) {
	t := http.DefaultTransport.(*http.Transport).Clone()
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial(ctx, network, cmp.Or(a.Endpoints[address], address))
	}
	if a.CABundle == "" {
		return t, nil
	}

	bundle, err := os.ReadFile(a.CABundle)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}

	roots.AppendCertsFromPEM(bundle)
	t.TLSClientConfig = &tls.Config{RootCAs: roots}
	return t, nil
}

// keychain uses the credentials that are written in the config. A credential helper is a program of the caller's machine.
type keychain struct{ file *configfile.ConfigFile }

func (k keychain) Resolve(r authn.Resource) (authn.Authenticator, error) {
	key, listed := registry.AuthKey(k.file.AuthConfigs, r.RegistryStr())
	if !listed {
		return authn.Anonymous, nil
	}

	auth := k.file.AuthConfigs[key]
	found := authn.AuthConfig{
		Username:      auth.Username,
		Password:      auth.Password,
		IdentityToken: auth.IdentityToken,
		RegistryToken: auth.RegistryToken,
	}
	if found == (authn.AuthConfig{}) {
		return nil, fmt.Errorf("--registry-config leaves %s to a credential helper, which cannot run inside Dagger; give a config whose `auths` has the credentials", r.RegistryStr())
	}
	return authn.FromConfig(found), nil
}

// hostOf takes a key of `auths`, which may be a whole URL.
func hostOf(key string) string {
	key = strings.TrimPrefix(key, "https://")
	key = strings.TrimPrefix(key, "http://")
	host, _, _ := strings.Cut(key, "/")
	return host
}
