// Package grouping decides which of an image's files share a layer, so that an update costs little more than what
// changed. It sees names and weights, and no file.
//
// A change costs users its whole layer. So a large package gets a layer to itself, and the small ones are spread over
// the layers that are left, as thinly as the limit on layers allows.
package grouping

import (
	"cmp"
	"slices"
	"strings"
)

// Unit is what changes together: a package, or the files of a step that belong to no package.
type Unit struct {
	// Name is unique in the image, and the same in each release.
	Name string
	// Family is shared by packages that are often released together, such as those of an npm scope. A step has none.
	Family string
	// Step counts the Dockerfile's steps. Authors put last what changes most.
	Step int
	// Requested is set for a package that its step asks for by name. That changes more often than what it depends on.
	Requested bool
}

// Part is a set of files that is never divided. A small unit has one.
type Part struct {
	Unit *Unit
	// Name is unique in the unit, and the same in each release.
	Name   string
	Weight int64
	// Released is set if the release that users have seems to have this part as it is now.
	Released bool
}

// Group is the parts of one layer.
type Group []*Part

// Weight is that of all the parts.
func (g Group) Weight() int64 {
	var sum int64
	for _, p := range g {
		sum += p.Weight
	}
	return sum
}

// Units gives a group for each unit that has a part in g, the heaviest first.
func (g Group) Units() []Group {
	var units []Group
	places := map[*Unit]int{}

	for _, p := range g {
		if _, seen := places[p.Unit]; !seen {
			places[p.Unit] = len(units)
			units = append(units, nil)
		}
		units[places[p.Unit]] = append(units[places[p.Unit]], p)
	}

	slices.SortFunc(units, heaviestFirst)
	return units
}

func heaviestFirst(a, b Group) int {
	return cmp.Or(cmp.Compare(b.Weight(), a.Weight()), byName(a, b))
}

func byName(a, b Group) int {
	return cmp.Or(strings.Compare(a[0].Unit.Name, b[0].Unit.Name), strings.Compare(a[0].Name, b[0].Name))
}

// sortByChange puts first what is likely to change least, since Docker's classic store fetches again all that follows a
// changed layer.
func sortByChange(groups []Group) {
	type rank struct {
		step, requested int
		// A layer of many small packages is more likely to change than one of a large package, and costs less to fetch.
		weightPerUnit int64
	}

	ranks := map[*Part]rank{}
	for _, g := range groups {
		r := rank{weightPerUnit: g.Weight() / int64(len(g.Units()))}
		for _, p := range g {
			r.step = max(r.step, p.Unit.Step)
			if p.Unit.Requested {
				r.requested = 1
			}
		}
		ranks[g[0]] = r
	}

	slices.SortFunc(groups, func(a, b Group) int {
		x, y := ranks[a[0]], ranks[b[0]]
		return cmp.Or(x.step-y.step, x.requested-y.requested, cmp.Compare(y.weightPerUnit, x.weightPerUnit), byName(a, b))
	})
}
