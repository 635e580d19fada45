package stats

import (
	"slices"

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

// Added describes an image that only B has.
func Added(b report.Image) report.AddedImage {
	return report.AddedImage{Name: b.Name, Platform: b.Platform, Contract: contract(b)}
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
	return &report.ContractResult{Status: img.Status, Checks: img.Checks, Skipped: img.Skipped}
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
	return collect(runs, func(img report.Image) *float64 {
		if step >= len(img.Steps) {
			return nil
		}
		return of(img.Steps[step])
	})
}

func stepRef(img report.Image, step int) *report.StepRef {
	if step < 0 {
		return nil
	}
	s := img.Steps[step]
	return &report.StepRef{File: s.File, Line: s.Line, Instruction: s.Instruction, Bytes: s.Bytes}
}
