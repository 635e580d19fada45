package diff

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

const (
	mostFolders = 15
	// A folder is listed if it explains one part in this many of all the bytes that changed.
	folderShare = 50
)

// Folders lists the few folders that explain a change in the visible bytes or, with stored, in all. Each has a good
// share of the change that no listed folder within it has.
func Folders(a, b *image.Image, stored bool) []report.FolderChange {
	return changedFolders(a, b, func(c image.Content) bool { return stored || !c.Hidden() })
}

func changedFolders(a, b *image.Image, counts func(image.Content) bool) []report.FolderChange {
	sizes := measureFolders(slices.Concat(a.Contents(), b.Contents()), counts)
	pairs, changedBytes := sizes.pairFolders(a.Tree(), b.Tree())
	least := max(1, changedBytes/folderShare)

	// Going backwards, each folder comes after those within it, and so knows how much of its change they explain.
	changes := []report.FolderChange{}
	explained := map[*index.Node]int64{}
	for _, pair := range slices.Backward(pairs) {
		folder := cmp.Or(pair.a, pair.b)
		before, after := sizes.total[pair.a], sizes.total[pair.b]
		change := after - before

		accounted := explained[pair.a] + explained[pair.b]
		if change != 0 && abs(change-accounted) >= least {
			changes = append(changes, report.FolderChange{Path: folder.Path(), A: before, B: after})
			accounted = change
		}
		if parent := folder.Parent(); parent != nil {
			explained[parent] += accounted
		}
	}

	slices.SortFunc(changes, func(p, q report.FolderChange) int {
		return cmp.Or(cmp.Compare(abs(q.B-q.A), abs(p.B-p.A)), cmp.Compare(p.Path, q.Path))
	})
	return changes[:min(len(changes), mostFolders)]
}

// folderSizes has the bytes in the folders of both images. A nil node, for a folder that an image lacks, has none.
type folderSizes struct {
	direct map[*index.Node]int64 // in the folder's own files
	total  map[*index.Node]int64 // in all that is beneath it
}

func measureFolders(contents []image.Content, counts func(image.Content) bool) folderSizes {
	sizes := folderSizes{direct: map[*index.Node]int64{}, total: map[*index.Node]int64{}}
	for _, c := range contents {
		if !counts(c) {
			continue
		}

		folder := c.File.Node.Parent()
		sizes.direct[folder] += c.File.Size
		for n := folder; n != nil; n = n.Parent() {
			sizes.total[n] += c.File.Size
		}
	}
	return sizes
}

// folderPair is one path in both images.
type folderPair struct{ a, b *index.Node }

// pairFolders lists the folders that have bytes, in path order, and adds up by how much they grew or shrank.
func (s folderSizes) pairFolders(a, b *index.Tree) (pairs []folderPair, changedBytes int64) {
	walkBoth(a.Root(), b.Root(), func(x, y *index.Node) bool {
		total := s.total[x] + s.total[y]
		if total == 0 {
			return false
		}
		pairs = append(pairs, folderPair{a: x, b: y})

		// A folder that only one side has is its own explanation, so those within it are not listed.
		if x == nil || y == nil {
			changedBytes += total
			return false
		}

		changedBytes += abs(s.direct[y] - s.direct[x])
		return true
	})
	return pairs, changedBytes
}

func abs(n int64) int64 { return max(n, -n) }
