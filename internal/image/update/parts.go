package update

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// part is one file's share of an update. A layer in which no file has content is a single part, without a file.
type part struct {
	layer     int
	file      *index.File
	origin    report.Origin
	bytes     int64
	unchanged bool
}

// shareOut divides the compressed bytes of some layers among their files, by size. The parts add up exactly.
func shareOut(img *image.Image, layers []int) []part {
	files := map[int][]*index.File{}
	for _, content := range img.Contents() {
		if f := content.File; f.Size > 0 {
			layer := int(f.Content.Layer)
			files[layer] = append(files[layer], f)
		}
	}

	var parts []part
	sizes := img.LayerSizes()
	for _, layer := range layers {
		size := sizes[layer]
		if size.Stored == 0 {
			parts = append(parts, part{layer: layer, origin: size.Origin, bytes: size.Download})
			continue
		}

		// Rounding the running total, and not each share, loses no byte.
		var stored, given int64
		for _, f := range files[layer] {
			stored += f.Size
			due := int64(float64(stored) / float64(size.Stored) * float64(size.Download))
			parts = append(parts, part{layer: layer, file: f, origin: *img.Origin(f.Content.Layer), bytes: due - given})
			given = due
		}
	}
	return parts
}

// total is the sum of some parts.
type total struct{ bytes, unchanged int64 }

func sum(parts []part) total {
	var t total
	for _, p := range parts {
		t.add(p)
	}
	return t
}

func (t *total) add(p part) {
	t.bytes += p.bytes
	if p.unchanged {
		t.unchanged += p.bytes
	}
}

func (t total) unchangedIf(known bool) *int64 {
	if !known {
		return nil
	}
	return &t.unchanged
}

// byLine adds the parts up for each instruction.
func byLine(parts []part, unchangedKnown bool) []report.UpdateLine {
	var origins []report.Origin
	totals := map[report.Origin]*total{}
	for _, p := range parts {
		key := lineOf(p.origin)
		if totals[key] == nil {
			totals[key] = &total{}
			origins = append(origins, p.origin)
		}
		totals[key].add(p)
	}

	var lines []report.UpdateLine
	for _, origin := range origins {
		t := totals[lineOf(origin)]
		lines = append(lines, report.UpdateLine{Origin: origin, Bytes: t.bytes, Unchanged: t.unchangedIf(unchangedKnown)})
	}
	slices.SortStableFunc(lines, func(a, b report.UpdateLine) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return lines
}

// lineOf is the same for all that one Dockerfile line wrote, which in stable layers is spread over several.
func lineOf(origin report.Origin) report.Origin {
	if origin.Line > 0 {
		origin.Layer = 0
	}
	return origin
}
