package stats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/report"
)

// MatchSteps pairs the steps of two sides by their text, wherever their lines have moved, and then an edited step with
// the one most like it. It gives indexes in B's order, with -1 for a side that lacks the step.
func MatchSteps(a, b []report.Step) [][2]int {
	m := matching{a: a, b: b, partner: slices.Repeat([]int{-1}, len(b)), taken: make([]bool, len(a))}
	m.pairEqual(func(s report.Step) string { return s.Stage + "\n" + s.Instruction })
	m.pairEqual(func(s report.Step) string { return s.Instruction })
	m.pairAlike()
	var pairs [][2]int
	next := 0
	flush := func(upTo int) {
		for ; next < upTo; next++ {
			if !m.taken[next] {
				pairs = append(pairs, [2]int{next, -1})
			}
		}
	}
	for j, i := range m.partner {
		flush(i)
		pairs = append(pairs, [2]int{i, j})
	}
	flush(len(a))
	return pairs
}

type matching struct {
	a, b    []report.Step
	partner []int  // of each of b
	taken   []bool // for each of a
}

func (m *matching) pairEqual(key func(report.Step) string) {
	free := map[string][]int{}
	for i, s := range m.a {
		if !m.taken[i] {
			free[key(s)] = append(free[key(s)], i)
		}
	}
	for j, s := range m.b {
		if same := free[key(s)]; m.partner[j] < 0 && len(same) > 0 {
			m.partner[j], m.taken[same[0]], free[key(s)] = same[0], true, same[1:]
		}
	}
}

// pairAlike takes the best pairs first, so that a new step cannot take the partner of an edited one after it.
func (m *matching) pairAlike() {
	type candidate struct {
		i, j  int
		score float64
	}
	var candidates []candidate
	var free []int
	words := make([][]string, len(m.a))
	for i, s := range m.a {
		if !m.taken[i] {
			free, words[i] = append(free, i), strings.Fields(s.Instruction)
		}
	}
	for j, s := range m.b {
		if m.partner[j] >= 0 {
			continue
		}
		own := strings.Fields(s.Instruction)
		for _, i := range free {
			if score := likeness(words[i], own); score >= 0.5 {
				candidates = append(candidates, candidate{i, j, score})
			}
		}
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int { return cmp.Compare(y.score, x.score) })
	for _, c := range candidates {
		if !m.taken[c.i] && m.partner[c.j] < 0 {
			m.partner[c.j], m.taken[c.i] = c.i, true
		}
	}
}

// likeness is the share of the shorter instruction's words that the other has too. The keyword must be the same.
func likeness(p, q []string) float64 {
	if len(p) < 2 || len(q) < 2 || !strings.EqualFold(p[0], q[0]) {
		return 0
	}
	if p, q = p[1:], q[1:]; len(q) < len(p) {
		p, q = q, p
	}
	shared := 0
	for _, word := range p {
		if slices.Contains(q, word) {
			shared++
		}
	}
	return float64(shared) / float64(len(p))
}
