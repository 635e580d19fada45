package index

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"

	"github.com/layerproof/layerproof/internal/limits"
)

// Visit is called for each entry of a layer, with a reader of its content. The ordinal is the entry's place in the
// layer's index.
type Visit func(ordinal int, e *Entry, content io.Reader) error

// Walk reads an uncompressed layer to its very end, so that a verifying reader beneath it gets to give its verdict.
func Walk(r io.Reader, visit Visit) error {
	tr := tar.NewReader(r)
	ordinal := 0
	var declared int64

	for {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return drain(r)
		}
		// A path that leads out of the root is no danger here: nothing is unpacked, and fromHeader cleans it.
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}

		e, isFile, err := fromHeader(h)
		if err != nil {
			return err
		}

		// A header is enough to refuse a decompression bomb, without inflating it. A negative sum has overflowed.
		declared += h.Size
		if declared > limits.LayerBytes || declared < 0 {
			return fmt.Errorf("it unpacks to more than the limit of %d GiB", limits.LayerBytes>>30)
		}
		if !isFile {
			continue
		}
		if ordinal >= limits.Entries {
			return errTooMany
		}

		if err := visit(ordinal, &e, tr); err != nil {
			return err
		}
		ordinal++
	}
}

func drain(r io.Reader) error {
	n, err := io.Copy(io.Discard, io.LimitReader(r, limits.LayerPadding+1))
	if n > limits.LayerPadding {
		return fmt.Errorf("it has more than the limit of %d MiB after the end of its tar stream", limits.LayerPadding>>20)
	}
	return err
}
