package diff

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// Folders lists the few folders that explain a change in the visible bytes or, with stored, in all. Each has a good
// share of the change that no listed folder within it has.
func Folders(a, b *image.Image, stored bool) []report.FolderChange {
	return folders(a, b, func(c image.Content) bool { return stored || !c.Hidden() })
}

func folders(a, b *image.Image, counts func(image.Content) bool) []report.FolderChange {
	totals := map[*index.Node]int64{}
	own := map[*index.Node]int64{}
	for _, c := range slices.Concat(a.Contents(), b.Contents()) {
		if !counts(c) {
			continue
		}
		own[c.File.Node.Parent()] += c.File.Size
		for n := c.File.Node.Parent(); n != nil; n = n.Parent() {
			totals[n] += c.File.Size
		}
	}
	var moved int64
	var all [][2]*index.Node
	pairs(a.Tree().Root(), b.Tree().Root(), func(x, y *index.Node) bool {
		if totals[x]+totals[y] == 0 {
			return false
		}
		moved += abs(own[y] - own[x])
		all = append(all, [2]*index.Node{x, y})
		// A folder that only one side has is its own explanation.
		if x == nil || y == nil {
			moved += totals[x] + totals[y] - own[x] - own[y]
		}
		return x != nil && y != nil
	})
	changes, explained := []report.FolderChange{}, map[*index.Node]int64{}
	for _, pair := range slices.Backward(all) { // so each folder comes after those within it
		x, y := pair[0], pair[1]
		change, accounted := totals[y]-totals[x], explained[x]+explained[y]
		if abs(change-accounted) >= max(1, moved/50) && change != 0 {
			changes, accounted = append(changes, report.FolderChange{Path: cmp.Or(x, y).Path(), A: totals[x], B: totals[y]}), change
		}
		if parent := cmp.Or(x, y).Parent(); parent != nil {
			explained[parent] += accounted
		}
	}
	slices.SortFunc(changes, func(p, q report.FolderChange) int {
		return cmp.Or(cmp.Compare(abs(q.B-q.A), abs(p.B-p.A)), cmp.Compare(p.Path, q.Path))
	})
	return changes[:min(len(changes), 15)]
}

func abs(n int64) int64 { return max(n, -n) }
