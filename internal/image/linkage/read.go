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
	start   []byte
	at      uint64
}

func (s *stream) parse(content io.Reader) (*Object, error) {
	s.content, s.at = content, 0
	object, err := parse(s, int64(s.size))

	s.content, s.start = nil, nil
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

func (s *stream) read(from, to uint64) ([]byte, error) {
	if keep := min(to, keptStart); keep > s.at {
		s.start = slices.Grow(s.start, int(keep-s.at))[:keep]
		if _, err := io.ReadFull(s.content, s.start[s.at:]); err != nil {
			return nil, err
		}
		s.at = keep
	}

	data := make([]byte, to-from)
	kept := uint64(copy(data, s.start[min(from, uint64(len(s.start))):]))
	if from+kept == to {
		return data, nil
	}
	if from+kept < s.at {
		return nil, errPassed
	}

	if _, err := io.CopyN(io.Discard, s.content, int64(from+kept-s.at)); err != nil {
		return nil, err
	}
	s.at = to
	_, err := io.ReadFull(s.content, data[kept:])
	return data, err
}
