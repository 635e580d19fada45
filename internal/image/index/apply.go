package index

import (
	"fmt"
	"path"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
)

// implicitDir stands for a folder that no header describes, but that a path runs through.
var implicitDir = &Entry{Type: Dir, Mode: 0o755}

var errTooDeep = fmt.Errorf("its paths run through more than the limit of %d folders that no entry describes", limits.ImpliedFolders)

// NewTree gives the file system of an image with no layers.
func NewTree() *Tree {
	root := &Node{}
	root.last = &File{Entry: implicitDir, Node: root, Layer: -1, Ordinal: NoEntry, HiddenBy: Visible, Implicit: true}
	return &Tree{root: root}
}

// Apply stacks a layer on the tree, as the OCI image specification describes. The tree keeps pointers into entries.
func (t *Tree) Apply(entries []Entry) error {
	layer := int32(t.layers)
	t.layers++
	t.entries += len(entries)

	var last lastFolder
	for i := range entries {
		if t.entries+t.implied > limits.Entries {
			return errTooMany
		}
		if t.implied > t.entries+limits.ImpliedFolders {
			return errTooDeep
		}

		e := &entries[i]
		if e.Type == Whiteout || e.Type == Opaque {
			t.whiteout(e, layer)
			last = lastFolder{}
			continue
		}
		if err := t.add(e, Pos{Layer: layer, Ordinal: int32(i)}, &last); err != nil {
			return err
		}
	}
	return nil
}

// lastFolder is where the last entry went. Most entries go to the same folder, which then need not be looked up again.
type lastFolder struct {
	path string
	node *Node
}

// add puts the file of an entry into the tree.
func (t *Tree) add(e *Entry, at Pos, last *lastFolder) error {
	f := &File{Entry: e, Content: at, Layer: at.Layer, Ordinal: at.Ordinal}

	dir, name := path.Split(e.Path)
	if name == "" {
		// Nothing but a folder can be the root.
		if e.Type == Dir {
			t.root.put(f)
		}
		return nil
	}

	if last.node == nil || dir != last.path {
		parent, err := t.mkdirAll(dir, at.Layer)
		if err != nil {
			return fmt.Errorf("%q cannot be unpacked: %w", e.Path, err)
		}
		*last = lastFolder{path: dir, node: parent}
	}

	if e.Type == HardLink {
		target, err := t.Lstat(e.Extra.Link)
		if err != nil || target.Type == Dir {
			return fmt.Errorf("%q is a hard link to %q, which is not a file of the image", e.Path, e.Extra.Link)
		}
		f.Entry = target.Entry
		f.Content = target.Content
	}

	node := last.node.child(name)
	if node.Final() != nil {
		*last = lastFolder{} // what is replaced may have been a step on the way to that folder
	}
	node.put(f)
	return nil
}

// child makes the node if no layer held that name before.
func (n *Node) child(name string) *Node {
	if c := n.children[name]; c != nil {
		return c
	}

	if n.children == nil {
		n.children = map[string]*Node{}
	}
	c := &Node{name: name, parent: n}
	n.children[name] = c
	return c
}

// put makes f the visible file at the node, and hides what was there.
func (n *Node) put(f *File) {
	if old := n.Final(); old != nil && old.Type == Dir && f.Type == Dir {
		old.HiddenBy = f.Layer // a folder over a folder keeps what is in it
	} else {
		n.hide(f.Layer)
	}

	f.Node = n
	f.Previous = n.last
	f.HiddenBy = Visible
	n.last = f
}

// hide takes the node, and all beneath it, out of the final view.
func (n *Node) hide(layer int32) {
	f := n.Final()
	if f == nil {
		return
	}

	f.HiddenBy = layer
	for _, c := range n.children {
		c.hide(layer)
	}
}

// mkdirAll follows symlinks, dangling ones too, and makes the folders that are missing.
func (t *Tree) mkdirAll(dir string, layer int32) (*Node, error) {
	at := t.root
	todo := strings.Split(dir, "/")
	links := 0

	for len(todo) > 0 {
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
			next.put(&File{Entry: implicitDir, Layer: layer, Ordinal: NoEntry, Implicit: true})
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
			// The symlink's target takes its place in the path.
			links++
			if path.IsAbs(f.Extra.Link) {
				at = t.root
			}
			todo = append(strings.Split(f.Extra.Link, "/"), todo...)
		}
	}
	return at, nil
}

// whiteout applies a marker that deletes a path, or that empties a folder.
func (t *Tree) whiteout(e *Entry, layer int32) {
	follow := e.Type == Opaque
	f, err := t.Resolve(e.Path, int(layer), follow, nil)
	if err != nil {
		return // there is nothing to delete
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
		if c.hideLower(layer) {
			spared = true
		}
	}

	switch {
	case f.Layer == layer:
		return true
	case spared:
		// The lower layer's folder goes, but what was spared still needs one.
		n.put(&File{Entry: implicitDir, Layer: layer, Ordinal: NoEntry, Implicit: true})
		return true
	default:
		f.HiddenBy = layer
		return false
	}
}
