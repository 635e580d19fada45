package text

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/summary"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// opening prints what matters most in a run. Each part ends in an empty line.
func (p *printer) opening(r *report.Run) {
	for _, img := range r.Images {
		p.failures(img)
	}

	s := summary.Of(r, p.verbose)
	p.causes("Why steps ran", s.Causes)
	p.updates(s.Updates)
	p.slowest(s.Slowest)
	p.largest(s.Largest)
	p.chain(s.Chain)
}

func (p *printer) failures(img report.Image) {
	broken := slices.DeleteFunc(slices.Clone(img.Checks), passed)
	if img.Error == nil && len(broken) == 0 {
		return
	}

	p.line("Failures in %s  %s", img.Name, img.Platform)
	if img.Error != nil {
		p.problem("  ", "error", *img.Error)
		if img.Log != "" {
			p.line("  the whole log is %s in the output folder", img.Log)
		}
	}
	for _, c := range broken {
		p.check(c)
	}
	p.line("")
}

func (p *printer) causes(title string, causes summary.Causes) {
	if len(causes.Listed) == 0 {
		return
	}

	p.line("%s", title)
	for _, c := range causes.Listed {
		p.line("  %s", c.Plain(p.cuts.Of(c.Instruction)))
		for _, advice := range c.Advice {
			p.line("    %s", advice)
		}
	}
	if causes.More > 0 {
		p.line("  and %s", units.Count(causes.More, "smaller cause"))
		p.folded = true
	}
	p.line("")
}

func (p *printer) updates(updates []summary.Update) {
	var rows [][]string
	for _, u := range updates {
		rows = append(rows, []string{units.Bytes(u.Bytes), "of", units.Bytes(u.Download), u.Image, "since " + u.Since})
	}
	p.list("Updates", "rlrll", rows)
}

func (p *printer) slowest(steps []summary.Step) {
	var rows [][]string
	for _, step := range steps {
		rows = append(rows, []string{p.stepTime(step.Step), step.Place.String(), p.cuts.Of(step.Instruction)})
	}
	p.list("Slowest steps", "rll", rows)
}

func (p *printer) largest(layers []summary.Layer) {
	var rows [][]string
	for _, l := range layers {
		rows = append(rows, []string{units.Bytes(l.Download), l.Place.String(), p.content(l.Layer)})
	}
	p.list("Largest layers to download", "rll", rows)
}

func (p *printer) chain(chain summary.Chain) {
	var rows [][]string
	for _, l := range chain.Links {
		rows = append(rows, []string{units.Seconds(l.Seconds), l.Place.String(), cmp.Or(p.cuts.Of(l.Instruction), l.Work())})
	}
	if chain.Shorter > 0 {
		rows = append(rows, []string{units.Seconds(chain.ShorterSeconds), "", units.Count(chain.Shorter, "shorter link")})
		p.folded = true
	}
	p.list("The chain that set the total time", "rll", rows)
}

// list prints a table that has no headings under a title, unless it is empty.
func (p *printer) list(title, alignment string, rows [][]string) {
	if len(rows) == 0 {
		return
	}

	p.line("%s", title)
	p.table("  ", alignment, rows)
	p.line("")
}

// stepTime remembers a marked time, so that the report can explain the mark.
func (p *printer) stepTime(s report.Step) string {
	if phrase.WasSlowed(s) {
		p.marked = true
	}
	return phrase.StepTime(s)
}

// footnotes explains what the lines above have marked or left out.
func (p *printer) footnotes() {
	if p.marked {
		p.line("%s", phrase.SlowedNote)
	}
	if p.folded {
		p.line("--verbose shows what is folded here")
	}
}
