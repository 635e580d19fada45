package html

import (
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// measure is a row with both sides' samples on one axis. The axis spans the samples and not zero, because the
// question is whether the sides overlap; its ends are labelled.
type measure struct {
	report.Measure
	Label, Change string
	From, To      string // the ends of the axis
	Lanes         []lane
	Summaries     []sideSummary
}

// sideSummary is the phrase that every format shares, in two parts so that the interval can go beneath the median.
type sideSummary struct{ Median, Interval string }

func newSummary(s *report.Summary, unit string) sideSummary {
	text := phrase.Summary(s, unit)
	median, _, _ := strings.Cut(text, " [")
	return sideSummary{Median: median, Interval: text[len(median):]}
}

// lane is one side's samples, median and interval, as positions.
type lane struct {
	Side              string // a or b, which is its class in the style sheet
	Median, Low, High string
	Samples           []sample
}

type sample struct{ X, Amount string }

func newMeasure(label string, m report.Measure) measure {
	row := measure{
		Measure:   m,
		Label:     label,
		Change:    "-",
		Summaries: []sideSummary{newSummary(m.A, m.Unit), newSummary(m.B, m.Unit)},
	}

	values := slices.Concat(plotted(m.A), plotted(m.B))
	if len(values) == 0 {
		return row
	}

	x := axis{from: slices.Min(values), to: slices.Max(values), unit: m.Unit}
	row.Change = phrase.Change(m)
	row.From = phrase.Amount(x.from, m.Unit)
	row.To = phrase.Amount(x.to, m.Unit)

	if m.A != nil {
		row.Lanes = append(row.Lanes, newLane("a", m.A, x))
	}
	if m.B != nil {
		row.Lanes = append(row.Lanes, newLane("b", m.B, x))
	}
	return row
}

type axis struct {
	from, to float64
	unit     string
}

func (a axis) at(value float64) string {
	if a.from == a.to {
		return "50%"
	}
	return position(value-a.from, a.to-a.from)
}

func newLane(side string, s *report.Summary, x axis) lane {
	l := lane{Side: side, Median: x.at(s.Median)}
	if s.Low != nil && s.High != nil {
		l.Low, l.High = x.at(*s.Low), x.at(*s.High)
	}

	for _, value := range s.Samples {
		l.Samples = append(l.Samples, sample{X: x.at(value), Amount: phrase.Amount(value, x.unit)})
	}
	return l
}

func plotted(s *report.Summary) []float64 {
	if s == nil {
		return nil
	}
	return append([]float64{s.Median}, s.Samples...)
}

type comparedStep struct{ Lines, Instruction string }

func newComparedStep(s report.StepComparison) comparedStep {
	lines, instruction := phrase.Step(s)
	return comparedStep{Lines: lines, Instruction: instruction}
}

type sizeBar struct {
	report.SizeChange
	WidthA, WidthB string
}

func sizeBars(sizes []report.SizeChange) []sizeBar {
	var largest int64
	for _, s := range sizes {
		largest = max(largest, s.A, s.B)
	}

	bars := make([]sizeBar, len(sizes))
	for i, s := range sizes {
		bars[i] = sizeBar{SizeChange: s, WidthA: position(s.A, largest), WidthB: position(s.B, largest)}
	}
	return bars
}

// brokenChecks has B's before A's, since B is the change under review.
func brokenChecks(images []report.ImageComparison, added []report.AddedImage) []failure {
	var all []failure
	for i, img := range images {
		name := img.Name + " " + img.Platform
		if img.ContractB != nil {
			all = append(all, failures(name+" in B", imageAnchor(i), img.ContractB.Checks)...)
		}
		if img.ContractA != nil {
			all = append(all, failures(name+" in A", imageAnchor(i), img.ContractA.Checks)...)
		}
	}

	for _, img := range added {
		if img.Contract != nil {
			all = append(all, failures(img.Name+" "+img.Platform+" in B", "conditions", img.Contract.Checks)...)
		}
	}
	return all
}

func firedGates(gates []report.Gate) []report.Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g report.Gate) bool { return g.Passed })
}
