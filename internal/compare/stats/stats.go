// Package stats is the arithmetic of a comparison: the order of its runs, its statistics and its gates.
package stats

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/layerproof/layerproof/report"
)

// The statistical settings. Six samples are the fewest that bound a median with this confidence.
const (
	Confidence  = 0.95
	Alpha       = 0.05
	DefaultRuns = 6
)

// Order gives the side of each run, 0 or 1. ABBA cancels a steady drift of the machine, which ABAB would charge to B.
func Order(runs int) []int {
	order := make([]int, 2*runs)
	for i := range order {
		order[i] = (i + 1) / 2 % 2
	}
	return order
}

// canBeSignificant reports whether any outcome of n and m samples could be significant. The clearest outcome has one side
// wholly below the other, and that is 2 of the (n+m choose n) ways to arrange the samples.
func canBeSignificant(n, m int) bool {
	arrangements := 1.0
	for i := range n {
		arrangements *= float64(m+i+1) / float64(i+1)
	}
	return 2/arrangements < Alpha
}

// Measure compares two sets of samples, and assumes nothing about their distribution.
func Measure(name, unit string, a, b []float64) report.Measure {
	m := report.Measure{Name: name, Unit: unit, A: summarise(a), B: summarise(b), Verdict: report.TooFew}
	if m.A == nil || m.B == nil {
		return m
	}

	m.Percent = percent(m.A.Median, m.B.Median)
	if !canBeSignificant(len(a), len(b)) {
		return m
	}

	// Assuming nothing about the distributions makes this the Mann-Whitney U test.
	p := benchmath.AssumeNothing.Compare(newSample(a), newSample(b)).P
	m.P = &p

	significant := p < Alpha
	switch {
	case significant && m.B.Median > m.A.Median:
		m.Verdict = report.More
	case significant && m.B.Median < m.A.Median:
		m.Verdict = report.Less
	default:
		m.Verdict = report.Noise
	}
	return m
}

// newSample copies the values, since benchmath sorts them and a report keeps the order in which they were taken.
func newSample(values []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(values), &benchmath.Thresholds{CompareAlpha: Alpha})
}

// summarise gives the median and, if there are enough values, its interval. It is nil for no values.
func summarise(values []float64) *report.Summary {
	if len(values) == 0 {
		return nil
	}

	s := benchmath.AssumeNothing.Summary(newSample(values), Confidence)
	summary := &report.Summary{Median: s.Center, Samples: values}
	if !math.IsInf(s.Lo, 0) && !math.IsInf(s.Hi, 0) {
		summary.Low, summary.High = &s.Lo, &s.Hi
	}
	return summary
}

// percent gives the change from a to b. It is nil for growth from zero.
func percent(a, b float64) *float64 {
	if a == b {
		return new(0.0)
	}
	if a == 0 {
		return nil
	}
	return new((b - a) / a * 100)
}
