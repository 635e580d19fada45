package text

import (
	"fmt"
	"strconv"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// steps prints a row for each step that did work, and one for each stretch of steps that did none.
func (p *printer) steps(steps []report.Step) {
	rows := [][]string{{"line", "status", "time", "added", steps[0].File}}
	idle := func(s report.Step) string {
		if s.Status == report.Cached || s.Status == report.Stopped && s.Start == nil {
			return string(s.Status)
		}
		return ""
	}

	for _, stretch := range stretches(steps, idle, p.verbose) {
		s := stretch[0]
		if len(stretch) > 1 {
			lines := lineRange(s.Line, stretch[len(stretch)-1].Line)
			rows = append(rows, []string{lines, string(s.Status), "-", phrase.Bytes(addedBy(stretch)), units.Count(len(stretch), "step")})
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

// addedBy is nil if none of the steps ships.
func addedBy(steps []report.Step) *int64 {
	var sum int64
	var total *int64
	for _, s := range steps {
		if s.Bytes != nil {
			sum += *s.Bytes
			total = &sum
		}
	}
	return total
}
