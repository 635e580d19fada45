package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// divisions must match the grid lines in charts.css.
const divisions = 4

type timeline struct {
	Start float64 // seconds into the run
	Ticks []string
	Bars  []stepBar

	Cached int
	// HasSlowed is set if a step's time has a mark that needs explaining.
	HasSlowed bool
}

type stepBar struct {
	report.Step
	X, Width string
}

// newTimeline has the steps that started, and is nil if there are none. They are in the order of their lines: a cached
// step's start is only when the engine happened to mention it.
func newTimeline(steps []report.Step) *timeline {
	started := slices.DeleteFunc(slices.Clone(steps), func(s report.Step) bool { return s.Start == nil })
	if len(started) == 0 {
		return nil
	}
	slices.SortStableFunc(started, func(a, b report.Step) int { return cmp.Compare(a.Line, b.Line) })

	t := &timeline{Start: *started[0].Start, Cached: countCached(started), HasSlowed: slices.ContainsFunc(started, phrase.WasSlowed)}
	for _, s := range started {
		t.Start = min(t.Start, *s.Start)
	}
	span := 0.0
	for _, s := range started {
		span = max(span, *s.Start-t.Start+duration(s))
	}

	tick := roundUp(span / divisions)
	for i := range divisions + 1 {
		t.Ticks = append(t.Ticks, fmt.Sprintf("%.5g s", tick*float64(i)))
	}

	length := tick * divisions
	for _, s := range started {
		// A step that took no time still gets a sliver, to show when it was.
		width := max(duration(s), tick/80)
		t.Bars = append(t.Bars, stepBar{Step: s, X: position(*s.Start-t.Start, length), Width: position(width, length)})
	}
	return t
}

func countCached(steps []report.Step) int {
	cached := 0
	for _, s := range steps {
		if s.Status == report.Cached {
			cached++
		}
	}
	return cached
}

func duration(s report.Step) float64 {
	if s.Seconds == nil {
		return 0
	}
	return *s.Seconds
}

// roundUp gives the next number of seconds that reads well on an axis.
func roundUp(seconds float64) float64 {
	seconds = max(seconds, 0.01)
	scale := math.Pow(10, math.Floor(math.Log10(seconds)))

	for _, step := range []float64{1, 1.5, 2, 2.5, 3, 4, 5, 6, 8} {
		if step*scale >= seconds {
			return step * scale
		}
	}
	return 10 * scale
}
