// Package diff says what differs between two images: their files, configs, layers and packages.
package diff

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// Options say what counts as a difference.
type Options struct {
	Times  bool     // when files were modified, and when the image was created
	Layers bool     // the split into layers, and the history
	Ignore []string // globs, each with all that is beneath it
}

// Images compares two images that were scanned with sums.
func Images(ctx context.Context, a, b *image.Image, opts Options) (*report.Diff, error) {
	ignored := nodeSet{}
	for _, glob := range opts.Ignore {
		for _, n := range slices.Concat(a.Tree().GlobHistory(glob), b.Tree().GlobHistory(glob)) {
			ignored[n] = true
		}
	}
	counts := func(c image.Content) bool { return !c.Hidden() && !ignored.covers(c.File.Node) }

	d := &report.Diff{
		Version: report.Version,
		A:       a.Name(),
		B:       b.Name(),
		Paths:   changedPaths(a.Tree(), b.Tree(), ignored, opts.Times),
		Config:  Config(a.OCI(), b.OCI(), opts),
		Folders: changedFolders(a, b, counts),
	}
	if opts.Layers {
		d.Layers = Values(layerValues(a.OCI()), layerValues(b.OCI()))
	}
	d.Equal = len(d.Paths) == 0 && len(d.Config) == 0 && len(d.Layers) == 0

	var err error
	d.Packages, err = Packages(ctx, a, b)
	return d, err
}

// changedPaths compares the final views of two trees.
func changedPaths(a, b *index.Tree, ignored nodeSet, times bool) []report.PathChange {
	changes := []report.PathChange{}

	walkBoth(a.Root(), b.Root(), func(x, y *index.Node) bool {
		inNeither := x.Final() == nil && y.Final() == nil
		if inNeither || ignored[x] || ignored[y] {
			return false
		}

		// Whether a layer has a header for the root is a matter of form, and no runtime applies it.
		node := cmp.Or(x, y)
		if node.Parent() == nil {
			return true
		}

		if change, differs := compareEntries(finalEntry(x), finalEntry(y), times); differs {
			change.Path = node.Path()
			changes = append(changes, change)
		}
		return true
	})
	return changes
}

func finalEntry(n *index.Node) *index.Entry {
	if f := n.Final(); f != nil {
		return f.Entry
	}
	return nil
}

type nodeSet map[*index.Node]bool

// covers reports whether the set has a node, or a folder above it.
func (s nodeSet) covers(n *index.Node) bool {
	if len(s) == 0 {
		return false
	}

	for ; n != nil; n = n.Parent() {
		if s[n] {
			return true
		}
	}
	return false
}

// walkBoth walks two trees in step, in path order. A node is nil where only the other tree has the path. The walk does
// not go beneath a path for which visit gives false.
func walkBoth(a, b *index.Node, visit func(a, b *index.Node) bool) {
	if !visit(a, b) {
		return
	}
	for _, pair := range pairChildren(a, b) {
		walkBoth(pair[0], pair[1], visit)
	}
}

// pairChildren lists the children of one path in two trees, by name.
func pairChildren(a, b *index.Node) [][2]*index.Node {
	children := map[string][2]*index.Node{}
	for side, n := range [2]*index.Node{a, b} {
		if n == nil {
			continue
		}
		for _, child := range n.Children() {
			pair := children[child.Name()]
			pair[side] = child
			children[child.Name()] = pair
		}
	}

	pairs := make([][2]*index.Node, 0, len(children))
	for _, name := range slices.Sorted(maps.Keys(children)) {
		pairs = append(pairs, children[name])
	}
	return pairs
}
