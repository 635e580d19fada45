package stats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/report"
)

// noStep is the index of a step on the side that lacks it.
const noStep = -1

// leastLikeness is how alike two instructions must be for one to count as an edit of the other.
const leastLikeness = 0.5

// MatchSteps pairs the steps of two sides by their text, wherever their lines have moved, and then an edited step with
// the one most like it. It gives indexes in B's order, with -1 for a side that lacks the step.
func MatchSteps(a, b []report.Step) [][2]int {
	m := matching{
		a:       a,
		b:       b,
		partner: slices.Repeat([]int{noStep}, len(b)),
		taken:   make([]bool, len(a)),
	}

	m.pairEqual(func(s report.Step) string { return s.Stage + "\n" + s.Instruction })
	m.pairEqual(func(s report.Step) string { return s.Instruction })
	m.pairAlike()
	return m.pairs()
}

// matching is the pairs found so far. Throughout, i is an index in a, and j one in b.
type matching struct {
	a, b    []report.Step
	partner []int  // for each step of b, the index of its partner in a
	taken   []bool // for each step of a, whether it has a partner
}

func (m *matching) pair(i, j int) {
	m.partner[j] = i
	m.taken[i] = true
}

// pairEqual pairs the free steps that have the same key, in order.
func (m *matching) pairEqual(keyOf func(report.Step) string) {
	free := map[string][]int{}
	for i, step := range m.a {
		if !m.taken[i] {
			key := keyOf(step)
			free[key] = append(free[key], i)
		}
	}

	for j, step := range m.b {
		key := keyOf(step)
		if m.partner[j] == noStep && len(free[key]) > 0 {
			m.pair(free[key][0], j)
			free[key] = free[key][1:]
		}
	}
}

// pairAlike takes the best pairs first, so that a new step cannot take the partner of an edited one after it.
func (m *matching) pairAlike() {
	candidates := m.candidates()
	slices.SortStableFunc(candidates, func(x, y candidate) int { return cmp.Compare(y.likeness, x.likeness) })

	for _, c := range candidates {
		if !m.taken[c.i] && m.partner[c.j] == noStep {
			m.pair(c.i, c.j)
		}
	}
}

// candidate is two free steps that are alike enough to be a pair.
type candidate struct {
	i, j     int
	likeness float64
}

func (m *matching) candidates() []candidate {
	var free []int
	wordsOfA := make([][]string, len(m.a))
	for i, step := range m.a {
		if !m.taken[i] {
			free = append(free, i)
			wordsOfA[i] = strings.Fields(step.Instruction)
		}
	}

	var candidates []candidate
	for j, step := range m.b {
		if m.partner[j] != noStep {
			continue
		}

		words := strings.Fields(step.Instruction)
		for _, i := range free {
			if score := likeness(wordsOfA[i], words); score >= leastLikeness {
				candidates = append(candidates, candidate{i: i, j: j, likeness: score})
			}
		}
	}
	return candidates
}

// pairs lists B's steps in order. A step that only A has comes before the first pair that follows it in A.
func (m *matching) pairs() [][2]int {
	var pairs [][2]int
	next := 0 // the first step of a that has not been looked at
	addRemovedBefore := func(end int) {
		for ; next < end; next++ {
			if !m.taken[next] {
				pairs = append(pairs, [2]int{next, noStep})
			}
		}
	}

	for j, i := range m.partner {
		addRemovedBefore(i)
		pairs = append(pairs, [2]int{i, j})
	}
	addRemovedBefore(len(m.a))
	return pairs
}

// likeness is the share of the shorter instruction's words that the other has too. The keyword must be the same.
func likeness(a, b []string) float64 {
	if len(a) < 2 || len(b) < 2 || !strings.EqualFold(a[0], b[0]) {
		return 0
	}

	shorter, longer := a[1:], b[1:]
	if len(longer) < len(shorter) {
		shorter, longer = longer, shorter
	}

	shared := 0
	for _, word := range shorter {
		if slices.Contains(longer, word) {
			shared++
		}
	}
	return float64(shared) / float64(len(shorter))
}
