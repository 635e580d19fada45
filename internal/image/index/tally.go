package index

import (
	"fmt"
	"sync/atomic"

	"github.com/layerproof/layerproof/internal/limits"
)

// Tally is the size of the indexes so far. The scans of one image share one, so that the limits hold for the image
// while its layers are still being read.
type Tally struct{ entries, text atomic.Int64 }

func (t *Tally) add(e *Entry) error {
	// mapSlot is roughly what a map needs for each attribute, beside its text.
	const mapSlot = 64

	more := e.More()
	text := len(e.Path) + len(more.Link) + len(more.Digest)
	for name, value := range more.Xattrs {
		text += len(name) + len(value) + mapSlot
	}

	if t.entries.Add(1) > limits.Entries {
		return errTooMany
	}
	if t.text.Add(int64(text)) > limits.Text {
		return fmt.Errorf("the image has more than the limit of %d GiB of names, attributes and package records", limits.Text>>30)
	}
	return nil
}

var errTooMany = fmt.Errorf("the image has more than the limit of %d entries", limits.Entries)
