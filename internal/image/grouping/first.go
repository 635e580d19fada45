package grouping

import (
	"bytes"
	"crypto/sha256"
	"math/bits"
	"slices"
)

// First gives at most so many groups for an image that has no release to go by. The limit is at least one.
//
// A package's layer follows from its own size and name, and not from its rank. So one that is added, changed or removed
// leaves the other layers as they were, even though nothing is remembered between builds.
func First(all Group, most int) []Group {
	groups, _ := newLayout(all, most, keysOf(all).pack).fit(all, most, leastRisk)

	sortByChange(groups)
	return groups
}

// keys have, for each part: the power of two of its unit's weight, and hashes of its family, its unit and its own name.
type keys map[*Part][]byte

func keysOf(parts Group) keys {
	const hashBytes = 8

	k := keys{}
	for _, unit := range parts.Units() {
		class := byte(bits.Len64(uint64(unit.Weight())))

		for _, p := range unit {
			k[p] = []byte{class}
			for _, name := range []string{p.Unit.Family, p.Unit.Name, p.Name} {
				sum := sha256.Sum256([]byte(name))
				k[p] = append(k[p], sum[:hashBytes]...)
			}
		}
	}
	return k
}

// pack implements packer.
func (k keys) pack(items []Group, fits func(int, int64) bool) []Group {
	sorted := slices.SortedFunc(slices.Values(items), func(a, b Group) int { return bytes.Compare(k[a[0]], k[b[0]]) })
	return k.halve(sorted, 0, fits)
}

// halve divides sorted items by one bit of their keys after another, until each share fits.
func (k keys) halve(items []Group, bit int, fits func(int, int64) bool) []Group {
	if len(items) == 0 {
		return nil
	}

	together := slices.Concat(items...)
	if len(items) == 1 || fits(len(items), together.Weight()) || bit == 8*len(k[together[0]]) {
		return []Group{together}
	}

	ones := slices.IndexFunc(items, func(item Group) bool { return k[item[0]][bit/8]&(0x80>>(bit%8)) != 0 })
	if ones < 0 {
		ones = len(items)
	}
	return append(k.halve(items[:ones], bit+1, fits), k.halve(items[ones:], bit+1, fits)...)
}
