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

// enough reports whether any outcome of so many samples could be significant. The best is one side wholly below the other.
func enough(n, m int) bool {
	arrangements := 1.0
	for i := range n {
		arrangements *= float64(m+i+1) / float64(i+1)
	}
	return 2/arrangements < Alpha
}

// Measure compares two sets of samples, and assumes nothing about their distribution.
func Measure(name, unit string, a, b []float64) report.Measure {
	m := report.Measure{Name: name, Unit: unit, Verdict: report.TooFew}
	var x, y *benchmath.Sample
	m.A, x = summarise(a)
	if m.B, y = summarise(b); x == nil || y == nil {
		return m
	}
	if m.Percent = percent(m.A.Median, m.B.Median); !enough(len(a), len(b)) {
		return m
	}
	m.P, m.Verdict = new(benchmath.AssumeNothing.Compare(x, y).P), report.Noise
	if *m.P < Alpha && m.A.Median != m.B.Median {
		m.Verdict = map[bool]report.Verdict{true: report.More, false: report.Less}[m.B.Median > m.A.Median]
	}
	return m
}

func summarise(values []float64) (*report.Summary, *benchmath.Sample) {
	if len(values) == 0 {
		return nil, nil
	}
	sample := benchmath.NewSample(slices.Clone(values), &benchmath.Thresholds{CompareAlpha: Alpha})
	s := benchmath.AssumeNothing.Summary(sample, Confidence)
	summary := &report.Summary{Median: s.Center, Samples: values}
	if !math.IsInf(s.Lo, 0) && !math.IsInf(s.Hi, 0) {
		summary.Low, summary.High = &s.Lo, &s.Hi
	}
	return summary, sample
}

func percent(a, b float64) *float64 {
	switch a {
	case b:
		return new(0.0)
	case 0:
		return nil
	}
	return new((b - a) / a * 100)
}
