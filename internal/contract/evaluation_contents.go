package contract

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/report"
)

// A layer can only be read from its start, so no check reads a file by itself. It asks for the content with stream or
// read, and gives the rest of its work to then. When all checks have asked, one pass over the layers serves them all.

// A sink gives a writer for a file's content. The writer is closed at the content's end.
type sink func() io.WriteCloser

// sinks has all that the checks have asked for, by the place of the content in the image.
type sinks map[index.Pos][]sink

// stream asks for a file's content. Sinks run in parallel, so they leave their findings to a function given to then.
func (e *evaluation) stream(f *index.File, s sink) {
	e.sinks[f.Content] = append(e.sinks[f.Content], s)
}

// read is stream for a check that needs the content whole.
func (e *evaluation) read(f *index.File, use func([]byte)) error {
	if f.Size > limits.Content {
		return fmt.Errorf("%s is larger than the limit of %d MiB for a content check; leave it out, or use `path` with `sha256`",
			f.Node.Path(), limits.Content>>20)
	}

	e.stream(f, func() io.WriteCloser {
		buffer := bytes.NewBuffer(make([]byte, 0, f.Size))
		return writeCloser{buffer, func() { use(buffer.Bytes()) }}
	})
	return nil
}

// then puts off a judgement until the contents have been read.
func (e *evaluation) then(judge func()) { e.afterReading = append(e.afterReading, judge) }

// resume makes the judgements that were put off, unless the check has no verdict or the contents could not be read.
func (e *evaluation) resume(readErr error) {
	e.abort(readErr)
	if e.result.Status == report.Error {
		return
	}

	for _, judge := range e.afterReading {
		judge()
	}
}

type copyBuffer [128 << 10]byte

// fill serves every sink in one pass over the layers.
func (s sinks) fill(ctx context.Context, img *image.Image) error {
	buffers := sync.Pool{New: func() any { return new(copyBuffer) }}
	wanted := slices.Collect(maps.Keys(s))

	return img.Read(ctx, wanted, func(at index.Pos, content io.Reader) error {
		writers := make([]io.Writer, len(s[at]))
		for i, open := range s[at] {
			w := open()
			defer w.Close()
			writers[i] = w
		}

		buffer := buffers.Get().(*copyBuffer)
		defer buffers.Put(buffer)

		_, err := io.CopyBuffer(io.MultiWriter(writers...), content, buffer[:])
		return err
	})
}

// writeCloser gives a writer something to do when it is closed.
type writeCloser struct {
	io.Writer
	onClose func()
}

func (w writeCloser) Close() error {
	w.onClose()
	return nil
}
