package seal

import (
	"context"
	"fmt"
	"io"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// Import brings an image into the store, so that it can be built on or run. A layer that is there already is not read.
// An image that Layerproof sealed keeps its digest. Any other gets an OCI manifest for the same config and blobs.
func Import(ctx context.Context, cache *blobcache.Store, name string, source *oci.Image) (*image.Image, error) {
	layers := make([]*layer, len(source.Manifest.Layers))

	all := func(int) bool { return true }
	err := image.EachLayer(ctx, source, all, func(ctx context.Context, i int) error {
		l, err := importLayer(ctx, cache, source, i)
		if err != nil {
			return err
		}

		l.Descriptor.Annotations = source.Manifest.Layers[i].Annotations
		layers[i] = l
		return nil
	})
	if err != nil {
		return nil, err
	}

	return assemble(cache, name, source.RawConfig, layers, source.Manifest.Annotations)
}

// importLayer copies a layer into the store as it is, and indexes it on the way.
func importLayer(ctx context.Context, cache *blobcache.Store, source *oci.Image, i int) (*layer, error) {
	diffID := source.Config.RootFS.DiffIDs[i]
	key := fmt.Sprint("imported ", source.Manifest.Layers[i].Digest, " ", diffID)

	return cachedLayer(cache, key, func() (*layer, error) {
		var entries []index.Entry
		var head blobHead

		desc, err := cache.Put(func(w io.Writer) error {
			copying := *source
			copying.Blobs = teeBlobs(source.Blobs, io.MultiWriter(w, &head))

			return copying.ReadLayer(ctx, i, func(r io.Reader) (err error) {
				entries, err = index.Scan(r, index.Options{})
				return err
			})
		})
		if err != nil {
			return nil, err
		}

		desc.MediaType = oci.Sniff(head)
		return &layer{Descriptor: desc, DiffID: diffID, Entries: entries}, nil
	})
}

// teeBlobs writes to w all that is read of the blobs.
func teeBlobs(blobs oci.Blobs, w io.Writer) oci.Blobs {
	type readCloser struct {
		io.Reader
		io.Closer
	}

	return func(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
		r, err := blobs(ctx, desc)
		if err != nil {
			return nil, err
		}
		return readCloser{Reader: io.TeeReader(r, w), Closer: r}, nil
	}
}

// blobHead keeps as many of the first bytes that are written to it as oci.Sniff needs.
type blobHead []byte

func (h *blobHead) Write(data []byte) (int, error) {
	wanted := min(len(data), oci.SniffLength-len(*h))
	*h = append(*h, data[:wanted]...)
	return len(data), nil
}
