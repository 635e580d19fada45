package seal

import (
	"bytes"
	"io"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
)

// sighting is a file that holds something that no layer should. It is kept in the store with its layer.
type sighting struct {
	Path   string
	Secret string // its id, or empty for the path of our mounts
}

// needle is a text to look for: a secret's value, or the path of our mounts.
type needle struct {
	text   []byte
	secret string // as in sighting
}

// watch looks for needles in the files of a layer as they pass.
type watch struct {
	needles   []needle
	longest   int // the length of the longest needle
	sightings []sighting

	// These are about the file that is passing.
	path string
	tail []byte // the end of what has passed, for a needle that spans two writes
	seen []bool // by needle
}

func newWatch(needles []needle) *watch {
	w := &watch{needles: needles, seen: make([]bool, len(needles))}
	for _, n := range needles {
		w.longest = max(w.longest, len(n.text))
	}
	return w
}

// tap starts on the next file, and gives the writer for its content.
func (w *watch) tap(e *index.Entry) io.Writer {
	w.path = e.Path
	w.tail = w.tail[:0]
	clear(w.seen)
	return w
}

func (w *watch) Write(p []byte) (int, error) {
	// With the start of this write added, the tail holds any needle that began in an earlier one.
	hasSeam := len(w.tail) > 0
	w.tail = append(w.tail, p[:min(len(p), w.longest)]...)

	for i, n := range w.needles {
		if w.seen[i] {
			continue
		}
		if bytes.Contains(p, n.text) || (hasSeam && bytes.Contains(w.tail, n.text)) {
			w.seen[i] = true
			w.sightings = append(w.sightings, sighting{Path: w.path, Secret: n.secret})
		}
	}

	// A short write is in the tail whole. The end of a long one takes the tail's place.
	passed := w.tail
	if len(p) > w.longest {
		passed = p
	}
	w.tail = append(w.tail[:0], passed[max(0, len(passed)-w.longest):]...)
	return len(p), nil
}

// searchHeaders finds a secret in what an entry has beside its content: its name, its link and its attributes.
func (w *watch) searchHeaders(entries []index.Entry) {
	for _, n := range w.needles {
		if n.secret == "" {
			continue
		}

		text := string(n.text)
		for i := range entries {
			if headerContains(&entries[i], text) {
				w.sightings = append(w.sightings, sighting{Path: entries[i].Path, Secret: n.secret})
			}
		}
	}
}

func headerContains(e *index.Entry, text string) bool {
	more := e.More()
	for _, value := range more.Xattrs {
		if strings.Contains(value, text) {
			return true
		}
	}
	return strings.Contains(e.Path, text) || strings.Contains(more.Link, text)
}
