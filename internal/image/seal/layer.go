// Package seal writes the OCI image: the base's layers byte for byte, the image's own compressed in parallel, and the
// config and history from the plan. The same layers always give the same bytes, whichever engine made them.
package seal

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// Compression is that of the image's own layers.
type Compression string

// The compressions. None is for layers that pruning is about to write again.
const (
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
	None Compression = "none"

	smallGzip Compression = "small gzip" // for pruning, which is asked for to save bytes
)

// layer is a blob in the store, and its index.
type layer struct {
	Descriptor ocispec.Descriptor
	DiffID     digest.Digest
	Entries    []index.Entry
	Sightings  []sighting
}

func loadLayer(cache *blobcache.Store, key string) (*layer, bool) {
	l := &layer{}
	return l, cache.Load(key, l) && cache.Has(l.Descriptor.Digest)
}

// compressor cuts its input into blocks of a fixed size, so its output does not depend on the number of cores.
func (c Compression) compressor(w io.Writer) (io.WriteCloser, string, error) {
	switch c {
	case Zstd:
		zw, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(2))
		return zw, ocispec.MediaTypeImageLayerZstd, err
	case None:
		return unclosed{w}, ocispec.MediaTypeImageLayer, nil
	}
	zw, err := pgzip.NewWriterLevel(w, c.level())
	if err != nil {
		return nil, "", err
	}
	return zw, ocispec.MediaTypeImageLayerGzip, zw.SetConcurrency(1<<20, 2*runtime.GOMAXPROCS(0))
}

// level is that of gzip. On a layer of Node packages, 6 is 3% larger than the standard library's default and five times
// quicker, and 7 is 1% larger and three times quicker.
func (c Compression) level() int {
	if c == smallGzip {
		return 7
	}
	return 6
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// putLayer indexes, hashes and compresses a tar stream in one pass.
func putLayer(cache *blobcache.Store, c Compression, stream io.Reader, opts index.Options) (*layer, error) {
	return putVerifiedLayer(cache, c, stream, "", opts)
}

// putVerifiedLayer is putLayer, but stores nothing unless the stream has the wanted digest, if that is given.
func putVerifiedLayer(cache *blobcache.Store, c Compression, stream io.Reader, want digest.Digest, opts index.Options) (*layer, error) {
	l := &layer{}
	var mediaType string

	desc, err := cache.Put(func(w io.Writer) error {
		zw, kind, err := c.compressor(w)
		if err != nil {
			return err
		}
		mediaType = kind

		digester := digest.SHA256.Digester()
		tapped := io.TeeReader(stream, io.MultiWriter(digester.Hash(), zw))
		l.Entries, err = index.Scan(bufio.NewReaderSize(tapped, 256<<10), opts)
		if err := cmp.Or(err, zw.Close()); err != nil {
			return err
		}

		l.DiffID = digester.Digest()
		if want != "" && l.DiffID != want {
			return fmt.Errorf("%w: %s has the content of %s", oci.ErrDamaged, want, l.DiffID)
		}
		return nil
	})

	l.Descriptor = desc
	l.Descriptor.MediaType = mediaType
	return l, err
}

// produce gives the tar stream that write writes. Closing it ends the writing.
func produce(write func(*tar.Writer) error) io.ReadCloser {
	out, in := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffered := bufio.NewWriterSize(in, 256<<10)
		tw := tar.NewWriter(buffered)
		err := write(tw)
		if err == nil {
			err = errors.Join(tw.Close(), buffered.Flush())
		}
		in.CloseWithError(err)
	}()
	return produced{out, done}
}

type produced struct {
	*io.PipeReader
	done chan struct{}
}

func (p produced) Close() error {
	defer func() { <-p.done }()
	return p.PipeReader.Close()
}

// clamp gives a layer in which no time is later than the epoch, and which has no other trace of when it was made.
func clamp(stream io.Reader, epoch time.Time) io.ReadCloser {
	return produce(func(tw *tar.Writer) error {
		return copyEntries(tw, stream, func(h *tar.Header) {
			if h.ModTime = h.ModTime.Truncate(time.Second); h.ModTime.After(epoch) {
				h.ModTime = epoch
			}
			h.AccessTime, h.ChangeTime, h.Format = time.Time{}, time.Time{}, tar.FormatUnknown
		})
	})
}

// importLayer copies a layer into the store as it is, and indexes it on the way.
func importLayer(ctx context.Context, cache *blobcache.Store, source *oci.Image, i int) (*layer, error) {
	original, diffID := source.Manifest.Layers[i], source.Config.RootFS.DiffIDs[i]
	key := fmt.Sprint("imported ", original.Digest, " ", diffID)
	if l, ok := loadLayer(cache, key); ok {
		return l, nil
	}
	l := &layer{DiffID: diffID}
	var head prefix
	desc, err := cache.Put(func(w io.Writer) error {
		tapped := *source
		tapped.Blobs = func(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
			r, err := source.Blobs(ctx, desc)
			return struct {
				io.Reader
				io.Closer
			}{io.TeeReader(r, io.MultiWriter(w, &head)), r}, err
		}
		return tapped.ReadLayer(ctx, i, func(r io.Reader) (err error) {
			l.Entries, err = index.Scan(r, index.Options{})
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	l.Descriptor = desc
	l.Descriptor.MediaType = oci.Sniff(head)
	return l, cache.Save(key, l)
}

// prefix keeps the first bytes that are written to it.
type prefix []byte

func (p *prefix) Write(data []byte) (int, error) {
	*p = append(*p, data[:min(len(data), 4-len(*p))]...)
	return len(data), nil
}
