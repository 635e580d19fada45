// Package registry reads images from registries and pushes to them, with go-containerregistry.
package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
)

// Client talks to any number of registries.
type Client struct {
	options []remote.Option
	puller  *remote.Puller
	pusher  *remote.Pusher
	cache   *blobcache.Store
}

var backoff = remote.Backoff{Duration: 250 * time.Millisecond, Factor: 3, Jitter: 0.1, Steps: 4}

// New gives a client. A nil keychain stands for Docker's config and helpers, and a nil transport for the usual one. With
// a cache, a manifest or config that was once fetched by digest is not fetched again.
func New(keychain authn.Keychain, rt http.RoundTripper, cache *blobcache.Store) (*Client, error) {
	if keychain == nil {
		keychain = authn.DefaultKeychain
	}
	if rt == nil {
		rt = remote.DefaultTransport
	}
	c := &Client{cache: cache, options: []remote.Option{
		remote.WithAuthFromKeychain(keychain), remote.WithTransport(stallGuard{rt}), remote.WithUserAgent("layerproof"), remote.WithRetryBackoff(backoff),
		remote.WithRetryStatusCodes(http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout),
	}}
	var err error
	if c.puller, err = remote.NewPuller(c.options...); err != nil {
		return nil, err
	}
	c.pusher, err = remote.NewPusher(c.options...)
	return c, err
}

// Target is what a reference points at.
type Target struct {
	Descriptor ocispec.Descriptor
	// Blobs reads from the reference's repository.
	Blobs oci.Blobs
}

type document struct {
	MediaType string
	Data      []byte
}

// Resolve fetches the index or manifest that a reference names.
func (c *Client) Resolve(ctx context.Context, ref string) (Target, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return Target{}, fmt.Errorf("%q is not a reference like registry.example/team/image:tag", ref)
	}
	doc, err := c.manifest(ctx, parsed)
	if err != nil {
		return Target{}, err
	}
	desc := oci.Describe(doc.MediaType, doc.Data)
	return Target{desc, func(ctx context.Context, want ocispec.Descriptor) (io.ReadCloser, error) {
		if want.Digest == desc.Digest {
			return io.NopCloser(bytes.NewReader(doc.Data)), nil
		}
		return c.blob(ctx, parsed.Context().Digest(want.Digest.String()), want)
	}}, nil
}

func (c *Client) manifest(ctx context.Context, ref name.Reference) (document, error) {
	return c.cached(ref, func() (doc document, err error) {
		err = Retry(ctx, func() error {
			got, err := c.puller.Get(ctx, ref)
			if err == nil {
				doc = document{string(got.MediaType), got.Manifest}
			}
			return err
		})
		return doc, explain(ref, err)
	})
}

func (c *Client) cached(ref name.Reference, fetch func() (document, error)) (doc document, err error) {
	key := func(id string) string { return "document " + ref.Context().Name() + "@" + id }
	if _, pinned := ref.(name.Digest); pinned && c.cache != nil && c.cache.Load(key(ref.Identifier()), &doc) {
		return doc, nil
	}
	if doc, err = fetch(); err == nil && c.cache != nil {
		err = c.cache.Save(key(digest.FromBytes(doc.Data).String()), doc)
	}
	return doc, err
}

func (c *Client) blob(ctx context.Context, ref name.Digest, desc ocispec.Descriptor) (io.ReadCloser, error) {
	open := func() (io.ReadCloser, error) {
		layer, err := c.puller.Layer(ctx, ref)
		if err != nil {
			return nil, explain(ref, err)
		}
		r, err := layer.Compressed()
		return r, explain(ref, err)
	}
	var doc document
	var err error
	switch kind := types.MediaType(desc.MediaType); {
	case kind.IsIndex() || kind.IsImage():
		doc, err = c.manifest(ctx, ref)
	case kind.IsConfig():
		doc, err = c.cached(ref, func() (doc document, err error) {
			err = Retry(ctx, func() error {
				r, err := open()
				if err != nil {
					return err
				}
				defer r.Close()
				doc.Data, err = limits.ReadAll(r, limits.Document)
				return err
			})
			return doc, err
		})
	default:
		return open()
	}
	return io.NopCloser(bytes.NewReader(doc.Data)), err
}

// IsNotFound reports whether a registry answered that it has no such thing.
func IsNotFound(err error) bool {
	e, ok := errors.AsType[*transport.Error](err)
	return ok && e.StatusCode == http.StatusNotFound
}

// refusal is a registry's answer without its body, in which a registry may repeat the request's credentials.
type refusal struct {
	cause   *transport.Error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.cause }

func explain(ref name.Reference, err error) error {
	if err == nil {
		return nil
	}
	host := ref.Context().RegistryStr()
	e, answered := errors.AsType[*transport.Error](err)
	if !answered {
		return fmt.Errorf("get %s from its registry: %w", ref, err)
	}
	message := fmt.Sprintf("%s answered %d %s for %s", host, e.StatusCode, http.StatusText(e.StatusCode), ref)
	for _, d := range e.Errors {
		message += fmt.Sprintf(" (%.40s)", d.Code)
	}
	switch {
	case e.StatusCode == http.StatusUnauthorized || e.StatusCode == http.StatusForbidden:
		message += "; check the name, and log in with `docker login " + host + "`"
	case e.StatusCode == http.StatusNotFound:
		message += "; check the name and the tag"
	case e.StatusCode == http.StatusTooManyRequests || e.StatusCode >= 500:
		message += ", again after several tries; try later"
	}
	return refusal{e, message}
}
