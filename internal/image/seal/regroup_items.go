package seal

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
)

// item is something that one new layer must get: an inode under all its names, a folder, or a whiteout. The folders
// above it go along.
type item struct {
	node     *index.Node // for an inode, its first name
	path     string
	inode    *inode
	whiteout bool
	// written is the entry of the step that answers for the item.
	written index.Pos
}

// listItems gives, in path order, all that the final view has beyond the kept layers.
func (r *regrouper) listItems(ctx context.Context) ([]*item, error) {
	p := &pruner{img: r.img, keep: int32(r.opts.Keep)}
	if err := p.arrange(ctx); err != nil {
		return nil, err
	}

	var items []*item
	r.stored = make([]int64, len(p.layers))
	for i, l := range p.layers {
		for _, in := range l.inodes {
			items = append(items, inodeItem(in, int32(i)))
			if in.kept == nil {
				r.stored[i] += in.names[0].Size
			}
		}
		for _, n := range l.whiteouts {
			items = append(items, &item{node: n, whiteout: true, written: r.img.HiderAt(n.Last())})
		}
	}
	items = append(items, r.folderItems(items)...)

	for _, it := range items {
		it.path = it.node.Path()
	}
	slices.SortFunc(items, func(a, b *item) int { return strings.Compare(a.path, b.path) })
	return items, nil
}

// inodeItem is given the layer in which pruning would leave the inode.
func inodeItem(in *inode, layer int32) *item {
	it := &item{node: in.names[0].Node, inode: in, written: in.content}
	if in.content.Layer != layer {
		it.written = in.names[0].Pos()
	}
	return it
}

// folderItems gives the new or changed folders that no other item brings along.
func (r *regrouper) folderItems(others []*item) []*item {
	brought := map[*index.Node]bool{}
	for _, it := range others {
		for _, n := range it.nodes() {
			addParents(brought, n)
		}
	}

	// What is in a folder comes before it, so that only the deepest are listed.
	var items []*item
	for _, f := range slices.Backward(slices.Collect(r.img.Tree().Root().Files())) {
		if f.Type == index.Dir && !brought[f.Node] && !sameFolder(f, f.Node.At(r.opts.Keep-1)) {
			items = append(items, &item{node: f.Node, written: f.Pos()})
			addParents(brought, f.Node)
		}
	}
	return items
}

// sameFolder reports whether a folder differs from an earlier file in nothing but its time.
func sameFolder(f, earlier *index.File) bool {
	if earlier == nil || earlier.Type != index.Dir {
		return false
	}
	return f.Mode == earlier.Mode && f.UID == earlier.UID && f.GID == earlier.GID && maps.Equal(f.More().Xattrs, earlier.More().Xattrs)
}

// addParents adds the folders above a path, short of the root.
func addParents(folders map[*index.Node]bool, n *index.Node) {
	for n = n.Parent(); n != nil && n.Parent() != nil && !folders[n]; n = n.Parent() {
		folders[n] = true
	}
}

// nodes gives the item's paths.
func (it *item) nodes() []*index.Node {
	if it.inode == nil {
		return []*index.Node{it.node}
	}

	nodes := make([]*index.Node, len(it.inode.names))
	for i, name := range it.inode.names {
		nodes[i] = name.Node
	}
	return nodes
}

// size is that of the content which the item puts into its layer.
func (it *item) size() int64 {
	if it.inode == nil || it.inode.kept != nil {
		return 0
	}
	return it.inode.names[0].Size
}

// weight stands for what the item adds to a download. Its header compresses to little.
func (it *item) weight() int64 {
	const header = 64
	return it.size() + header
}
