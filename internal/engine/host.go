package engine

import (
	"context"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/layerproof/layerproof/internal/image/blobcache"
)

// Host is what the Dagger module supplies in place of the command line's surroundings.
type Host struct {
	Engine    Engine
	Storage   blobcache.Storage // outlives the call, as the module's own folders do not
	Transport http.RoundTripper // to registries
	Keychain  authn.Keychain
	// Secrets gives the value of a secret's id or of its variable.
	Secrets map[string][]byte
	HasSSH  bool
	// Proxy has the proxy variables, by their upper-case names.
	Proxy map[string]string
}

type hostKey struct{}

// WithHost has the pipeline use the host. It travels in the context so that it stays out of the exported API.
func WithHost(ctx context.Context, h *Host) context.Context {
	return context.WithValue(ctx, hostKey{}, h)
}

// HostOf gives nil on the command line.
func HostOf(ctx context.Context) *Host {
	h, _ := ctx.Value(hostKey{}).(*Host)
	return h
}
