package seal

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

const streamBuffer = 256 << 10

// layer is a blob in the store, and its index. It is kept in the store with gob, so the names of its fields must stay.
type layer struct {
	Descriptor ocispec.Descriptor
	DiffID     digest.Digest
	Entries    []index.Entry
	Sightings  []sighting
}

// loadLayer reports false unless the store has both the record and its blob.
func loadLayer(cache *blobcache.Store, key string) (*layer, bool) {
	l := &layer{}
	ok := cache.Load(key, l) && cache.Has(l.Descriptor.Digest)
	return l, ok
}

// cachedLayer gives the layer that the store has under a key. If it has none, the layer is made and recorded there.
func cachedLayer(cache *blobcache.Store, key string, makeLayer func() (*layer, error)) (*layer, error) {
	if l, ok := loadLayer(cache, key); ok {
		return l, nil
	}

	l, err := makeLayer()
	if err != nil {
		return nil, err
	}
	return l, cache.Save(key, l)
}

// writeLayer stores the tar stream that write writes.
func writeLayer(cache *blobcache.Store, c Compression, write func(*tar.Writer) error) (*layer, error) {
	stream := pipeTar(write)
	defer stream.Close()

	return putLayer(cache, c, stream, "", index.Options{})
}

// putLayer indexes, hashes and compresses a tar stream in one pass. If a diff ID is wanted, it stores nothing unless the
// stream has that one.
func putLayer(cache *blobcache.Store, c Compression, stream io.Reader, want digest.Digest, opts index.Options) (*layer, error) {
	if c == None {
		return putUncompressed(cache, stream, want, opts)
	}
	l := &layer{}

	blob, err := cache.Put(func(w io.Writer) error {
		zw, mediaType, err := c.compressor(w)
		if err != nil {
			return err
		}
		l.Descriptor.MediaType = mediaType

		digester := digest.SHA256.Digester()
		tapped := io.TeeReader(stream, io.MultiWriter(digester.Hash(), zw))
		l.Entries, err = index.Scan(bufio.NewReaderSize(tapped, streamBuffer), opts)
		closeErr := zw.Close()
		if err := cmp.Or(err, closeErr); err != nil {
			return err
		}

		l.DiffID = digester.Digest()
		if want != "" && l.DiffID != want {
			return fmt.Errorf("%w: %s has the content of %s", oci.ErrDamaged, want, l.DiffID)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	l.Descriptor.Digest = blob.Digest
	l.Descriptor.Size = blob.Size
	return l, nil
}

// putUncompressed is putLayer for a blob whose digest is its diff ID. Hashing is most of the work, so it is done once.
func putUncompressed(cache *blobcache.Store, stream io.Reader, want digest.Digest, opts index.Options) (*layer, error) {
	var entries []index.Entry
	blob, err := cache.Put(func(w io.Writer) (err error) {
		entries, err = index.Scan(bufio.NewReaderSize(io.TeeReader(stream, w), streamBuffer), opts)
		return err
	})
	if err != nil {
		return nil, err
	}

	if want != "" && blob.Digest != want {
		damaged := fmt.Errorf("%w: %s has the content of %s", oci.ErrDamaged, want, blob.Digest)
		return nil, errors.Join(damaged, cache.Remove(blob.Digest))
	}

	desc := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: blob.Digest, Size: blob.Size}
	return &layer{Descriptor: desc, DiffID: blob.Digest, Entries: entries}, nil
}

func layersOf(img *image.Image) []*layer {
	envelope := img.OCI()

	layers := make([]*layer, len(img.Layers()))
	for i, entries := range img.Layers() {
		layers[i] = &layer{Descriptor: envelope.Manifest.Layers[i], DiffID: envelope.Config.RootFS.DiffIDs[i], Entries: entries}
	}
	return layers
}

// assemble makes an image of a config and of layers that are in the store.
func assemble(cache *blobcache.Store, name string, config []byte, layers []*layer, annotations map[string]string) (*image.Image, error) {
	descriptors := make([]ocispec.Descriptor, len(layers))
	indexes := make([][]index.Entry, len(layers))
	for i, l := range layers {
		descriptors[i] = l.Descriptor
		indexes[i] = l.Entries
	}

	envelope, err := oci.New(config, descriptors, annotations, cache.Blobs)
	if err != nil {
		return nil, err
	}
	return image.New(name, envelope, indexes)
}
