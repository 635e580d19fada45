// Package registry reads images from registries and pushes to them, with go-containerregistry.
package registry

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/layerproof/layerproof/internal/image/blobcache"
)

// Options say how a client reaches registries. Each may be left out.
type Options struct {
	// Keychain has the credentials. The default is Docker's config and its helpers.
	Keychain authn.Keychain
	// Transport carries the requests. It must be an *http.Transport for Settings to give it certificates.
	Transport http.RoundTripper
	// Settings has the mirrors, and how to connect to each registry.
	Settings *Settings
	// Cache keeps manifests and configs, so that a later command does not fetch them again.
	Cache *blobcache.Store
	// Notify tells the user of a wait, or of a mirror that is passed over.
	Notify func(message string)
}

// Client talks to any number of registries.
type Client struct {
	opts Options

	endpoints   sync.Map // a func() (*endpoint, error) for each route
	sessions    sync.Map // an *http.Client with the credentials for a repository, by host and scope
	documents   sync.Map // each document that was fetched, by its cache key
	deadMirrors sync.Map // by host
}

// route is a host to connect to. If that is a mirror, upstream is the registry that it stands in for.
type route struct{ host, upstream string }

// endpoint is the way to one host, with that host's certificates.
type endpoint struct {
	transport http.RoundTripper
	options   []remote.Option
	puller    *remote.Puller
	pusher    *remote.Pusher
}

const userAgent = "layerproof"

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

// New gives a client, which connects to nothing until it is used.
func New(opts Options) *Client {
	if opts.Keychain == nil {
		opts.Keychain = authn.DefaultKeychain
	}
	if opts.Transport == nil {
		opts.Transport = remote.DefaultTransport
	}
	if opts.Settings == nil {
		opts.Settings = &Settings{}
	}
	if opts.Notify == nil {
		opts.Notify = func(string) {}
	}
	return &Client{opts: opts}
}

// parse reads a reference, and marks it if the settings let its registry speak plain HTTP.
func (c *Client) parse(ctx context.Context, ref string) (name.Reference, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, fmt.Errorf("%q is not a reference like registry.example/team/image:tag", ref)
	}

	host, err := c.opts.Settings.host(ctx, parsed.Context().RegistryStr())
	if err != nil {
		return nil, err
	}
	if host.plainHTTP {
		return name.ParseReference(ref, name.Insecure)
	}
	return parsed, nil
}

// repository gives the repository of a reference, whatever its tag or digest.
func (c *Client) repository(ctx context.Context, ref string) (name.Repository, error) {
	parsed, err := c.parse(ctx, ref)
	if err != nil {
		return name.Repository{}, err
	}
	return parsed.Context(), nil
}

// origin gives the way to a repository's own registry, past any mirror.
func (c *Client) origin(ctx context.Context, repo name.Repository) (*endpoint, error) {
	return c.endpoint(ctx, route{host: repo.RegistryStr()})
}

func (c *Client) endpoint(ctx context.Context, r route) (*endpoint, error) {
	open := sync.OnceValues(func() (*endpoint, error) { return c.openEndpoint(ctx, r) })
	first, _ := c.endpoints.LoadOrStore(r, open)
	return first.(func() (*endpoint, error))()
}

func (c *Client) openEndpoint(ctx context.Context, r route) (*endpoint, error) {
	host, err := c.opts.Settings.host(ctx, r.host)
	if err != nil {
		return nil, err
	}
	rt, err := host.configureTLS(c.opts.Transport)
	if err != nil {
		return nil, fmt.Errorf("the certificates for %s: %w", r.host, err)
	}

	if r.upstream != "" {
		rt = upstreamNamer{next: rt, route: r}
	}
	e := &endpoint{transport: &rateLimitWaiter{next: stallGuard{rt}, notify: c.opts.Notify}}
	e.options = []remote.Option{
		remote.WithAuthFromKeychain(c.opts.Keychain),
		remote.WithTransport(e.transport),
		remote.WithUserAgent(userAgent),
		remote.WithRetryBackoff(backoff),
		remote.WithRetryStatusCodes(temporaryStatuses...),
	}

	e.puller, err = remote.NewPuller(e.options...)
	if err != nil {
		return nil, err
	}
	e.pusher, err = remote.NewPusher(e.options...)
	if err != nil {
		return nil, err
	}
	return e, nil
}
