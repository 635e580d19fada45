package seal

import (
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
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

// compressor gives a writer, and the media type of what it writes. It cuts its input into blocks of a fixed size, so its
// output does not depend on the number of cores. None has no compressor.
func (c Compression) compressor(w io.Writer) (io.WriteCloser, string, error) {
	if c == Zstd {
		zw, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(2))
		return zw, ocispec.MediaTypeImageLayerZstd, err
	}

	zw, err := newGzipWriter(w, c.level())
	return zw, ocispec.MediaTypeImageLayerGzip, err
}

// idleWriters has the gzip writers that can be used again, by level. Each keeps its buffers in pools of its own, which
// outlive it by two collections. A new writer for each of an image's many layers would so take hundreds of megabytes.
var idleWriters [pgzip.BestCompression + 1]sync.Pool

type gzipWriter struct {
	*pgzip.Writer
	level int
}

func newGzipWriter(w io.Writer, level int) (io.WriteCloser, error) {
	const block = 1 << 20

	zw, isIdle := idleWriters[level].Get().(*pgzip.Writer)
	if isIdle {
		zw.Reset(w)
	} else {
		var err error
		if zw, err = pgzip.NewWriterLevel(w, level); err != nil {
			return nil, err
		}
	}
	return gzipWriter{Writer: zw, level: level}, zw.SetConcurrency(block, 2*runtime.GOMAXPROCS(0))
}

func (w gzipWriter) Close() error {
	if err := w.Writer.Close(); err != nil {
		return err
	}

	idleWriters[w.level].Put(w.Writer)
	return nil
}

// level is that of gzip. On a layer of Node packages, 6 is 3% larger than the standard library's default and five times
// quicker, and 7 is 1% larger and three times quicker.
func (c Compression) level() int {
	if c == smallGzip {
		return 7
	}
	return 6
}
