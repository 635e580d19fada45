package grouping

import (
	"math"
	"slices"
)

// risk is what it costs that some units share a layer. A change to any one of them makes users fetch the others, so it
// grows with their number as well as their weight. Many tiny packages may share, and a few middling ones. The square
// root keeps the worst update low; the number itself would favour only the average one.
func risk(units int, weight int64) int64 {
	return int64(math.Sqrt(float64(units-1)) * float64(weight))
}

// leastRisk is that below which a layer is not worth dividing: each has its own folders, and starts its compression anew.
const leastRisk = 64 << 10

// A packer puts items into groups. It puts several into one only if that fits, by their number and their weight.
type packer func(items []Group, fits func(count int, weight int64) bool) []Group

// layout is a way to fill layers.
type layout struct {
	pack packer
	// pieceOf gives, for a unit that is divided over several layers, the most that each may weigh.
	pieceOf map[*Unit]int64
}

// newLayout picks the units to divide. Layers are scarce, so only those are divided that make up much of the image.
func newLayout(all Group, most int, pack packer) layout {
	const (
		leastShare  = 6 // a sixth of the image
		leastWeight = 4 << 20
		leastRoom   = 12 // layers
		leastPieces = 3
	)

	l := layout{pack: pack, pieceOf: map[*Unit]int64{}}
	if most < leastRoom {
		return l
	}

	least := max(all.Weight()/leastShare, leastWeight)
	for _, unit := range all.Units() {
		if weight := unit.Weight(); weight >= least {
			l.pieceOf[unit[0].Unit] = weight / leastPieces
		}
	}
	return l
}

// fit gives at most so many groups, and the lowest limit on their risk, from least on, at which that is possible.
func (l layout) fit(parts Group, most int, least int64) ([]Group, int64) {
	if len(parts) == 0 {
		return nil, least
	}
	units := parts.Units()
	highest := max(risk(len(units), parts.Weight()), parts.Weight(), least)
	if len(l.fill(units, highest)) > most {
		return []Group{parts}, highest
	}

	// With the very lowest limit, one more group means that just two others are joined.
	for least < highest {
		if middle := least + (highest-least)/2; len(l.fill(units, middle)) <= most {
			highest = middle
		} else {
			least = middle + 1
		}
	}
	return l.fill(units, highest), highest
}

// fill keeps packages apart from the steps' other files, which are often the image's own program.
func (l layout) fill(units []Group, limit int64) []Group {
	var groups, packages, steps []Group

	for _, unit := range units {
		piece, isDivided := l.pieceOf[unit[0].Unit]

		switch {
		case isDivided:
			fits := func(_ int, weight int64) bool { return weight <= max(piece, limit) }
			groups = append(groups, l.pack(slices.Collect(slices.Chunk(unit, 1)), fits)...)
		case unit[0].Unit.Family != "":
			packages = append(packages, unit)
		default:
			steps = append(steps, unit)
		}
	}

	fits := func(count int, weight int64) bool { return risk(count, weight) <= limit }
	return slices.Concat(groups, l.pack(packages, fits), l.pack(steps, fits))
}
