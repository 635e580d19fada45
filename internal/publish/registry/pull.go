package registry

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
)

// Target is what a reference points at.
type Target struct {
	Descriptor ocispec.Descriptor
	// Blobs reads from the reference's repository.
	Blobs oci.Blobs
}

// document is a manifest, an index or a config. The cache stores it, so its fields must keep their names.
type document struct {
	MediaType string
	Data      []byte
}

func (d document) reader() io.ReadCloser { return io.NopCloser(bytes.NewReader(d.Data)) }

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
	blobs := func(ctx context.Context, want ocispec.Descriptor) (io.ReadCloser, error) {
		if want.Digest == desc.Digest {
			return doc.reader(), nil
		}
		return c.blob(ctx, parsed.Context().Digest(want.Digest.String()), want)
	}
	return Target{Descriptor: desc, Blobs: blobs}, nil
}

// blob opens whatever a descriptor names. Manifests and configs are small, and go through the cache. Layers are streamed.
func (c *Client) blob(ctx context.Context, ref name.Digest, desc ocispec.Descriptor) (io.ReadCloser, error) {
	var doc document
	var err error

	switch kind := types.MediaType(desc.MediaType); {
	case kind.IsIndex() || kind.IsImage():
		doc, err = c.manifest(ctx, ref)
	case kind.IsConfig():
		doc, err = c.config(ctx, ref)
	default:
		return c.stream(ctx, ref)
	}

	if err != nil {
		return nil, err
	}
	return doc.reader(), nil
}

func (c *Client) manifest(ctx context.Context, ref name.Reference) (document, error) {
	if doc, ok := c.loadCached(ref); ok {
		return doc, nil
	}

	var got *remote.Descriptor
	err := Retry(ctx, func() (err error) {
		got, err = c.puller.Get(ctx, ref)
		return err
	})
	if err != nil {
		return document{}, explain(ref, err)
	}

	doc := document{MediaType: string(got.MediaType), Data: got.Manifest}
	return doc, c.saveCached(ref, doc)
}

func (c *Client) config(ctx context.Context, ref name.Digest) (document, error) {
	if doc, ok := c.loadCached(ref); ok {
		return doc, nil
	}

	var doc document
	err := Retry(ctx, func() error {
		r, err := c.stream(ctx, ref)
		if err != nil {
			return err
		}
		defer r.Close()

		doc.Data, err = limits.ReadAll(r, limits.Document)
		return err
	})
	if err != nil {
		return document{}, err
	}
	return doc, c.saveCached(ref, doc)
}

func (c *Client) stream(ctx context.Context, ref name.Digest) (io.ReadCloser, error) {
	layer, err := c.puller.Layer(ctx, ref)
	if err != nil {
		return nil, explain(ref, err)
	}

	r, err := layer.Compressed()
	return r, explain(ref, err)
}

// loadCached finds a document only by its digest, since a tag may have moved.
func (c *Client) loadCached(ref name.Reference) (doc document, found bool) {
	if _, byDigest := ref.(name.Digest); !byDigest || c.cache == nil {
		return document{}, false
	}

	found = c.cache.Load(cacheKey(ref.Context(), ref.Identifier()), &doc)
	return doc, found
}

func (c *Client) saveCached(ref name.Reference, doc document) error {
	if c.cache == nil {
		return nil
	}
	return c.cache.Save(cacheKey(ref.Context(), digest.FromBytes(doc.Data).String()), doc)
}

func cacheKey(repo name.Repository, documentDigest string) string {
	return "document " + repo.Name() + "@" + documentDigest
}
