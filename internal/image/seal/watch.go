package seal

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
)

// sighting is a file that holds something that no layer should.
type sighting struct {
	Path   string
	Secret string // its id, or empty for the path of our mounts
}

type needle struct {
	text   []byte
	secret string
}

// watch looks for needles in the files of a layer as they pass.
type watch struct {
	needles   []needle
	longest   int
	sightings []sighting

	path string
	tail []byte // the end of what has passed of the file, for a needle that spans two writes
	seen []bool
}

func newWatch(needles []needle) *watch {
	w := &watch{needles: needles, seen: make([]bool, len(needles))}
	for _, n := range needles {
		w.longest = max(w.longest, len(n.text))
	}
	return w
}

func (w *watch) tap(e *index.Entry) io.Writer {
	w.path, w.tail = e.Path, w.tail[:0]
	clear(w.seen)
	return w
}

// searchHeaders finds a secret in what an entry has beside its content: its name, its link and its attributes.
func (w *watch) searchHeaders(entries []index.Entry) {
	for _, n := range w.needles {
		if n.secret == "" {
			continue
		}

		text := string(n.text)
		has := func(field string) bool { return strings.Contains(field, text) }
		for _, e := range entries {
			more := e.More()
			if has(e.Path) || has(more.Link) || slices.ContainsFunc(slices.Collect(maps.Values(more.Xattrs)), has) {
				w.sightings = append(w.sightings, sighting{e.Path, n.secret})
			}
		}
	}
}

func (w *watch) Write(p []byte) (int, error) {
	kept := len(w.tail)
	w.tail = append(w.tail, p[:min(len(p), w.longest)]...)
	for i, n := range w.needles {
		if !w.seen[i] && (bytes.Contains(p, n.text) || kept > 0 && bytes.Contains(w.tail, n.text)) {
			w.seen[i], w.sightings = true, append(w.sightings, sighting{w.path, n.secret})
		}
	}
	if len(p) > w.longest {
		w.tail = append(w.tail[:0], p[len(p)-w.longest:]...)
	} else if extra := len(w.tail) - w.longest; extra > 0 {
		w.tail = append(w.tail[:0], w.tail[extra:]...)
	}
	return len(p), nil
}
