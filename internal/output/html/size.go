package html

import (
	"cmp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

type layerBar struct {
	Layer                     report.Layer
	VisibleWidth, HiddenWidth string
}

func layerBars(layers []report.Layer) []layerBar {
	var largest int64
	for _, l := range layers {
		largest = max(largest, l.Stored)
	}

	bars := make([]layerBar, len(layers))
	for i, l := range layers {
		bars[i] = layerBar{Layer: l, VisibleWidth: position(l.Stored-l.Hidden, largest), HiddenWidth: position(l.Hidden, largest)}
	}
	return bars
}

// treemap gives the tree as treemap.js reads it: [name, visible, hidden, children], largest first.
// Arrays and names within the parent keep a large tree several times smaller than objects and whole paths would.
func treemap(root *report.Folder) []any { return treemapNode(root, root.Path) }

func treemapNode(f *report.Folder, name string) []any {
	node := []any{phrase.Escape(name), f.Visible, f.Hidden}
	if len(f.Children) == 0 {
		return node
	}

	sorted := slices.Clone(f.Children)
	slices.SortStableFunc(sorted, func(a, b *report.Folder) int { return cmp.Compare(stored(b), stored(a)) })

	prefix := strings.TrimSuffix(f.Path, "/") + "/"
	children := make([]any, len(sorted))
	for i, child := range sorted {
		// A folder that holds nothing but one other is not worth a stop on the way down.
		for len(child.Children) == 1 && stored(child.Children[0]) == stored(child) {
			child = child.Children[0]
		}
		children[i] = treemapNode(child, strings.TrimPrefix(child.Path, prefix))
	}
	return append(node, children)
}

func stored(f *report.Folder) int64 { return f.Visible + f.Hidden }

// updateBar shows a part of an update, with its unchanged content set apart.
type updateBar struct{ ChangedWidth, UnchangedWidth string }

func newUpdateBar(bytes int64, unchanged *int64, whole int64) updateBar {
	if unchanged == nil || *unchanged == 0 {
		return updateBar{ChangedWidth: position(bytes, whole)}
	}
	return updateBar{ChangedWidth: position(bytes-*unchanged, whole), UnchangedWidth: position(*unchanged, whole)}
}
