package image

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/index"
)

// Seekable gives a form of the image whose files can be read in any order, each at the cost of its own size. It must be
// closed, and dir is then the caller's to remove.
//
// A layer that is an uncompressed local file is read where it is, and is not verified again, so the image must be in
// the cache. Any other is decompressed into dir when it is first needed.
func (img *Image) Seekable(dir string) (*Image, io.Closer) {
	s := &seeker{img: img, dir: dir, layers: make([]seekableLayer, len(img.layers))}

	seekable := *img
	seekable.seeker = s
	return &seekable, s
}

type seeker struct {
	img    *Image
	dir    string
	layers []seekableLayer
}

// seekableLayer is a tar stream in a file.
type seekableLayer struct {
	once   sync.Once
	err    error
	file   *os.File
	starts []int64 // of each entry's header, by ordinal
}

// read hands over the content of each entry once.
func (s *seeker) read(ctx context.Context, wanted []index.Pos, read func(index.Pos, io.Reader) error) error {
	done := map[index.Pos]bool{}
	for _, at := range wanted {
		if done[at] {
			continue
		}

		done[at] = true
		if err := s.readEntry(ctx, at, read); err != nil {
			return err
		}
	}
	return nil
}

func (s *seeker) readEntry(ctx context.Context, at index.Pos, read func(index.Pos, io.Reader) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	l := &s.layers[at.Layer]
	l.once.Do(func() { l.err = s.open(ctx, int(at.Layer)) })
	if l.err != nil {
		return l.err
	}

	// The header is read again, since only it can tell where the holes of a sparse file are.
	start := l.starts[at.Ordinal]
	err := index.Walk(io.NewSectionReader(l.file, start, math.MaxInt64-start), func(_ int, _ *index.Entry, content io.Reader) error {
		if err := read(at, content); err != nil {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return cmp.Or(err, io.ErrUnexpectedEOF)
}

func (s *seeker) open(ctx context.Context, layer int) error {
	l := &s.layers[layer]

	desc := s.img.oci.Manifest.Layers[layer]
	blob, err := s.img.oci.Blobs(ctx, desc)
	if err != nil {
		return err
	}
	if file, isLocal := blob.(*os.File); isLocal && desc.MediaType == ocispec.MediaTypeImageLayer {
		l.file = file
		return l.findEntries(file)
	}
	if err := blob.Close(); err != nil {
		return err
	}

	l.file, err = os.CreateTemp(s.dir, "layer")
	if err != nil {
		return err
	}
	return s.img.oci.ReadLayer(ctx, layer, func(tar io.Reader) error { return l.findEntries(io.TeeReader(tar, l.file)) })
}

// findEntries notes where each entry starts, which is at the first block after the one before it.
func (l *seekableLayer) findEntries(tar io.Reader) error {
	const block = 512

	counted := &countingReader{r: bufio.NewReaderSize(tar, 256<<10)}
	var next int64

	return index.Walk(counted, func(_ int, _ *index.Entry, content io.Reader) error {
		l.starts = append(l.starts, next)

		_, err := io.Copy(io.Discard, content)
		next = (counted.count + block - 1) / block * block
		return err
	})
}

func (s *seeker) Close() error {
	var failures []error
	for i := range s.layers {
		l := &s.layers[i]
		if l.file != nil {
			failures = append(failures, l.file.Close())
		}
	}
	return errors.Join(failures...)
}

type countingReader struct {
	r     io.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.count += int64(n)
	return n, err
}
