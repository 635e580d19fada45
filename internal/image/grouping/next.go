package grouping

import (
	"slices"
)

// Next gives at most so many groups for an image that follows a release. Unchanged are those of the release's groups
// whose files are the same in this image, in their order. The limit is at least one.
//
// The unchanged groups stay, and come first. Users must fetch all other parts in any case, so those are packed anew at
// no cost. That is what keeps the grouping from getting worse with each release.
func Next(all Group, unchanged []Group, most int) []Group {
	l := newLayout(all, most, packTightly)
	_, ideal := l.fit(all, most, leastRisk)

	kept := slices.Clone(unchanged)
	loose := without(all, kept)
	allowance := allowanceFor(all, loose)

	for {
		room := most - len(kept)
		if len(loose) == 0 && room >= 0 {
			return kept
		}

		lightest := lightestOf(kept)
		if room > 0 {
			groups, limit := l.fit(loose, room, ideal)
			isCrowded := limit > ideal+ideal/2
			if !isCrowded || lightest < 0 || kept[lightest].Weight() > allowance {
				sortByChange(groups)
				return append(kept, groups...)
			}
		}

		// Giving up a group makes room for one more.
		allowance -= kept[lightest].Weight()
		loose = append(loose, kept[lightest]...)
		kept = slices.Delete(kept, lightest, lightest+1)
	}
}

// allowanceFor gives the weight that users may be made to fetch again now, to spare them more later. That is 1% of the
// image, or less in an update that already makes them fetch much that has not changed.
func allowanceFor(all, loose Group) int64 {
	changed := map[*Unit]bool{}
	for _, p := range loose {
		changed[p.Unit] = changed[p.Unit] || !p.Released
	}

	var unchanged int64
	for _, p := range loose {
		if !changed[p.Unit] {
			unchanged += p.Weight
		}
	}

	percent := all.Weight() / 100
	return min(percent, 4*percent-unchanged)
}

func without(all Group, groups []Group) Group {
	taken := map[*Part]bool{}
	for _, p := range slices.Concat(groups...) {
		taken[p] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(p *Part) bool { return taken[p] })
}

// lightestOf gives -1 if there is no group.
func lightestOf(groups []Group) int {
	lightest := -1
	for i, g := range groups {
		if lightest < 0 || g.Weight() < groups[lightest].Weight() {
			lightest = i
		}
	}
	return lightest
}

// packTightly implements packer. It fills one group after another, so that items of a like weight share.
func packTightly(items []Group, fits func(int, int64) bool) []Group {
	var groups []Group
	var count int
	var weight int64

	for _, item := range slices.SortedFunc(slices.Values(items), heaviestFirst) {
		if len(groups) == 0 || !fits(count+1, weight+item.Weight()) {
			groups = append(groups, nil)
			count, weight = 0, 0
		}

		last := len(groups) - 1
		groups[last] = append(groups[last], item...)
		count++
		weight += item.Weight()
	}
	return groups
}
