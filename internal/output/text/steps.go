package text

import (
	"fmt"
	"strconv"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// A run is crowded if more steps than this ran. A step is then folded if it is below both of the other limits.
const (
	crowd        = 100
	quickSeconds = 1
	quickBytes   = 1_000_000
)

func isCrowded(r *report.Run) bool {
	ran := 0
	for _, img := range r.Images {
		for _, s := range img.Steps {
			if s.Status == report.Ran {
				ran++
			}
		}
	}
	return ran > crowd
}

func isQuick(s report.Step) bool {
	isSmall := s.Bytes == nil || *s.Bytes < quickBytes
	return s.Status == report.Ran && s.Seconds != nil && *s.Seconds < quickSeconds && isSmall && phrase.IsRoutine(s.Why)
}

// steps prints a row for each step that did work, and one for each stretch of steps that did little or none.
func (p *printer) steps(steps []report.Step) {
	rows := [][]string{{"line", "status", "time", "added", steps[0].File}}
	idle := func(s report.Step) string {
		if s.Status == report.Cached || s.Status == report.Stopped && s.Start == nil || p.crowded && isQuick(s) {
			return string(s.Status)
		}
		return ""
	}

	for _, stretch := range stretches(steps, idle, p.verbose) {
		s := stretch[0]
		if len(stretch) > 1 {
			rows = append(rows, foldedRow(stretch))
			p.folded = true
			continue
		}

		rows = append(rows, []string{strconv.Itoa(s.Line), string(s.Status), p.stepTime(s), phrase.Bytes(s.Bytes), p.cuts.Of(s.Instruction)})
		if p.showsWhy(s.Why) {
			rows = append(rows, []string{"", "", "", "", "↳ " + s.Why.Text})
		}
	}
	p.table("  ", "rlrrl", rows)
}

func (p *printer) plannedSteps(img report.PlannedImage) {
	rows := [][]string{{"line", "stage", "ships", "would", img.Dockerfile}}
	would := map[report.Prediction]string{report.WillRun: "run", report.MayRun: "maybe run", report.WillNotRun: "be cached"}
	idle := func(s report.PlannedStep) string {
		if s.Prediction == report.WillNotRun {
			return fmt.Sprint(s.Stage, s.Ships)
		}
		return ""
	}

	for _, stretch := range stretches(img.Steps, idle, p.verbose) {
		s := stretch[0]
		ships := "no"
		if s.Ships {
			ships = "yes"
		}

		if len(stretch) > 1 {
			lines := lineRange(s.Line, stretch[len(stretch)-1].Line)
			rows = append(rows, []string{lines, s.Stage, ships, would[s.Prediction], units.Count(len(stretch), "step")})
			p.folded = true
			continue
		}

		rows = append(rows, []string{strconv.Itoa(s.Line), s.Stage, ships, would[s.Prediction], p.cuts.Of(s.Instruction)})
		if p.showsWhy(s.Why) {
			rows = append(rows, []string{"", "", "", "", "↳ " + s.Why.Text})
		}
	}
	p.table("  ", "rllll", rows)
}

func (p *printer) showsWhy(why *report.Why) bool {
	return why != nil && (p.verbose || !phrase.IsRoutine(why))
}

// stretches groups the neighbours that have the same key. A step whose key is empty stands alone, as all do if unfolded.
func stretches[S any](steps []S, key func(S) string, unfolded bool) [][]S {
	var all [][]S
	for i, s := range steps {
		if !unfolded && i > 0 && key(s) != "" && key(s) == key(steps[i-1]) {
			all[len(all)-1] = append(all[len(all)-1], s)
		} else {
			all = append(all, []S{s})
		}
	}
	return all
}

func lineRange(first, last int) string { return fmt.Sprintf("%d-%d", first, last) }

func foldedRow(steps []report.Step) []string {
	var seconds float64
	var bytes int64
	added := "-" // unless one of them ships
	for _, s := range steps {
		if s.Seconds != nil {
			seconds += *s.Seconds
		}
		if s.Bytes != nil {
			bytes += *s.Bytes
			added = units.Bytes(bytes)
		}
	}

	first := steps[0]
	lines := lineRange(first.Line, steps[len(steps)-1].Line)
	if first.Status == report.Ran {
		return []string{lines, string(first.Status), units.Seconds(seconds), added, units.Count(len(steps), "quick step")}
	}
	return []string{lines, string(first.Status), "-", added, units.Count(len(steps), "step")}
}
