package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
)

// document is a manifest, an index or a config. The cache stores it, so its fields must keep their names.
type document struct {
	MediaType string
	Data      []byte
}

func (d document) reader() io.ReadCloser { return io.NopCloser(bytes.NewReader(d.Data)) }

// Resolve fetches the index or manifest that a reference names.
func (c *Client) Resolve(ctx context.Context, ref string) (oci.Target, error) {
	parsed, err := c.parse(ctx, ref)
	if err != nil {
		return oci.Target{}, err
	}
	doc, err := c.manifest(ctx, parsed)
	if err != nil {
		return oci.Target{}, err
	}
	return oci.Target{Descriptor: oci.Describe(doc.MediaType, doc.Data), Blobs: c.blobs(parsed.Context())}, nil
}

// blobs opens whatever a descriptor names. Manifests and configs are small, and go through the cache. Layers are streamed.
func (c *Client) blobs(repo name.Repository) oci.Blobs {
	return func(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
		ref := repo.Digest(desc.Digest.String())

		var doc document
		var err error
		switch kind := types.MediaType(desc.MediaType); {
		case kind.IsIndex() || kind.IsImage():
			doc, err = c.manifest(ctx, ref)
		case kind.IsConfig():
			doc, err = c.config(ctx, ref)
		default:
			if known, ok := c.loadCached(repo, desc.Digest.String()); ok {
				return known.reader(), nil // a manifest that came with an unusual type
			}
			return c.stream(ctx, ref)
		}

		if err != nil {
			return nil, err
		}
		return doc.reader(), nil
	}
}

func (c *Client) manifest(ctx context.Context, ref name.Reference) (document, error) {
	if _, byDigest := ref.(name.Digest); byDigest {
		if doc, ok := c.loadCached(ref.Context(), ref.Identifier()); ok {
			return doc, nil
		}
	}

	doc, err := readMirrored(ctx, c, ref.Context(), c.manifestReader(ctx, ref))
	if err != nil {
		return document{}, explain(ref, err)
	}
	return doc, c.saveCached(ref.Context(), doc)
}

// manifestReader asks what a tag means with HEAD, and sends a GET only for bytes that are not at hand. Docker Hub counts
// each GET of a manifest against its pull limit, and no HEAD.
func (c *Client) manifestReader(ctx context.Context, ref name.Reference) reader[document] {
	return func(puller *remote.Puller, source name.Repository) (document, error) {
		if _, byDigest := ref.(name.Digest); byDigest {
			return getManifest(ctx, puller, source.Digest(ref.Identifier()))
		}

		tag := source.Tag(ref.Identifier())
		desc, err := headManifest(ctx, puller, tag)
		if err != nil && !mayNeedGet(err) {
			return document{}, err
		}
		if err == nil {
			if doc, ok := c.loadCached(ref.Context(), desc.Digest.String()); ok {
				return doc, nil
			}
		}
		return getManifest(ctx, puller, tag)
	}
}

// mayNeedGet reports whether a GET may do what a HEAD did not. Some registries refuse the method or leave out the digest,
// and only the answer to a GET has a reason for a refusal.
func mayNeedGet(err error) bool {
	if IsAnswer(err) {
		return isRefusal(err)
	}
	_, unreachable := errors.AsType[*url.Error](err)
	return !unreachable
}

func headManifest(ctx context.Context, puller *remote.Puller, ref name.Reference) (desc *v1.Descriptor, err error) {
	err = Retry(ctx, func() error {
		desc, err = puller.Head(ctx, ref)
		return err
	})
	return desc, err
}

func getManifest(ctx context.Context, puller *remote.Puller, ref name.Reference) (doc document, err error) {
	err = Retry(ctx, func() error {
		got, err := puller.Get(ctx, ref)
		if err != nil {
			return err
		}
		doc = document{MediaType: string(got.MediaType), Data: got.Manifest}
		return nil
	})
	return doc, err
}

func (c *Client) config(ctx context.Context, ref name.Digest) (document, error) {
	if doc, ok := c.loadCached(ref.Context(), ref.DigestStr()); ok {
		return doc, nil
	}

	data, err := c.readSmall(ctx, ref)
	if err != nil {
		return document{}, err
	}
	doc := document{Data: data}
	return doc, c.saveCached(ref.Context(), doc)
}

// readSmall reads a whole blob, which the library holds to its digest.
func (c *Client) readSmall(ctx context.Context, ref name.Digest) (data []byte, err error) {
	err = Retry(ctx, func() error {
		r, err := c.stream(ctx, ref)
		if err != nil {
			return err
		}
		defer r.Close()

		data, err = limits.ReadAll(r, limits.Document)
		return err
	})
	return data, err
}

func (c *Client) stream(ctx context.Context, ref name.Digest) (io.ReadCloser, error) {
	r, err := readMirrored(ctx, c, ref.Context(), func(puller *remote.Puller, source name.Repository) (io.ReadCloser, error) {
		layer, err := puller.Layer(ctx, source.Digest(ref.DigestStr()))
		if err != nil {
			return nil, err
		}
		return layer.Compressed()
	})
	return r, explain(ref, err)
}

// loadCached finds a document only by its digest, since a tag may have moved.
func (c *Client) loadCached(repo name.Repository, documentDigest string) (doc document, found bool) {
	key := cacheKey(repo, documentDigest)
	if known, ok := c.documents.Load(key); ok {
		return known.(document), true
	}

	if c.opts.Cache == nil || !c.opts.Cache.Load(key, &doc) {
		return document{}, false
	}
	c.documents.Store(key, doc)
	return doc, true
}

func (c *Client) saveCached(repo name.Repository, doc document) error {
	key := cacheKey(repo, digest.FromBytes(doc.Data).String())
	if _, known := c.documents.LoadOrStore(key, doc); known || c.opts.Cache == nil {
		return nil
	}
	return c.opts.Cache.Save(key, doc)
}

func cacheKey(repo name.Repository, documentDigest string) string {
	return "document " + repo.Name() + "@" + documentDigest
}
