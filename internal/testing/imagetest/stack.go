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

	// rapid takes its settings from flags alone. Those that the command line set are left as they are.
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
	var applied [][]index.Entry // the index of each of those layers
	var files []Entry           // the regular files so far, for later entries to refer to

	for range rapid.IntRange(2, 5).Draw(t, "layers") {
		layer := Layer{}
		var entries []index.Entry

		for range rapid.IntRange(3, 10).Draw(t, "entries") {
			e := drawEntry(t, files)
			scanned, err := index.Scan(bytes.NewReader(Layer{e}.Tar()), index.Options{})
			must(err)
			if !canFollow(append(slices.Clip(applied), entries), &scanned[0]) {
				continue
			}

			layer = append(layer, e)
			entries = append(entries, scanned[0])
			if scanned[0].Type == index.Regular {
				files = append(files, e)
			}
		}

		layers = append(layers, layer)
		applied = append(applied, entries)
	}
	return layers
}

func drawEntry(t *rapid.T, files []Entry) Entry {
	parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3)
	names := rapid.Map(parts, func(parts []string) string { return path.Join(parts...) })

	name := names.Draw(t, "name")
	kind := oneOf(t, "kind", "file", "chown", "link", "whiteout", "symlink", "dir", "opaque", "file", "delete", "capable", "fifo")
	earlier := File(name, "")
	if len(files) > 0 {
		earlier = oneOf(t, "earlier", files...)
	}

	switch kind {
	case "chown":
		return drawMetadata(t, File(earlier.Header.Name, earlier.Body))
	case "link":
		return Link(name, earlier.Header.Name)
	case "delete":
		return Whiteout(earlier.Header.Name)
	case "whiteout":
		return Whiteout(name)
	case "opaque":
		return Opaque(path.Dir(name))
	case "symlink":
		from := oneOf(t, "from", "/", "", "../")
		return Symlink(name, from+names.Draw(t, "target"))
	case "dir":
		return drawMetadata(t, Dir(name))
	case "fifo":
		return drawMetadata(t, Special(tar.TypeFifo, name))
	case "capable":
		return File(name, "ping").Xattr("security.capability", NetRaw)
	default:
		form := oneOf(t, "form", "", "./", "/")
		body := oneOf(t, "body", "one", "two", "three", "")
		return drawMetadata(t, File(form+name, body))
	}
}

// drawMetadata gives an entry a mode, a time, an owner and perhaps an extended attribute.
func drawMetadata(t *rapid.T, e Entry) Entry {
	e = e.Mode(oneOf[int64](t, "mode", 0o644, 0o700, 0o4755, 0o2750, 0o1777))
	e = e.At(rapid.Int64Range(1, 3).Draw(t, "time"))
	e = e.Owner(rapid.IntRange(0, 2).Draw(t, "uid"), rapid.IntRange(0, 2).Draw(t, "gid"))

	// Linux allows a user's attributes on files and folders only.
	note := oneOf(t, "xattr", "", "x", "\x00\xff")
	if note != "" && e.Header.Typeflag != tar.TypeFifo {
		e = e.Xattr("user.note", note)
	}
	return e
}

func oneOf[V any](t *rapid.T, label string, values ...V) V {
	return rapid.SampledFrom(values).Draw(t, label)
}

// canFollow leaves out what no builder writes, and on which unpackers therefore differ.
func canFollow(layers [][]index.Entry, e *index.Entry) bool {
	tree := index.NewTree()
	for _, entries := range layers {
		must(tree.Apply(entries))
	}

	switch {
	case e.Type == index.Whiteout:
		return isFolder(tree, path.Dir(e.Path))
	case e.Type == index.Opaque:
		return isFolder(tree, e.Path)
	case e.Type == index.HardLink && !canLink(tree, e):
		return false
	default:
		return tree.Apply([]index.Entry{*e}) == nil
	}
}

func isFolder(tree *index.Tree, name string) bool {
	f, err := tree.Stat(name)
	return err == nil && f.Type == index.Dir
}

func canLink(tree *index.Tree, link *index.Entry) bool {
	target, err := tree.Lstat(link.Extra.Link)
	if err != nil {
		return false
	}
	old, err := tree.Lstat(link.Path)
	if err != nil {
		return true
	}

	// An unpacker removes what is in the link's place first, which must not take the target along.
	holdsTarget := strings.HasPrefix(target.Node.Path()+"/", old.Node.Path()+"/")
	return old.Type != index.Symlink && !holdsTarget
}
