package size

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// The usual causes of hidden bytes, as reports name them.
const (
	deletedTooLate = "deleted-too-late"
	recursiveChown = "recursive-chown"
)

// group is the bytes of one layer that another hid, in one place and for one cause.
type group struct {
	groupKey
	bytes int64
}

type groupKey struct {
	addedBy, hiddenBy report.Origin
	cause             string // empty for files that were simply replaced
	place             *index.Node
}

// isGone reports whether a path is missing after the layer that hid the group's files.
func (k groupKey) isGone(n *index.Node) bool { return n.At(k.hiddenBy.Layer-1) == nil }

// hiddenGroups gathers the hidden files into groups, largest first.
func hiddenGroups(img *image.Image) []*group {
	var groups []*group
	byKey := map[groupKey]*group{}

	for _, c := range img.Contents() {
		f := c.File
		if !c.Hidden() || f.Size == 0 {
			continue
		}

		key := keyOf(img, f)
		g := byKey[key]
		if g == nil {
			g = newGroup(key, f)
			byKey[key] = g
			groups = append(groups, g)
		}
		g.bytes += f.Size
		g.place = commonAncestor(g.place, f.Node)
	}

	groups = joinSmall(groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.bytes, a.bytes) })
	return groups
}

// keyOf says which group a hidden file belongs to.
func keyOf(img *image.Image, f *index.File) groupKey {
	key := groupKey{addedBy: *img.OriginAt(f.Content), hiddenBy: *img.HiderOf(f)}

	replacement := f.Node.At(int(f.HiddenBy))
	if replacement == nil {
		key.cause = deletedTooLate
		key.place = deletedWith(f)
		return key
	}

	if looksLikeChown(f, replacement) {
		key.cause = recursiveChown
	}
	key.place = topLevel(f.Node)
	return key
}

func looksLikeChown(old, replacement *index.File) bool {
	if replacement.Type != index.Regular || replacement.Size != old.Size {
		return false
	}
	return replacement.UID != old.UID || replacement.GID != old.GID || replacement.Mode != old.Mode
}

// deletedWith gives the highest folder that was deleted along with a file.
func deletedWith(f *index.File) *index.Node {
	top := f.Node
	for top.Parent().At(int(f.HiddenBy)) == nil {
		top = top.Parent()
	}

	// Files that were deleted one by one are counted with their folder, unless that is the root.
	if top == f.Node && top.Parent().Parent() != nil {
		return top.Parent()
	}
	return top
}

// newGroup starts at the folder that was deleted, if one was. Any other group starts at its first file, and its place
// widens only as far as its other files need.
func newGroup(key groupKey, first *index.File) *group {
	g := &group{groupKey: key}

	placeIsGone := key.cause == deletedTooLate && key.isGone(key.place)
	if !placeIsGone {
		g.place = first.Node
	}
	return g
}

// joinSmall counts what `rm -rf dir/*` deleted with dir, where each part alone is too small to be noticed.
func joinSmall(groups []*group) []*group {
	var joined []*group
	firstIn := map[groupKey]*group{}

	for _, g := range groups {
		dir := g.place
		if g.isGone(dir) {
			dir = dir.Parent()
		}
		if g.cause != deletedTooLate || g.bytes >= worthAdvice || dir.Parent() == nil {
			joined = append(joined, g)
			continue
		}

		key := groupKey{addedBy: g.addedBy, hiddenBy: g.hiddenBy, place: dir}
		if first := firstIn[key]; first != nil {
			first.place = dir
			first.bytes += g.bytes
			continue
		}
		firstIn[key] = g
		joined = append(joined, g)
	}
	return joined
}

// topLevel gives /usr for /usr/lib/x.
func topLevel(n *index.Node) *index.Node {
	for n.Parent().Parent() != nil {
		n = n.Parent()
	}
	return n
}

func commonAncestor(a, b *index.Node) *index.Node {
	for ; ; a = a.Parent() {
		for n := b; n != nil; n = n.Parent() {
			if n == a {
				return a
			}
		}
	}
}

func advise(cause string, h report.Hidden) report.Advice {
	format := "%s is deleted too late, in %s. Delete it in the step that wrote it (%s), or keep it on a cache mount."
	if cause == recursiveChown {
		format = "%s is stored again only to change its owner or mode, in %s. " +
			"Set those where it is written (%s), with USER or COPY --chown and --chmod."
	}

	message := fmt.Sprintf(format, h.Path, phrase.Origin(h.HiddenBy), phrase.Origin(h.AddedBy))
	return report.Advice{Cause: cause, Path: h.Path, Saves: h.Bytes, Origin: h.HiddenBy, Message: message}
}
