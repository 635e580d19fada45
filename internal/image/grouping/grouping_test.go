package grouping_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/grouping"
)

const room = 46

func newPackage(name string, weight int64) *grouping.Part {
	return &grouping.Part{Unit: &grouping.Unit{Name: name, Family: name}, Weight: weight}
}

// drawWeight gives weights that are spread as those of installed packages are: most are small, and a few are huge.
func drawWeight(r *rand.Rand) int64 { return int64(200_000 * math.Exp(2*r.NormFloat64())) }

func drawPackages(r *rand.Rand, count int) grouping.Group {
	var all grouping.Group
	for i := range count {
		all = append(all, newPackage(fmt.Sprint("p", i), drawWeight(r)))
	}
	return all
}

func has(groups []grouping.Group, g grouping.Group) bool {
	return slices.ContainsFunc(groups, func(other grouping.Group) bool { return len(other) == len(g) && holdsAll(other, g) })
}

func holdsAll(g, parts grouping.Group) bool {
	return !slices.ContainsFunc(parts, func(p *grouping.Part) bool { return !slices.Contains(g, p) })
}

// refetched gives the share of the image that users had, and must fetch again.
func refetched(before, after []grouping.Group) float64 {
	had := slices.Concat(before...)

	var weight int64
	for _, g := range after {
		if !has(before, g) {
			weight += slices.DeleteFunc(slices.Clone(g), func(p *grouping.Part) bool { return !slices.Contains(had, p) }).Weight()
		}
	}
	return float64(weight) / float64(slices.Concat(after...).Weight())
}

func TestEveryPartIsPlacedOnceWithinTheLimit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	all := drawPackages(r, 30)
	all = append(all, &grouping.Part{Unit: &grouping.Unit{Name: "step"}, Weight: 1})
	large := &grouping.Unit{Name: "large", Family: "large"}
	for i := range 8 {
		all = append(all, &grouping.Part{Unit: large, Name: fmt.Sprint(i), Weight: 50 << 20})
	}

	released := grouping.First(all, 20)
	for _, most := range []int{1, 2, 3, 12, 19, 20, 64} {
		for _, groups := range [][]grouping.Group{grouping.First(all, most), grouping.Next(all, released, most), grouping.Next(all, released[3:], most)} {
			assert.LessOrEqual(t, len(groups), most)
			assert.Len(t, slices.Concat(groups...), len(all))
			assert.True(t, holdsAll(slices.Concat(groups...), all))
		}
	}
	assert.Empty(t, grouping.First(nil, 1))
}

func TestOneNewPackageDoesNotShiftTheOthers(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	all := drawPackages(r, 150)
	before := grouping.First(all, room)

	for i := range 10 {
		grown := append(slices.Clone(all), newPackage(fmt.Sprint("new", i), drawWeight(r)))
		r.Shuffle(len(grown), func(a, b int) { grown[a], grown[b] = grown[b], grown[a] })

		// The package's own group may be divided, and two others joined to make room.
		after := grouping.First(grown, room)
		gone := slices.DeleteFunc(slices.Clone(before), func(g grouping.Group) bool { return has(after, g) })
		assert.LessOrEqual(t, len(gone), 3)
	}
}

func TestManyReleasesDoNotDrift(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	all := drawPackages(r, 150)
	groups := grouping.First(all, room)

	for release := range 60 {
		for _, p := range all {
			p.Released = true
		}
		for change := range 1 + r.IntN(5) {
			switch i := r.IntN(len(all)); r.IntN(3) {
			case 0:
				all = append(all, newPackage(fmt.Sprint("new", release, change), drawWeight(r)))
			case 1:
				all = slices.Delete(all, i, i+1)
			default:
				all[i] = newPackage(all[i].Unit.Name, all[i].Weight*21/20)
			}
		}

		unchanged := slices.DeleteFunc(slices.Clone(groups), func(g grouping.Group) bool { return !holdsAll(all, g) })
		next := grouping.Next(all, unchanged, room)
		require.Less(t, refetched(groups, next), 0.05, "release %d", release)
		groups = next
	}
}

func TestWhatChangesMostComesLast(t *testing.T) {
	library, agent := newPackage("library", 1<<20), newPackage("agent", 2<<20)
	agent.Unit.Requested = true
	source := &grouping.Part{Unit: &grouping.Unit{Name: "source", Step: 1}, Weight: 3 << 20}

	assert.Equal(t, []grouping.Group{{library}, {agent}, {source}}, grouping.First(grouping.Group{source, agent, library}, room))
}
