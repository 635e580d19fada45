package abtest

import (
	"slices"
	"strings"

	"github.com/layerproof/layerproof/report"
)

// Image compares one image. The first build of each side gives its sizes and verdicts, and the others its times.
func Image(a, b report.Image, timedA, timedB []report.Image) report.ImageComparison {
	c := report.ImageComparison{Name: b.Name, Platform: b.Platform, Steps: []report.StepComparison{}, ContractA: contract(a), ContractB: contract(b)}
	size := func(name string, a, b int64) report.SizeChange {
		return report.SizeChange{Name: name, A: a, B: b, Percent: percent(float64(a), float64(b))}
	}
	c.Sizes = []report.SizeChange{
		size("download", a.Size.Download, b.Size.Download), size("stored", a.Size.Stored, b.Size.Stored),
		size("visible", a.Size.Visible, b.Size.Visible), size("hidden", a.Size.Hidden, b.Size.Hidden),
	}
	phase := func(name string, of func(report.Phases) float64) report.Measure {
		pick := func(img report.Image) *float64 { return new(of(img.Phases)) }
		return Measure(name, "seconds", collect(timedA, pick), collect(timedB, pick))
	}
	c.Total = phase("total", func(p report.Phases) float64 { return *p.Build + *p.Export + *p.Seal })
	c.Phases = []report.Measure{
		phase("build", func(p report.Phases) float64 { return *p.Build }),
		phase("export", func(p report.Phases) float64 { return *p.Export }),
		phase("seal", func(p report.Phases) float64 { return *p.Seal }),
	}
	for _, pair := range MatchSteps(a.Steps, b.Steps) {
		measure := func(name, unit string, of func(report.Step) *float64) report.Measure {
			m := Measure(name, unit, stepSamples(timedA, pair[0], of), stepSamples(timedB, pair[1], of))
			if slices.Contains(pair[:], -1) {
				m.Verdict = report.OneSide
			}
			return m
		}
		s := report.StepComparison{A: stepRef(a, pair[0]), B: stepRef(b, pair[1])}
		s.Time = measure("time", "seconds", func(s report.Step) *float64 { return s.Seconds })
		if cpu := measure("cpu", "seconds", func(s report.Step) *float64 { return s.CPU }); cpu.A != nil || cpu.B != nil {
			s.CPU, s.PeakMemory = &cpu, new(measure("peak memory", "bytes", peakMemory))
		}
		c.Steps = append(c.Steps, s)
	}
	return c
}

func peakMemory(s report.Step) *float64 {
	if s.PeakMemory == nil {
		return nil
	}
	return new(float64(*s.PeakMemory))
}

func contract(img report.Image) *report.ContractResult {
	if img.Contract == "" {
		return nil
	}
	return &report.ContractResult{Status: img.Status, Checks: img.Checks}
}

func collect(runs []report.Image, of func(report.Image) *float64) []float64 {
	var values []float64
	for _, run := range runs {
		if value := of(run); value != nil {
			values = append(values, *value)
		}
	}
	return values
}

func stepSamples(runs []report.Image, step int, of func(report.Step) *float64) []float64 {
	if step < 0 {
		return nil
	}
	return collect(runs, func(img report.Image) *float64 { return of(img.Steps[step]) })
}

func stepRef(img report.Image, step int) *report.StepRef {
	if step < 0 {
		return nil
	}
	s := img.Steps[step]
	return &report.StepRef{File: s.File, Line: s.Line, Instruction: s.Instruction, Bytes: s.Bytes}
}

// MatchSteps pairs the steps of two sides by their text, wherever their lines have moved, and then an edited step with
// the one most like it. It gives indexes in B's order, with -1 for a side that lacks the step.
func MatchSteps(a, b []report.Step) [][2]int {
	partner, taken := slices.Repeat([]int{-1}, len(b)), make([]bool, len(a))
	match := func(least float64, score func(x, y report.Step) float64) {
		for j := range b {
			best, bestScore := -1, 0.0
			for i := 0; i < len(a) && partner[j] < 0; i++ {
				if taken[i] {
					continue
				}
				if s := score(a[i], b[j]); s >= least && s > bestScore {
					best, bestScore = i, s
				}
			}
			if best >= 0 {
				partner[j], taken[best] = best, true
			}
		}
	}
	match(1, func(x, y report.Step) float64 {
		if x.Instruction != y.Instruction {
			return 0
		}
		return map[bool]float64{true: 2, false: 1}[x.Stage == y.Stage]
	})
	match(0.5, likeness)
	var pairs [][2]int
	next := 0
	flush := func(upTo int) {
		for ; next < upTo; next++ {
			if !taken[next] {
				pairs = append(pairs, [2]int{next, -1})
			}
		}
	}
	for j, i := range partner {
		flush(i)
		pairs = append(pairs, [2]int{i, j})
	}
	flush(len(a))
	return pairs
}

// likeness is the share of the shorter instruction's words that the other has too. The keyword must be the same.
func likeness(x, y report.Step) float64 {
	p, q := strings.Fields(x.Instruction), strings.Fields(y.Instruction)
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
