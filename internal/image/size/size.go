// Package size accounts for an image's bytes, and recognises the usual ways of wasting them.
//
// Bytes are hidden when a later layer deletes or replaces their file. No container sees them, but every pull fetches them.
package size

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

const (
	// mostListed is the length of each list in a report.
	mostListed = 15
	// worthAdvice is the fewest bytes that a piece of advice must save.
	worthAdvice = 100_000
)

// Measure gives the account of an image. With files, it lists every layer's entries too.
func Measure(img *image.Image, files bool) *report.Size {
	folders := Folders(img)
	s := &report.Size{
		Version:  report.Version,
		Image:    img.Name(),
		Platform: oci.FormatPlatform(img.OCI().Platform()),
		Digest:   img.OCI().Descriptor.Digest.String(),
		Sizes:    img.Sizes(),
		Layers:   img.LayerSizes(),
		Folders:  folders,
		Largest:  largest(img, folders),
		HiddenIn: []report.Hidden{},
		Advice:   CachesInView(img),
	}

	if slices.ContainsFunc(s.Layers, func(l report.Layer) bool { return l.Lines != nil }) {
		s.Lines = image.SumLines(s.Layers)
	}

	for i, g := range hiddenGroups(img) {
		hidden := report.Hidden{
			Path:     g.place.Path(),
			Bytes:    g.bytes,
			AddedBy:  g.addedBy,
			HiddenBy: g.hiddenBy,
		}
		if i < mostListed {
			s.HiddenIn = append(s.HiddenIn, hidden)
		}
		if g.cause != "" && g.bytes >= worthAdvice {
			s.Advice = append(s.Advice, advise(g.cause, hidden))
		}
	}

	slices.SortStableFunc(s.Advice, func(a, b report.Advice) int { return cmp.Compare(b.Saves, a.Saves) })
	s.Advice = s.Advice[:min(len(s.Advice), mostListed)]

	if files {
		for i, entries := range img.Layers() {
			s.Layers[i].Files = listEntries(entries)
		}
	}
	return s
}

func listEntries(entries []index.Entry) []report.Entry {
	var list []report.Entry
	for _, e := range entries {
		list = append(list, report.Entry{
			Path:   e.Path,
			Type:   e.Type.String(),
			Size:   e.Size,
			Mode:   fmt.Sprintf("%04o", e.Mode),
			UID:    e.UID,
			GID:    e.GID,
			Target: e.More().Link,
		})
	}
	return list
}
