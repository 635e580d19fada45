package seal

import (
	"context"
	"encoding/binary"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
)

// stableTime is that of every file in a stable layer: the start of the year 2000. It is not zero, which some programs
// take for no time at all, and which a zip file cannot hold. Another value would cost users a whole download.
const stableTime = 946684800

// fileTimes keeps Python's compiled files in step with their sources.
//
// A .pyc holds the time of its source, and Python uses it only while the two agree. One that was current must stay so,
// or Python compiles again at every start. One that was stale must stay so too, or Python would run the old code.
type fileTimes struct {
	img  *image.Image
	keep int32
	// prefix is the folder that PYTHONPYCACHEPREFIX puts compiled files under, or "".
	prefix string
	// exceptions are the times of the sources whose compiled files are in a kept layer, and so cannot follow them.
	exceptions map[index.Pos]int64
}

func settleTimes(ctx context.Context, img *image.Image, keep int) (*fileTimes, error) {
	t := &fileTimes{img: img, keep: int32(keep), exceptions: map[index.Pos]int64{}}
	if prefix, _ := img.Env("PYTHONPYCACHEPREFIX"); path.IsAbs(prefix) {
		t.prefix = path.Clean(prefix)
	}

	var compiled []index.Pos
	sources := map[index.Pos][]*index.File{}
	for f := range img.Tree().Root().Files() {
		if f.Type != index.Regular || f.Layer >= t.keep {
			continue
		}
		if source := t.sourceOf(f.Node); source != nil && t.isRewritten(source) {
			compiled = append(compiled, f.Content)
			sources[f.Content] = append(sources[f.Content], source)
		}
	}

	var mu sync.Mutex
	held := map[*index.Entry][]uint32{}
	err := img.Read(ctx, compiled, func(at index.Pos, content io.Reader) error {
		head, err := io.ReadAll(io.LimitReader(content, pycHeader))

		mu.Lock()
		defer mu.Unlock()
		if field := timeField(head); field != nil {
			for _, source := range sources[at] {
				held[source.Entry] = append(held[source.Entry], binary.LittleEndian.Uint32(field))
			}
		}
		return err
	})

	for _, source := range slices.Concat(slices.Collect(maps.Values(sources))...) {
		t.exceptions[source.Content] = timeBeside(source.ModTime, held[source.Entry])
	}
	return t, err
}

// timeBeside gives the time for a source whose compiled files hold certain times, and cannot be changed.
func timeBeside(was int64, held []uint32) int64 {
	if slices.Contains(held, uint32(was)) {
		return was
	}

	free := int64(stableTime)
	for slices.Contains(held, uint32(free)) {
		free++
	}
	return free
}

// isRewritten reports whether a file's time is ours to set.
func (t *fileTimes) isRewritten(f *index.File) bool { return f.Content.Layer >= t.keep }

// of gives the time that a file of the final view has once it is regrouped.
func (t *fileTimes) of(f *index.File) int64 {
	if !t.isRewritten(f) && f.Type != index.Dir {
		return f.ModTime
	}
	if exception, ok := t.exceptions[f.Content]; ok && f.Type == index.Regular {
		return exception
	}
	return stableTime
}

// sourceOf gives the source of a compiled file, or nil.
func (t *fileTimes) sourceOf(n *index.Node) *index.File {
	if !strings.HasSuffix(n.Name(), ".pyc") {
		return nil
	}

	dir := n.Parent().Path()
	if mirrored, ok := strings.CutPrefix(dir, t.prefix+"/"); ok && t.prefix != "" {
		dir = "/" + mirrored
	}
	dir = strings.TrimSuffix(dir, "/__pycache__")

	// Python follows a symlink, as Debian has one for sitecustomize.py.
	for _, name := range image.SourceNames(n.Name()) {
		if source, err := t.img.Tree().Stat(dir + "/" + name); err == nil && source.Type == index.Regular {
			return source
		}
	}
	return nil
}

// pycPatch is what becomes of the time in a compiled file's header. The zero value leaves any file alone.
type pycPatch struct {
	isCompiled bool
	was, now   uint32 // the source's time, before and after
}

// patchFor gives the patch for an inode.
func (t *fileTimes) patchFor(in *inode) pycPatch {
	isCompiled := false
	patches := map[pycPatch]bool{}

	for _, name := range in.names {
		isCompiled = isCompiled || strings.HasSuffix(name.Node.Name(), ".pyc")
		if source := t.sourceOf(name.Node); source != nil {
			patches[pycPatch{isCompiled: true, was: uint32(source.ModTime), now: uint32(t.of(source))}] = true
		}
	}

	if len(patches) == 1 {
		return slices.Collect(maps.Keys(patches))[0]
	}
	// Python ignores the time of a file with no source. One that is linked to from sources of different times cannot
	// stay current for one and stale for another, and stale is safe for both.
	return pycPatch{isCompiled: isCompiled, now: stableTime - 1}
}

// apply changes the start of a file.
func (p pycPatch) apply(head []byte) {
	field := timeField(head)
	if !p.isCompiled || field == nil {
		return
	}

	// A stale file gets a time that is just as wrong, and the same in each build.
	patched := p.now
	if binary.LittleEndian.Uint32(field) != p.was {
		patched--
	}
	binary.LittleEndian.PutUint32(field, patched)
}

// pycHeader is how far into a compiled file its time may lie.
const pycHeader = 12

// timeField gives the bytes of a .pyc that hold its source's time. It gives nil for a file of another format, and for
// one that holds its source's hash instead.
func timeField(head []byte) []byte {
	if len(head) < pycHeader || string(head[2:4]) != "\r\n" {
		return nil
	}

	// PEP 552 put flags before the time, in Python 3.7. Python 2 has the numbers from 20121 on, and PyPy those below 3000.
	magic := binary.LittleEndian.Uint16(head)
	hasFlags := magic >= 3392 && magic < 20121 || magic >= 240 && magic < 3000
	switch {
	case !hasFlags:
		return head[4:8]
	case binary.LittleEndian.Uint32(head[4:]) == 0:
		return head[8:12]
	default:
		return nil
	}
}
