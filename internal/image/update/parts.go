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
	line      report.Origin // see lineOf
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
			parts = append(parts, part{layer: layer, origin: size.Origin, line: lineOf(img, size.Origin), bytes: size.Download})
			continue
		}

		// Rounding the running total, and not each share, loses no byte.
		var stored, given int64
		for _, f := range files[layer] {
			stored += f.Size
			due := int64(float64(stored) / float64(size.Stored) * float64(size.Download))
			origin := *img.OriginAt(f.Content)
			parts = append(parts, part{layer: layer, file: f, origin: origin, line: lineOf(img, origin), bytes: due - given})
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
	var firsts []part
	totals := map[report.Origin]*total{}
	for _, p := range parts {
		if totals[p.line] == nil {
			totals[p.line] = &total{}
			firsts = append(firsts, p)
		}
		totals[p.line].add(p)
	}

	var lines []report.UpdateLine
	for _, first := range firsts {
		t := totals[first.line]
		lines = append(lines, report.UpdateLine{Origin: first.origin, Bytes: t.bytes, Unchanged: t.unchangedIf(unchangedKnown)})
	}
	slices.SortStableFunc(lines, func(a, b report.UpdateLine) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return lines
}

// lineOf is the same for all that one Dockerfile line wrote, which in stable layers is spread over several.
func lineOf(img *image.Image, origin report.Origin) report.Origin {
	if img.Regrouped(origin.Layer - 1) {
		origin.Layer = 0
	}
	return origin
}

// byPackage adds the parts up for each package. The copies of one version count as one.
func byPackage(parts []part, owners image.Owners, unchangedKnown bool) []report.UpdatePackage {
	totals := map[report.UpdatePackage]*total{}
	for _, p := range parts {
		if p.file == nil {
			continue
		}
		owner := owners.Of(p.file.Node)
		if owner == nil {
			continue
		}

		name := report.UpdatePackage{Ecosystem: owner.Ecosystem, Name: owner.Name, Version: owner.Version}
		if totals[name] == nil {
			totals[name] = &total{}
		}
		totals[name].add(p)
	}

	var packages []report.UpdatePackage
	for pkg, t := range totals {
		pkg.Bytes = t.bytes
		pkg.Unchanged = t.unchangedIf(unchangedKnown)
		packages = append(packages, pkg)
	}
	slices.SortFunc(packages, func(a, b report.UpdatePackage) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Ecosystem, b.Ecosystem))
	})
	return packages
}
