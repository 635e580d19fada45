package index

import (
	"fmt"
	"path"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
)

var implicitDir = &Entry{Type: Dir, Mode: 0o755}

var errTooDeep = fmt.Errorf("its paths run through more than the limit of %d folders that no entry describes", limits.ImpliedFolders)

// NewTree gives the file system of an image with no layers.
func NewTree() *Tree {
	root := &Node{}
	root.last = &File{Entry: implicitDir, Node: root, Layer: -1, HiddenBy: Visible, Implicit: true}
	return &Tree{root: root}
}

// Apply stacks a layer on the tree, as the OCI image specification describes. The tree keeps pointers into entries.
func (t *Tree) Apply(entries []Entry) error {
	layer := int32(t.layers)
	t.layers++
	t.entries += len(entries)
	var lastDir string
	var parent *Node
	for i := range entries {
		e := &entries[i]
		if t.entries+t.implied > limits.Entries {
			return errTooMany
		}
		if t.implied > t.entries+limits.ImpliedFolders {
			return errTooDeep
		}
		dir, name := path.Split(e.Path)
		if e.Type == Whiteout || e.Type == Opaque {
			t.whiteout(e, layer)
			parent = nil
			continue
		}
		if name == "" {
			if e.Type == Dir {
				t.root.put(&File{Entry: e, Content: Pos{layer, int32(i)}, Layer: layer})
			}
			continue
		}
		if parent == nil || dir != lastDir {
			var err error
			if parent, err = t.mkdirAll(dir, layer); err != nil {
				return fmt.Errorf("%q cannot be unpacked: %w", e.Path, err)
			}
			lastDir = dir
		}
		f := &File{Entry: e, Content: Pos{layer, int32(i)}, Layer: layer}
		if e.Type == HardLink {
			target, err := t.Lstat(e.Extra.Link)
			if err != nil || target.Type == Dir {
				return fmt.Errorf("%q is a hard link to %q, which is not a file of the image", e.Path, e.Extra.Link)
			}
			f.Entry, f.Content = target.Entry, target.Content
		}
		node := parent.child(name)
		replaces := node.Final() != nil
		node.put(f)
		if replaces {
			parent = nil // what it replaced may have been a step on the way to it
		}
	}
	return nil
}

func (n *Node) child(name string) *Node {
	c := n.children[name]
	if c == nil {
		if n.children == nil {
			n.children = map[string]*Node{}
		}
		c = &Node{name: name, parent: n}
		n.children[name] = c
	}
	return c
}

func (n *Node) put(f *File) {
	if old := n.Final(); old != nil {
		if old.Type == Dir && f.Type == Dir {
			old.HiddenBy = f.Layer // a folder over a folder keeps what is in it
		} else {
			n.hide(f.Layer)
		}
	}
	f.Node, f.Previous, f.HiddenBy = n, n.last, Visible
	n.last = f
}

func (n *Node) hide(layer int32) {
	if f := n.Final(); f != nil {
		f.HiddenBy = layer
		for _, c := range n.children {
			c.hide(layer)
		}
	}
}

// mkdirAll follows symlinks, dangling ones too, and makes the folders that are missing.
func (t *Tree) mkdirAll(dir string, layer int32) (*Node, error) {
	at := t.root
	todo := strings.Split(dir, "/")
	for links := 0; len(todo) > 0; {
		name := todo[0]
		todo = todo[1:]
		switch {
		case name == "" || name == ".":
			continue
		case name == "..":
			if at.parent != nil {
				at = at.parent
			}
			continue
		case strings.HasPrefix(name, whiteoutPrefix):
			return nil, fmt.Errorf("%q is the name of a whiteout, not of a folder", name)
		}
		next := at.child(name)
		switch f := next.Final(); {
		case f == nil:
			t.implied++
			next.put(&File{Entry: implicitDir, Layer: layer, Implicit: true})
			at = next
		case f.Type == Dir:
			at = next
		case f.Type != Symlink:
			return nil, ErrNotDir
		case f.More().Link == "":
			return nil, ErrNotExist
		case links >= maxLinks:
			return nil, ErrLoop
		default:
			links++
			if path.IsAbs(f.Extra.Link) {
				at = t.root
			}
			todo = append(strings.Split(f.Extra.Link, "/"), todo...)
		}
	}
	return at, nil
}

func (t *Tree) whiteout(e *Entry, layer int32) {
	f, err := t.Resolve(e.Path, int(layer), e.Type == Opaque, nil)
	if err != nil {
		return
	}
	if e.Type == Whiteout {
		f.Node.hideLower(layer)
		return
	}
	for _, c := range f.Node.children {
		c.hideLower(layer)
	}
}

// hideLower spares what the marker's own layer has put, since a marker reaches only the layers below, wherever it
// stands in its tar stream. It reports whether anything was spared.
func (n *Node) hideLower(layer int32) bool {
	f := n.Final()
	if f == nil {
		return false
	}
	spared := false
	for _, c := range n.children {
		spared = c.hideLower(layer) || spared
	}
	switch {
	case f.Layer == layer:
		return true
	case spared:
		n.put(&File{Entry: implicitDir, Layer: layer, Implicit: true})
	default:
		f.HiddenBy = layer
	}
	return spared
}
