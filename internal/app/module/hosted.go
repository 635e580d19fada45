// Package module is what the Dagger module decides about its arguments. It is here, and not in .dagger, so that it is
// compiled and tested without Dagger's generated bindings.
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
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	spec "github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Given is the module's arguments, as plain values.
type Given struct {
	Engine         engine.Engine
	Storage        blobcache.Storage
	RegistryConfig []byte // Docker's config.json
	CABundle       string // a path
	Proxy          []string
	Secrets        map[string][]byte
	HasSSH         bool
	// Endpoints say where the service that stands at an address is reached.
	Endpoints map[string]string
}

// Host gives what the pipeline uses in place of a command line's surroundings.
func (g Given) Host() (*engine.Host, error) {
	host := &engine.Host{Engine: g.Engine, Storage: g.Storage, Secrets: g.Secrets, HasSSH: g.HasSSH, Proxy: map[string]string{}}
	for _, text := range g.Proxy {
		variable, value, _ := strings.Cut(text, "=")
		if variable = strings.ToUpper(variable); plan.ProxyFields(&pb.ProxyEnv{})[variable] == nil {
			return nil, errors.New("--proxy takes HTTP_PROXY, HTTPS_PROXY, FTP_PROXY, ALL_PROXY or NO_PROXY, as NAME=VALUE")
		}
		host.Proxy[variable] = value
	}
	credentials, err := config.LoadFromReader(bytes.NewReader(g.RegistryConfig))
	if err != nil {
		// The cause could quote the secret.
		return nil, errors.New("--registry-config is not Docker's config.json; give the content of that file")
	}
	host.Keychain = keychain{credentials}
	host.Transport, err = g.transport()
	return host, err
}

func (g Given) transport() (http.RoundTripper, error) {
	t := http.DefaultTransport.(*http.Transport).Clone()
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial(ctx, network, cmp.Or(g.Endpoints[address], address))
	}
	if g.CABundle == "" {
		return t, nil
	}
	bundle, err := os.ReadFile(g.CABundle)
	roots, unread := x509.SystemCertPool()
	if err := errors.Join(err, unread); err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM(bundle)
	t.TLSClientConfig = &tls.Config{RootCAs: roots}
	return t, nil
}

// keychain uses the credentials that are written in the config. A credential helper is a program of the caller's machine.
type keychain struct{ file *configfile.ConfigFile }

func (k keychain) Resolve(r authn.Resource) (authn.Authenticator, error) {
	for key, auth := range k.file.AuthConfigs {
		registry, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		if parsed, err := name.NewRegistry(registry); err != nil || parsed.RegistryStr() != r.RegistryStr() {
			continue
		}
		found := authn.AuthConfig{Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken}
		if found == (authn.AuthConfig{}) {
			return nil, fmt.Errorf("--registry-config leaves %s to a credential helper, which cannot run inside Dagger; give a config whose `auths` has the credentials", registry)
		}
		return authn.FromConfig(found), nil
	}
	return authn.Anonymous, nil
}

// Locate makes each REF=IMAGE whose IMAGE is in dir name it there.
func Locate(replace []string, dir string) []string {
	located := slices.Clone(replace)
	for i, text := range located {
		ref, value, _ := strings.Cut(text, "=")
		if dir == "" || !filepath.IsLocal(value) {
			continue
		}
		path, _, _ := oci.SplitLocal(filepath.Join(dir, value))
		// A plain name may be that of a project's image, which often has a folder of the same name.
		if info, err := os.Stat(path); err == nil && (!info.IsDir() || !spec.ValidName(value) || oci.IsLayout(path)) {
			located[i] = ref + "=" + filepath.Join(dir, value)
		}
	}
	return located
}

// BuildOne runs the project for one image on one platform. The empty name stands for a project's only image.
func BuildOne(ctx context.Context, name string, opts pipeline.Options) (*report.Run, report.Image, error) {
	if project, err := spec.Load(".", opts.File); name == "" && err == nil {
		if name = project.Names()[0]; len(project.Images) > 1 {
			return nil, report.Image{}, fmt.Errorf("say which image with --name (%s)", problem.Hint("", project.Names()))
		}
	}
	if opts.Images = []string{name}; len(opts.Platforms) > 1 {
		return nil, report.Image{}, errors.New("a Container has one platform; give one --platform")
	}
	result, err := pipeline.Run(ctx, opts)
	if err != nil {
		return nil, report.Image{}, err
	}
	var chosen report.Image
	for _, img := range result.Images {
		if img.Name == name && (chosen.Name == "" || img.Platform == oci.FormatPlatform(oci.HostPlatform())) {
			chosen = img
		}
	}
	return result, chosen, nil
}
