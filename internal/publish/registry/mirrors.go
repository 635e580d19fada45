package registry

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// reader reads something from a repository, which is either the one that the user named or its copy on a mirror.
type reader[T any] func(*remote.Puller, name.Repository) (T, error)

// readMirrored asks each of a registry's mirrors in turn, and last the registry itself.
func readMirrored[T any](ctx context.Context, c *Client, repo name.Repository, read reader[T]) (T, error) {
	var none T
	host, err := c.opts.Settings.host(ctx, repo.RegistryStr())
	if err != nil {
		return none, err
	}

	for _, mirror := range host.mirrors {
		mirrored, err := c.onMirror(ctx, mirror, repo)
		if err != nil {
			return none, err
		}
		if _, dead := c.deadMirrors.Load(mirrored.RegistryStr()); dead {
			continue
		}
		e, err := c.endpoint(ctx, route{host: mirrored.RegistryStr(), upstream: settingsName(repo.RegistryStr())})
		if err != nil {
			return none, err
		}

		found, err := read(e.puller, mirrored)
		if err == nil || ctx.Err() != nil {
			return found, err
		}
		if !isRefusal(err) {
			c.giveUpOnMirror(mirrored, err)
		}
	}
	return readOrigin(ctx, c, repo, read)
}

// readOrigin is for what a mirror may have an old copy of.
func readOrigin[T any](ctx context.Context, c *Client, repo name.Repository, read reader[T]) (T, error) {
	e, err := c.origin(ctx, repo)
	if err != nil {
		var none T
		return none, err
	}
	return read(e.puller, repo)
}

// onMirror gives the name that a repository has on a mirror. As in BuildKit, the mirror's path goes in front of it.
func (c *Client) onMirror(ctx context.Context, address string, repo name.Repository) (name.Repository, error) {
	mirror, err := parseMirror(address)
	if err != nil {
		return name.Repository{}, err
	}
	host, err := c.opts.Settings.host(ctx, mirror.Host)
	if err != nil {
		return name.Repository{}, err
	}

	var options []name.Option
	if host.plainHTTP || mirror.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(mirror.Host, options...)
	if err != nil {
		return name.Repository{}, err
	}
	return registry.Repo(strings.Trim(mirror.Path, "/"), repo.RepositoryStr()), nil
}

// giveUpOnMirror spares the rest of the command the retries of a mirror that is down.
func (c *Client) giveUpOnMirror(mirrored name.Repository, cause error) {
	if _, known := c.deadMirrors.LoadOrStore(mirrored.RegistryStr(), true); !known {
		c.opts.Notify(fmt.Sprintf("going on without the mirror %s: %v", mirrored.RegistryStr(), explain(mirrored, cause)))
	}
}

// upstreamNamer is a transport that tells a mirror which registry is meant, in the parameter `ns`. containerd and BuildKit
// send it, and a mirror of several registries needs it.
type upstreamNamer struct {
	next  http.RoundTripper
	route route
}

func (u upstreamNamer) RoundTrip(request *http.Request) (*http.Response, error) {
	path := request.URL.Path
	isContent := strings.Contains(path, "/manifests/") || strings.Contains(path, "/blobs/")
	isRedirected := request.Response != nil // such an address may be signed
	if request.URL.Host != u.route.host || !isContent || isRedirected {
		return u.next.RoundTrip(request)
	}

	request = request.Clone(request.Context())
	query := request.URL.Query()
	query.Set("ns", u.route.upstream)
	request.URL.RawQuery = query.Encode()
	return u.next.RoundTrip(request)
}
