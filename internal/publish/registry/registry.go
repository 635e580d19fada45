// Package registry reads images from registries and pushes to them, with go-containerregistry.
package registry

import (
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/layerproof/layerproof/internal/image/blobcache"
)

// Client talks to any number of registries.
type Client struct {
	options []remote.Option
	puller  *remote.Puller
	pusher  *remote.Pusher
	cache   *blobcache.Store // may be nil
}

// backoff is the pauses between tries, for the library's retries and for ours.
var backoff = remote.Backoff{Duration: 250 * time.Millisecond, Factor: 3, Jitter: 0.1, Steps: 4}

// temporaryStatuses are the answers that are worth another try.
var temporaryStatuses = []int{
	http.StatusRequestTimeout,
	http.StatusTooManyRequests,
	http.StatusInternalServerError,
	http.StatusBadGateway,
	http.StatusServiceUnavailable,
	http.StatusGatewayTimeout,
}

// New gives a client. A nil keychain stands for Docker's config and helpers, and a nil transport for the usual one. With
// a cache, a manifest or config that was once fetched by digest is not fetched again.
func New(keychain authn.Keychain, rt http.RoundTripper, cache *blobcache.Store) (*Client, error) {
	if keychain == nil {
		keychain = authn.DefaultKeychain
	}
	if rt == nil {
		rt = remote.DefaultTransport
	}

	options := []remote.Option{
		remote.WithAuthFromKeychain(keychain),
		remote.WithTransport(stallGuard{rt}),
		remote.WithUserAgent("layerproof"),
		remote.WithRetryBackoff(backoff),
		remote.WithRetryStatusCodes(temporaryStatuses...),
	}

	puller, err := remote.NewPuller(options...)
	if err != nil {
		return nil, err
	}
	pusher, err := remote.NewPusher(options...)
	if err != nil {
		return nil, err
	}
	return &Client{options: options, puller: puller, pusher: pusher, cache: cache}, nil
}
