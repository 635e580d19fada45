package linkage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/limits"
)

// Read parses the regular files that were not parsed before, all in one pass over their layers. A file whose parts lie
// in an unusual order, as after patchelf, takes another pass.
func (l *Loader) Read(ctx context.Context, files []*index.File) error {
	pending := map[index.Pos]*stream{}
	for _, f := range files {
		if l.objects[f.Content] == nil {
			pending[f.Content] = &stream{size: uint64(f.Size), parts: map[span][]byte{}}
		}
	}

	for len(pending) > 0 {
		var mu sync.Mutex
		err := l.image.Read(ctx, slices.Collect(maps.Keys(pending)), func(at index.Pos, content io.Reader) error {
			object, err := pending[at].parse(content)
			if errors.Is(err, errPassed) {
				return nil
			}

			mu.Lock()
			defer mu.Unlock()
			l.objects[at] = object
			return err
		})
		if err != nil {
			return err
		}
		maps.DeleteFunc(pending, func(at index.Pos, _ *stream) bool { return l.objects[at] != nil })
	}
	return nil
}

// Object gives a file that Read was asked for.
func (l *Loader) Object(f *index.File) *Object { return l.objects[f.Content] }

// keptStart is how much of a file's start is held while it is parsed. Linkers put the names of libraries there, and
// the table that points at them near the end.
const keptStart = 16 << 20

var errPassed = errors.New("that part of the file has gone by")

type span struct{ offset, length uint64 }

// stream gives the parts of a file that can only be read forwards. It remembers them from one pass to the next, so
// each pass gets further than the last.
type stream struct {
	size  uint64
	parts map[span][]byte

	content io.Reader
	start   []byte // the first bytes, up to keptStart
	at      uint64 // how far this pass has read
}

func (s *stream) parse(content io.Reader) (*Object, error) {
	s.content = content
	s.at = 0
	object, err := parse(s, int64(s.size))

	// Only a file that needs another pass holds on to anything.
	s.content = nil
	s.start = nil
	if err == nil {
		s.parts = nil
	}
	return object, err
}

func (s *stream) part(offset, length uint64) ([]byte, error) {
	if offset > s.size || length > s.size-offset {
		return nil, errDamaged
	}
	if length > limits.Content {
		return nil, fmt.Errorf("%w, with a table larger than the limit of %d MiB", errDamaged, limits.Content>>20)
	}
	if data, ok := s.parts[span{offset, length}]; ok || length == 0 {
		return data, nil
	}

	data, err := s.read(offset, offset+length)
	if err != nil {
		return nil, err
	}
	s.parts[span{offset, length}] = data
	return data, nil
}

// read gives errPassed for a part that is neither in the kept start nor still to come.
func (s *stream) read(from, to uint64) ([]byte, error) {
	if err := s.keepStart(min(to, keptStart)); err != nil {
		return nil, err
	}

	// Take what the kept start has of the part.
	data := make([]byte, to-from)
	kept := copy(data, s.start[min(from, uint64(len(s.start))):])
	next := from + uint64(kept)
	if next == to {
		return data, nil
	}
	if next < s.at {
		return nil, errPassed
	}

	// Skip ahead to the rest.
	if _, err := io.CopyN(io.Discard, s.content, int64(next-s.at)); err != nil {
		return nil, err
	}
	s.at = to
	_, err := io.ReadFull(s.content, data[kept:])
	return data, err
}

// keepStart reads on until so many of the file's first bytes are held.
func (s *stream) keepStart(length uint64) error {
	if length <= s.at {
		return nil
	}

	s.start = slices.Grow(s.start, int(length-s.at))[:length]
	if _, err := io.ReadFull(s.content, s.start[s.at:]); err != nil {
		return err
	}
	s.at = length
	return nil
}
