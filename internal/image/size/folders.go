package size

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// detail is the share of an image below which a file or folder is not listed by itself. It bounds the tree's size.
const detail = 4000

// Folders gives the tree of the larger folders and files, largest first.
func Folders(img *image.Image) *report.Folder {
	least := max(1, img.Sizes().Stored/detail)
	totals := map[*index.Node]*report.Folder{}
	for _, c := range img.Contents() {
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
	root := &report.Folder{Path: "/"}
	for n, f := range totals {
		switch {
		case n.Parent() == nil:
			root = f
		case f.Visible+f.Hidden >= least:
			totals[n.Parent()].Children = append(totals[n.Parent()].Children, f)
		default:
			continue
		}
		f.Path = n.Path()
	}
	for _, f := range totals {
		slices.SortFunc(f.Children, func(a, b *report.Folder) int {
			return cmp.Or(cmp.Compare(b.Visible+b.Hidden, a.Visible+a.Hidden), cmp.Compare(a.Path, b.Path))
		})
	}
	return root
}

// largest lists the folders that explain the visible bytes: those with a good share that no listed folder within them has.
func largest(img *image.Image, root *report.Folder) []report.Folder {
	folders, least := []report.Folder{}, max(1, root.Visible/50)
	var visit func(f *report.Folder) int64
	visit = func(f *report.Folder) (explained int64) {
		for _, child := range f.Children {
			if file, err := img.Tree().Lstat(child.Path); err == nil && file.Type == index.Dir {
				explained += visit(child)
			}
		}
		// That the root holds everything explains nothing, unless there is nothing else to say.
		if f.Visible-explained < least || f == root && len(folders) > 0 {
			return explained
		}
		folders = append(folders, report.Folder{Path: f.Path, Visible: f.Visible, Hidden: f.Hidden})
		return f.Visible
	}
	visit(root)
	slices.SortStableFunc(folders, func(a, b report.Folder) int { return cmp.Compare(b.Visible, a.Visible) })
	return folders[:min(len(folders), listed)]
}
