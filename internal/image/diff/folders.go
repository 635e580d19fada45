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
	// A folder is listed in place of those within it if they miss more than one part in this many of its change.
	missedShare = 4
)

// Folders lists the few folders that explain a change in the visible bytes or, with stored, in all. None is within
// another, so no byte is listed twice. A file that stands beside listed folders is named itself, since its own folder
// cannot be.
func Folders(a, b *image.Image, stored bool) []report.FolderChange {
	return changedFolders(a, b, func(c image.Content) bool { return stored || !c.Hidden() })
}

func changedFolders(a, b *image.Image, counts func(image.Content) bool) []report.FolderChange {
	sizes := measureFolders(slices.Concat(a.Contents(), b.Contents()), counts)
	least := max(1, sizes.changedBytes(a.Tree(), b.Tree())/folderShare)
	changes := append([]report.FolderChange{}, sizes.explain(a.Tree().Root(), b.Tree().Root(), least)...)

	slices.SortFunc(changes, func(p, q report.FolderChange) int {
		return cmp.Or(cmp.Compare(abs(q.B-q.A), abs(p.B-p.A)), cmp.Compare(p.Path, q.Path))
	})
	return changes[:min(len(changes), mostFolders)]
}

// folderSizes has the bytes in the folders of both images. A nil node, for a folder that an image lacks, has none.
type folderSizes struct {
	file   map[*index.Node]int64 // at the path itself
	direct map[*index.Node]int64 // in the folder's own files
	total  map[*index.Node]int64 // in all that is beneath it
}

func measureFolders(contents []image.Content, counts func(image.Content) bool) folderSizes {
	sizes := folderSizes{file: map[*index.Node]int64{}, direct: map[*index.Node]int64{}, total: map[*index.Node]int64{}}
	for _, c := range contents {
		if !counts(c) {
			continue
		}

		folder := c.File.Node.Parent()
		sizes.file[c.File.Node] += c.File.Size
		sizes.direct[folder] += c.File.Size
		for n := folder; n != nil; n = n.Parent() {
			sizes.total[n] += c.File.Size
		}
	}
	return sizes
}

// changedBytes adds up by how much the folders grew or shrank.
func (s folderSizes) changedBytes(a, b *index.Tree) int64 {
	var changed int64
	walkBoth(a.Root(), b.Root(), func(x, y *index.Node) bool {
		total := s.total[x] + s.total[y]
		if total == 0 || x == nil || y == nil {
			changed += total
			return false
		}

		changed += abs(s.direct[y] - s.direct[x])
		return true
	})
	return changed
}

// explain lists one folder of both images, or else what is within it. It leaves out changes of less than least.
func (s folderSizes) explain(a, b *index.Node, least int64) []report.FolderChange {
	if s.total[a]+s.total[b] < least {
		return nil
	}

	folder := cmp.Or(a, b)
	change := s.total[b] - s.total[a]
	var itself []report.FolderChange
	if abs(change) >= least {
		itself = append(itself, report.FolderChange{Path: folder.Path(), A: s.total[a], B: s.total[b]})
	}

	// A folder that only one side has is its own explanation.
	if a == nil || b == nil {
		return itself
	}

	var folders, files []report.FolderChange
	for _, pair := range pairChildren(a, b) {
		x, y := pair[0], pair[1]
		within := s.explain(x, y, least)
		folders = append(folders, within...)
		if within == nil && abs(s.file[y]-s.file[x]) >= least {
			files = append(files, report.FolderChange{Path: cmp.Or(x, y).Path(), A: s.file[x], B: s.file[y]})
		}
	}
	if folders == nil {
		return itself
	}

	within := slices.Concat(folders, files)
	missed := change
	for _, c := range within {
		missed -= c.B - c.A
	}

	// The root would explain everything, and say nothing.
	if itself != nil && folder.Parent() != nil && abs(missed) > abs(change)/missedShare {
		return itself
	}
	return within
}

func abs(n int64) int64 { return max(n, -n) }
