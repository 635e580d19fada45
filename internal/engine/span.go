package engine

import (
	"slices"
	"time"
)

// Span is a stretch of time.
type Span struct{ Start, End time.Time }

// Overlap gives for how much of s at least one of the others lasted.
func (s Span) Overlap(others []Span) time.Duration {
	var total time.Duration
	counted := s.Start // all before this has been looked at

	for _, other := range slices.SortedFunc(slices.Values(others), func(a, b Span) int { return a.Start.Compare(b.Start) }) {
		start := slices.MaxFunc([]time.Time{other.Start, counted}, time.Time.Compare)
		end := slices.MinFunc([]time.Time{other.End, s.End}, time.Time.Compare)
		if end.After(start) {
			total += end.Sub(start)
			counted = end
		}
	}
	return total
}
