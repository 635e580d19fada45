package index

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Tree is a stack of layers. It remembers every file that any layer held, so it can answer for the file system as it
// stood after any layer, not only the last.
type Tree struct {
	root    *Node
	layers  int
	entries int
	implied int // folders that no entry describes
}

// Node is a path that some layer held.
type Node struct {
	name     string
	parent   *Node
	children map[string]*Node
	last     *File
}

// Pos is the place of an entry in an image.
type Pos struct{ Layer, Ordinal int32 }

// File is what one layer put at one path. Its Type is never HardLink: the names of one file share their Content.
type File struct {
	*Entry         // for a hard link, the entry that it links to
	Node     *Node // where it is, after symlinked parents were followed
	Previous *File // what was at the path before
	Content  Pos   // of Entry
	Layer    int32
	Ordinal  int32 // of the entry that gave the file this name, or NoEntry
	HiddenBy int32 // the layer that deleted or replaced it, or Visible
	Implicit bool  // a folder that no header describes
}

// Visible is the HiddenBy of a file in the final view.
const Visible = 1<<31 - 1

// NoEntry is the Ordinal of a folder that no header describes.
const NoEntry = -1

// Pos is the place of the entry that gave the file this name.
func (f *File) Pos() Pos { return Pos{Layer: f.Layer, Ordinal: f.Ordinal} }

// Root is the node of "/".
func (t *Tree) Root() *Node { return t.root }

// Top is the number of the last layer, which is -1 for an image with none.
func (t *Tree) Top() int { return t.layers - 1 }

// PathCount is the number of paths beneath the root: those that any layer held, and those in the final view.
type PathCount struct{ Ever, Final int }

// CountPaths walks the whole tree.
func (t *Tree) CountPaths() PathCount {
	var count PathCount
	t.root.count(&count)
	return count
}

func (n *Node) count(count *PathCount) {
	for _, c := range n.children {
		count.Ever++
		if c.Final() != nil {
			count.Final++
		}
		c.count(count)
	}
}

// Name is the last component of the node's path.
func (n *Node) Name() string { return n.name }

// Parent is nil for the root.
func (n *Node) Parent() *Node { return n.parent }

// Child is nil if no layer held that name.
func (n *Node) Child(name string) *Node { return n.children[name] }

// Path is absolute and leads through no symlink.
func (n *Node) Path() string {
	if n.parent == nil {
		return "/"
	}

	size := 0
	for m := n; m.parent != nil; m = m.parent {
		size += len(m.name) + 1
	}

	// The names come last one first, so the path is filled from its end.
	p := make([]byte, size)
	for m := n; m.parent != nil; m = m.parent {
		size -= len(m.name) + 1
		p[size] = '/'
		copy(p[size+1:], m.name)
	}
	return string(p)
}

// Last is the newest file at the path, whether or not it is still visible.
func (n *Node) Last() *File { return n.last }

// At is the file at the path once the given layer is applied, or nil. The node may be nil too.
func (n *Node) At(layer int) *File {
	if n == nil {
		return nil
	}

	f := n.last
	for f != nil && int(f.Layer) > layer {
		f = f.Previous
	}
	if f == nil || int(f.HiddenBy) <= layer {
		return nil
	}
	return f
}

// Final is the file at the path in the final view, or nil.
func (n *Node) Final() *File {
	if n == nil || n.last == nil || n.last.HiddenBy != Visible {
		return nil
	}
	return n.last
}

// Children lists, by name, every child that any layer held.
func (n *Node) Children() []*Node {
	if len(n.children) == 0 {
		return nil
	}
	children := slices.AppendSeq(make([]*Node, 0, len(n.children)), maps.Values(n.children))
	slices.SortFunc(children, func(a, b *Node) int { return strings.Compare(a.name, b.name) })
	return children
}

// Walk visits n and the nodes beneath it in path order. It does not go beneath a node for which visit gives false.
func (n *Node) Walk(visit func(*Node) bool) {
	if visit(n) {
		for _, c := range n.Children() {
			c.Walk(visit)
		}
	}
}

// Files lists the final view from n down, in path order.
func (n *Node) Files() iter.Seq[*File] {
	return func(yield func(*File) bool) {
		more := true
		n.Walk(func(m *Node) bool {
			f := m.Final()
			if more && f != nil {
				more = yield(f)
			}
			return more && f != nil
		})
	}
}

// History lists every file that any layer held from n down, hidden ones too.
func (n *Node) History() iter.Seq[*File] {
	return func(yield func(*File) bool) {
		more := true
		n.Walk(func(m *Node) bool {
			for f := m.last; f != nil && more; f = f.Previous {
				more = yield(f)
			}
			return more
		})
	}
}
