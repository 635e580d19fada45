package size

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

const (
	// A file or folder is in the tree if it has one part in this many of the stored bytes. That bounds the tree's size.
	treeShare = 4000
	// A folder is among the largest if it explains one part in this many of the visible bytes.
	largestShare = 50
)

// Folders gives the tree of the larger folders and files, largest first.
func Folders(img *image.Image) *report.Folder {
	least := max(1, img.Sizes().Stored/treeShare)
	totals := addUp(img.Contents(), least)

	root := &report.Folder{Path: "/"}
	for n, folder := range totals {
		switch {
		case n.Parent() == nil:
			folder.Path = "/"
			root = folder
		case stored(folder) >= least:
			folder.Path = n.Path()
			parent := totals[n.Parent()]
			parent.Children = append(parent.Children, folder)
		}
	}

	for _, folder := range totals {
		slices.SortFunc(folder.Children, func(a, b *report.Folder) int {
			return cmp.Or(cmp.Compare(stored(b), stored(a)), cmp.Compare(a.Path, b.Path))
		})
	}
	return root
}

func stored(f *report.Folder) int64 { return f.Visible + f.Hidden }

// addUp gives the bytes of each folder, and of each file that has at least so many.
func addUp(contents []image.Content, least int64) map[*index.Node]*report.Folder {
	totals := map[*index.Node]*report.Folder{}

	for _, c := range contents {
		n := c.File.Node
		if c.File.Size < least && totals[n] == nil {
			n = n.Parent()
		}

		for ; n != nil; n = n.Parent() {
			if totals[n] == nil {
				totals[n] = &report.Folder{}
			}
			if c.Hidden() {
				totals[n].Hidden += c.File.Size
			} else {
				totals[n].Visible += c.File.Size
			}
		}
	}
	return totals
}

// largest lists the folders that explain the visible bytes: those with a good share that no listed folder within them has.
func largest(img *image.Image, root *report.Folder) []report.Folder {
	folders := []report.Folder{}
	least := max(1, root.Visible/largestShare)

	// visit gives the bytes that the listed folders explain, from f down.
	var visit func(f *report.Folder) int64
	visit = func(f *report.Folder) int64 {
		var explained int64
		for _, child := range f.Children {
			if file, err := img.Tree().Lstat(child.Path); err == nil && file.Type == index.Dir {
				explained += visit(child)
			}
		}

		if f.Visible-explained < least {
			return explained
		}
		// That the root holds everything explains nothing, unless there is nothing else to say.
		if f == root && len(folders) > 0 {
			return explained
		}

		folders = append(folders, report.Folder{Path: f.Path, Visible: f.Visible, Hidden: f.Hidden})
		return f.Visible
	}
	visit(root)

	slices.SortStableFunc(folders, func(a, b report.Folder) int { return cmp.Compare(b.Visible, a.Visible) })
	return folders[:min(len(folders), mostListed)]
}
