package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// parallelUploads is how many blobs of an image go up at once.
const parallelUploads = 4

// Manifest is the bytes of a manifest or an index.
type Manifest struct {
	Type string
	Data []byte
}

// Describe gives the descriptor of the manifest.
func (m Manifest) Describe() ocispec.Descriptor { return oci.Describe(m.Type, m.Data) }

// blob is something to upload. It implements partial.CompressedLayer, which the library takes for any blob.
type blob struct {
	desc ocispec.Descriptor
	open func() (io.ReadCloser, error)
	// mountFrom is where the same registry has the blob already, so that it need not be sent. It may be nil.
	mountFrom name.Reference
}

func (b blob) Digest() (v1.Hash, error)            { return v1.NewHash(b.desc.Digest.String()) }
func (b blob) Compressed() (io.ReadCloser, error)  { return b.open() }
func (b blob) Size() (int64, error)                { return b.desc.Size, nil }
func (b blob) MediaType() (types.MediaType, error) { return types.MediaType(b.desc.MediaType), nil }

func inMemory(mediaType string, data []byte) blob {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return blob{desc: oci.Describe(mediaType, data), open: open}
}

// lazily gives a blob that is read only if the registry lacks it.
func lazily(ctx context.Context, blobs oci.Blobs, desc ocispec.Descriptor) blob {
	return blob{desc: desc, open: func() (io.ReadCloser, error) { return oci.OpenBlob(ctx, blobs, desc) }}
}

// PushImage uploads an image to the repository of ref, by digest. It opens no blob that the registry has.
func (c *Client) PushImage(ctx context.Context, ref string, img *oci.Image) error {
	repo, err := c.repository(ctx, ref)
	if err != nil {
		return err
	}

	blobs := []blob{inMemory(img.Manifest.Config.MediaType, img.RawConfig)}
	for _, desc := range img.Manifest.Layers {
		blobs = append(blobs, lazily(ctx, img.Blobs, desc))
	}
	return c.push(ctx, repo, Manifest{Type: img.Descriptor.MediaType, Data: img.RawManifest}, blobs)
}

// PushIndex uploads an index by digest, once its images are there.
func (c *Client) PushIndex(ctx context.Context, ref string, index Manifest) error {
	repo, err := c.repository(ctx, ref)
	if err != nil {
		return err
	}
	return c.push(ctx, repo, index, nil)
}

// Tag moves a tag to a manifest or index that has been pushed. A tag that is there already is not written, so that
// doing the same again succeeds where tags are immutable.
func (c *Client) Tag(ctx context.Context, ref string, m Manifest) error {
	tag, err := c.parse(ctx, ref)
	if err != nil {
		return err
	}

	err = c.put(ctx, tag, m)
	if !isRefusal(err) {
		return err
	}
	if held, unread := c.digestAt(ctx, tag); unread == nil {
		return WithHint(err, fmt.Sprintf("that tag is on %s, so give another if tags are immutable there", held))
	}
	return err
}

// push uploads the blobs, and then the manifest that names them.
func (c *Client) push(ctx context.Context, repo name.Repository, m Manifest, blobs []blob) error {
	if err := c.uploadAll(ctx, repo, blobs); err != nil {
		return err
	}
	return c.put(ctx, repo.Digest(m.Describe().Digest.String()), m)
}

func (c *Client) uploadAll(ctx context.Context, repo name.Repository, blobs []blob) error {
	e, err := c.origin(ctx, repo)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelUploads)
	for _, b := range blobs {
		group.Go(func() error { return e.upload(ctx, repo, b) })
	}

	err = group.Wait()
	if _, explained := errors.AsType[answerError](err); explained {
		return err // it is about the registry that a blob is read from
	}
	return explain(repo, err)
}

// upload retries a blob. The library's pusher remembers a failure, so each further try gets a new one.
func (e *endpoint) upload(ctx context.Context, repo name.Repository, b blob) error {
	layer, err := partial.CompressedToLayer(b)
	if err != nil {
		return err
	}
	if b.mountFrom != nil {
		layer = &remote.MountableLayer{Layer: layer, Reference: b.mountFrom}
	}

	pusher := e.pusher
	return Retry(ctx, func() error {
		failure := pusher.Upload(ctx, repo, layer)
		if failure == nil {
			return nil
		}

		pusher, err = remote.NewPusher(e.options...)
		return errors.Join(failure, err)
	})
}

// put writes a manifest unless it is there. Then it asks what the registry holds, since a tag must never be moved to
// something that the registry has lost or converted.
func (c *Client) put(ctx context.Context, ref name.Reference, m Manifest) error {
	want := m.Describe().Digest
	held, err := c.digestAt(ctx, ref)
	if err == nil && held == want {
		return nil
	}
	if err != nil && !mayNeedGet(err) {
		return explain(ref, err) // the registry is down, and has had its tries
	}

	_, err = c.send(ctx, ref.Context(), request{
		method: http.MethodPut,
		url:    urlOf(ref.Context(), "manifests", ref.Identifier()),
		header: http.Header{"Content-Type": {m.Type}},
		body:   m.Data,
	})
	if err != nil {
		return explain(ref, err)
	}

	held, err = c.digestAt(ctx, ref)
	if err != nil {
		return WithHint(explain(ref, err), "it had accepted that very manifest, so check the registry")
	}
	if held != want {
		return fmt.Errorf("the registry gives %s for %s, where %s was pushed", held, ref, want)
	}
	return nil
}

// digestAt asks the registry itself what a reference points at.
func (c *Client) digestAt(ctx context.Context, ref name.Reference) (digest.Digest, error) {
	return readOrigin(ctx, c, ref.Context(), func(puller *remote.Puller, _ name.Repository) (digest.Digest, error) {
		desc, err := headManifest(ctx, puller, ref)
		if err == nil {
			return digest.Digest(desc.Digest.String()), nil
		}
		if IsNotFound(err) || !mayNeedGet(err) {
			return "", err
		}

		doc, err := getManifest(ctx, puller, ref)
		return digest.FromBytes(doc.Data), err
	})
}
