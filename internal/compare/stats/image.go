package stats

import "github.com/layerproof/layerproof/report"

// Image compares one image. The first build of each side gives its sizes and verdicts, and the timed builds its times.
func Image(a, b report.Image, timedA, timedB []report.Image) report.ImageComparison {
	timed := timedBuilds{a: timedA, b: timedB}
	c := report.ImageComparison{
		Name:     b.Name,
		Platform: b.Platform,
		Sizes:    sizeChanges(a.Size, b.Size),
		Total:    timed.phase("total", func(p report.Phases) float64 { return *p.Build + *p.Export + *p.Seal }),
		Phases: []report.Measure{
			timed.phase("build", func(p report.Phases) float64 { return *p.Build }),
			timed.phase("export", func(p report.Phases) float64 { return *p.Export }),
			timed.phase("seal", func(p report.Phases) float64 { return *p.Seal }),
		},
		Steps:     []report.StepComparison{},
		ContractA: contractResult(a),
		ContractB: contractResult(b),
	}

	for _, pair := range MatchSteps(a.Steps, b.Steps) {
		step := timed.step(pair[0], pair[1])
		step.A = stepRef(a, pair[0])
		step.B = stepRef(b, pair[1])
		c.Steps = append(c.Steps, step)
	}
	return c
}

// Added describes an image that only B has.
func Added(b report.Image) report.AddedImage {
	return report.AddedImage{Name: b.Name, Platform: b.Platform, Contract: contractResult(b)}
}

// sizeChanges has the download first, where the size gate looks for it.
func sizeChanges(a, b *report.Sizes) []report.SizeChange {
	return []report.SizeChange{
		sizeChange("download", a.Download, b.Download),
		sizeChange("stored", a.Stored, b.Stored),
		sizeChange("visible", a.Visible, b.Visible),
		sizeChange("hidden", a.Hidden, b.Hidden),
	}
}

func sizeChange(name string, a, b int64) report.SizeChange {
	return report.SizeChange{Name: name, A: a, B: b, Percent: percent(float64(a), float64(b))}
}

func contractResult(img report.Image) *report.ContractResult {
	if img.Contract == "" {
		return nil
	}
	return &report.ContractResult{Status: img.Status, Checks: img.Checks, Skipped: img.Skipped}
}

func stepRef(img report.Image, step int) *report.StepRef {
	if step == noStep {
		return nil
	}

	s := img.Steps[step]
	return &report.StepRef{File: s.File, Line: s.Line, Instruction: s.Instruction, Bytes: s.Bytes}
}

// timedBuilds are the builds of one image on each side. Each gives one sample of every figure.
type timedBuilds struct{ a, b []report.Image }

func (t timedBuilds) phase(name string, seconds func(report.Phases) float64) report.Measure {
	return Measure(name, "seconds", phaseSamples(t.a, seconds), phaseSamples(t.b, seconds))
}

// step measures the step that has these indexes on the two sides.
func (t timedBuilds) step(inA, inB int) report.StepComparison {
	measure := func(name, unit string, figure func(report.Step) *float64) report.Measure {
		m := Measure(name, unit, stepSamples(t.a, inA, figure), stepSamples(t.b, inB, figure))
		if inA == noStep || inB == noStep {
			m.Verdict = report.OneSide
		}
		return m
	}

	step := report.StepComparison{Time: measure("time", "seconds", wallTime)}

	// Only a RUN has these.
	if cpu := measure("cpu", "seconds", cpuTime); cpu.A != nil || cpu.B != nil {
		step.CPU = &cpu
		step.PeakMemory = new(measure("peak memory", "bytes", peakMemory))
	}
	return step
}

func phaseSamples(builds []report.Image, seconds func(report.Phases) float64) []float64 {
	var values []float64
	for _, build := range builds {
		values = append(values, seconds(build.Phases))
	}
	return values
}

// stepSamples leaves out the builds in which the figure was not measured.
func stepSamples(builds []report.Image, step int, figure func(report.Step) *float64) []float64 {
	var values []float64
	for _, build := range builds {
		if step == noStep || step >= len(build.Steps) {
			continue
		}
		if value := figure(build.Steps[step]); value != nil {
			values = append(values, *value)
		}
	}
	return values
}

func wallTime(s report.Step) *float64 { return s.Seconds }

func cpuTime(s report.Step) *float64 { return s.CPU }

func peakMemory(s report.Step) *float64 {
	if s.PeakMemory == nil {
		return nil
	}
	return new(float64(*s.PeakMemory))
}
