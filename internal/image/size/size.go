// Package size accounts for an image's bytes, and recognises the usual ways of wasting them.
package size

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

const (
	listed      = 15
	worthAdvice = 100_000 // bytes
)

// Measure gives the account of an image. With files, it lists every layer's entries too.
func Measure(img *image.Image, files bool) *report.Size {
	s := &report.Size{
		Version: report.Version, Image: img.Name(), Platform: oci.FormatPlatform(img.OCI().Platform()), Digest: img.OCI().Descriptor.Digest.String(),
		Sizes: img.Sizes(), Layers: img.LayerSizes(), Folders: Folders(img), HiddenIn: []report.Hidden{}, Advice: CachesInView(img),
	}
	s.Largest = largest(img, s.Folders)
	for i, g := range hiddenGroups(img) {
		hidden := report.Hidden{Path: g.top.Path(), Bytes: g.bytes, AddedBy: *img.Origin(g.added), HiddenBy: *img.Origin(g.hidden)}
		if i < listed {
			s.HiddenIn = append(s.HiddenIn, hidden)
		}
		if g.cause != "" && g.bytes >= worthAdvice {
			s.Advice = append(s.Advice, advise(g.cause, hidden))
		}
	}
	slices.SortStableFunc(s.Advice, func(a, b report.Advice) int { return cmp.Compare(b.Saves, a.Saves) })
	s.Advice = s.Advice[:min(len(s.Advice), listed)]
	for i, entries := range img.Layers() {
		for j := 0; files && j < len(entries); j++ {
			e := &entries[j]
			s.Layers[i].Files = append(s.Layers[i].Files, report.Entry{
				Path: e.Path, Type: e.Type.String(), Size: e.Size, Mode: fmt.Sprintf("%04o", e.Mode), UID: e.UID, GID: e.GID, Target: e.More().Link,
			})
		}
	}
	return s
}

const (
	deletedTooLate = "deleted-too-late"
	recursiveChown = "recursive-chown"
)

// group is the bytes of one layer that another hid, in one place and for one cause.
type group struct {
	added, hidden int32
	cause         string
	top           *index.Node
	bytes         int64
}

func hiddenGroups(img *image.Image) []*group {
	var groups []*group
	byKey := map[group]*group{}
	for _, c := range img.Contents() {
		f := c.File
		if !c.Hidden() || f.Size == 0 {
			continue
		}
		key := group{added: f.Content.Layer, hidden: f.HiddenBy, top: f.Node}
		if next := f.Node.At(int(f.HiddenBy)); next != nil {
			if next.Type == index.Regular && next.Size == f.Size && (next.UID != f.UID || next.GID != f.GID || next.Mode != f.Mode) {
				key.cause = recursiveChown
			}
			key.top = topLevel(f.Node)
		} else {
			for key.cause = deletedTooLate; key.top.Parent().At(int(f.HiddenBy)) == nil; {
				key.top = key.top.Parent()
			}
			// Files that were deleted one by one are counted with their folder.
			if key.top == f.Node && f.Node.Parent().Parent() != nil {
				key.top = f.Node.Parent()
			}
		}
		g := byKey[key]
		if g == nil {
			g = &group{added: key.added, hidden: key.hidden, cause: key.cause, top: f.Node}
			if byKey[key], groups = g, append(groups, g); key.cause == deletedTooLate && key.top.At(int(f.HiddenBy)) == nil {
				g.top = key.top
			}
		}
		g.bytes, g.top = g.bytes+f.Size, commonAncestor(g.top, f.Node)
	}
	groups = joinSmall(groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.bytes, a.bytes) })
	return groups
}

// joinSmall counts what `rm -rf dir/*` deleted with dir, where each part alone is too small to be noticed.
func joinSmall(groups []*group) []*group {
	first := map[group]*group{}
	return slices.DeleteFunc(groups, func(g *group) bool {
		dir := g.top
		if dir.At(int(g.hidden)) == nil {
			dir = dir.Parent()
		}
		if g.cause != deletedTooLate || g.bytes >= worthAdvice || dir.Parent() == nil {
			return false
		}
		key := group{added: g.added, hidden: g.hidden, top: dir}
		other := first[key]
		if other == nil {
			first[key] = g
		} else {
			other.top, other.bytes = dir, other.bytes+g.bytes
		}
		return other != nil
	})
}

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
	message := fmt.Sprintf("%s is deleted too late, in %s. Delete it in the step that wrote it (%s), or keep it on a cache mount.",
		h.Path, phrase.Origin(h.HiddenBy), phrase.Origin(h.AddedBy))
	if cause == recursiveChown {
		message = fmt.Sprintf("%s is stored again only to change its owner or mode, in %s. Set those where it is written (%s), with USER or COPY --chown and --chmod.",
			h.Path, phrase.Origin(h.HiddenBy), phrase.Origin(h.AddedBy))
	}
	return report.Advice{Cause: cause, Path: h.Path, Saves: h.Bytes, Origin: h.HiddenBy, Message: message}
}
