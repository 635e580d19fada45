package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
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

// RawManifest implements remote.Taggable.
func (m Manifest) RawManifest() ([]byte, error) { return m.Data, nil }

// MediaType tells the library the type, which it would otherwise guess.
func (m Manifest) MediaType() (types.MediaType, error) { return types.MediaType(m.Type), nil }

// Describe gives the descriptor of the manifest.
func (m Manifest) Describe() ocispec.Descriptor { return oci.Describe(m.Type, m.Data) }

// blob is something to upload. It implements partial.CompressedLayer, which the library takes for any blob.
type blob struct {
	desc ocispec.Descriptor
	open func() (io.ReadCloser, error)
}

func (b blob) Digest() (v1.Hash, error)            { return v1.NewHash(b.desc.Digest.String()) }
func (b blob) Compressed() (io.ReadCloser, error)  { return b.open() }
func (b blob) Size() (int64, error)                { return b.desc.Size, nil }
func (b blob) MediaType() (types.MediaType, error) { return types.MediaType(b.desc.MediaType), nil }

func inMemory(mediaType string, data []byte) blob {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return blob{desc: oci.Describe(mediaType, data), open: open}
}

// PushImage uploads an image to the repository of ref, by digest. It skips the blobs that the registry has.
func (c *Client) PushImage(ctx context.Context, ref string, img *oci.Image) error {
	blobs := []blob{inMemory(img.Manifest.Config.MediaType, img.RawConfig)}
	for _, desc := range img.Manifest.Layers {
		open := func() (io.ReadCloser, error) { return oci.OpenBlob(ctx, img.Blobs, desc) }
		blobs = append(blobs, blob{desc: desc, open: open})
	}
	return c.push(ctx, ref, Manifest{Type: img.Descriptor.MediaType, Data: img.RawManifest}, blobs)
}

// PushIndex uploads an index by digest, once its images are there.
func (c *Client) PushIndex(ctx context.Context, ref string, index Manifest) error {
	return c.push(ctx, ref, index, nil)
}

// push uploads the blobs, and then the manifest that names them.
func (c *Client) push(ctx context.Context, ref string, m Manifest, blobs []blob) error {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return err
	}
	repo := parsed.Context()

	if err := c.uploadAll(ctx, repo, blobs); err != nil {
		return explain(parsed, err)
	}
	return c.put(ctx, repo.Digest(m.Describe().Digest.String()), m)
}

func (c *Client) uploadAll(ctx context.Context, repo name.Repository, blobs []blob) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelUploads)

	for _, b := range blobs {
		group.Go(func() error {
			layer, err := partial.CompressedToLayer(b)
			if err != nil {
				return err
			}
			return c.write(ctx, func(pusher *remote.Pusher) error { return pusher.Upload(ctx, repo, layer) })
		})
	}
	return group.Wait()
}

// write retries an upload. The library's pusher remembers a failure, so each further try gets a new one.
func (c *Client) write(ctx context.Context, upload func(*remote.Pusher) error) error {
	pusher := c.pusher
	return Retry(ctx, func() error {
		failure := upload(pusher)
		if failure == nil {
			return nil
		}

		var err error
		pusher, err = remote.NewPusher(c.options...)
		return errors.Join(failure, err)
	})
}

// put writes a manifest and reads it back, since a tag must never be moved to something that the registry has mangled.
func (c *Client) put(ctx context.Context, ref name.Reference, m Manifest) error {
	err := c.write(ctx, func(pusher *remote.Pusher) error { return pusher.Put(ctx, ref, m) })
	if err != nil {
		return explain(ref, err)
	}

	err = Retry(ctx, func() error { return c.verify(ctx, ref, m) })
	return explain(ref, err)
}

func (c *Client) verify(ctx context.Context, ref name.Reference, m Manifest) error {
	got, err := c.puller.Get(ctx, ref)
	if err != nil {
		return err
	}
	if !bytes.Equal(got.Manifest, m.Data) {
		return fmt.Errorf("the registry gives %s where %s was pushed", got.Digest, m.Describe().Digest)
	}
	return nil
}

// Tag moves a tag to a manifest or index that has been pushed.
func (c *Client) Tag(ctx context.Context, ref string, m Manifest) error {
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	return c.put(ctx, tag, m)
}
