package imagetest

import (
	"archive/tar"
	"bytes"
	"flag"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/layerproof/layerproof/internal/image/index"
)

// Property checks a property on the same cases each time, unless the rapid flags ask for others.
func Property(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	settings := map[string]string{"rapid.seed": "1", "rapid.checks": fmt.Sprint(cases), "rapid.nofailfile": "true"}
	flag.Visit(func(f *flag.Flag) { delete(settings, f.Name) })
	for name, value := range settings {
		must(flag.Lookup(name).Value.Set(value))
	}
	rapid.Check(t, property)
}

// Stack draws layers that can be unpacked. They have few names, so that their entries keep meeting.
func Stack(t *rapid.T) []Layer {
	var layers []Layer
	var files []Entry
	var applied [][]index.Entry
	for range rapid.IntRange(2, 5).Draw(t, "layers") {
		layer, entries := Layer{}, []index.Entry{}
		for range rapid.IntRange(3, 10).Draw(t, "entries") {
			e := drawEntry(t, files)
			scanned, err := index.Scan(bytes.NewReader(Layer{e}.Tar()), index.Options{})
			must(err)
			if canFollow(append(slices.Clip(applied), entries), &scanned[0]) {
				layer, entries = append(layer, e), append(entries, scanned[0])
				if scanned[0].Type == index.Regular {
					files = append(files, e)
				}
			}
		}
		layers, applied = append(layers, layer), append(applied, entries)
	}
	return layers
}

func drawEntry(t *rapid.T, files []Entry) Entry {
	names := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3), func(parts []string) string { return path.Join(parts...) })
	dress := func(e Entry) Entry {
		e = e.Mode(rapid.SampledFrom([]int64{0o644, 0o700, 0o4755, 0o2750, 0o1777}).Draw(t, "mode")).At(rapid.Int64Range(1, 3).Draw(t, "time"))
		e = e.Owner(rapid.IntRange(0, 2).Draw(t, "uid"), rapid.IntRange(0, 2).Draw(t, "gid"))
		if note := rapid.SampledFrom([]string{"", "x", "\x00\xff"}).Draw(t, "xattr"); note != "" && e.Header.Typeflag != tar.TypeFifo {
			e = e.Xattr("user.note", note)
		}
		return e
	}
	name := names.Draw(t, "name")
	kind := rapid.SampledFrom([]string{"file", "chown", "link", "whiteout", "symlink", "dir", "opaque", "file", "delete", "capable", "fifo"}).Draw(t, "kind")
	earlier := File(name, "")
	if len(files) > 0 {
		earlier = rapid.SampledFrom(files).Draw(t, "earlier")
	}
	switch kind {
	case "chown":
		return dress(File(earlier.Header.Name, earlier.Body))
	case "link":
		return Link(name, earlier.Header.Name)
	case "delete":
		return Whiteout(earlier.Header.Name)
	case "whiteout":
		return Whiteout(name)
	case "opaque":
		return Opaque(path.Dir(name))
	case "symlink":
		return Symlink(name, rapid.SampledFrom([]string{"/", "", "../"}).Draw(t, "from")+names.Draw(t, "target"))
	case "dir":
		return dress(Dir(name))
	case "fifo":
		return dress(Special(tar.TypeFifo, name))
	case "capable":
		return File(name, "ping").Xattr("security.capability", NetRaw)
	}
	form := rapid.SampledFrom([]string{"", "./", "/"}).Draw(t, "form")
	return dress(File(form+name, rapid.SampledFrom([]string{"one", "two", "three", ""}).Draw(t, "body")))
}

// canFollow leaves out what no builder writes, and on which unpackers therefore differ.
func canFollow(layers [][]index.Entry, e *index.Entry) bool {
	tree := index.NewTree()
	for _, entries := range layers {
		must(tree.Apply(entries))
	}
	switch e.Type {
	case index.Whiteout, index.Opaque:
		dir := e.Path
		if e.Type == index.Whiteout {
			dir = path.Dir(dir)
		}
		f, err := tree.Stat(dir)
		return err == nil && f.Type == index.Dir
	case index.HardLink:
		target, err := tree.Lstat(e.Extra.Link)
		if err != nil {
			return false
		}
		// An unpacker removes what is in the link's place first, which must not take the target along.
		if old, err := tree.Lstat(e.Path); err == nil && (old.Type == index.Symlink || strings.HasPrefix(target.Node.Path()+"/", old.Node.Path()+"/")) {
			return false
		}
	}
	return tree.Apply([]index.Entry{*e}) == nil
}
