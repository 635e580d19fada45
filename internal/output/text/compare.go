package text

import (
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *printer) comparison(c *report.Comparison) {
	p.line("A: %s", phrase.Side(c.A))
	p.line("B: %s", phrase.Side(c.B))
	p.line("%s", phrase.Method(c.Conditions))
	for _, unmatched := range c.Conditions.Unmatched {
		p.line("warning: not matched: %s", unmatched)
	}
	for _, img := range c.Images {
		p.line("")
		p.comparedImage(img)
	}
	for _, img := range c.Added {
		p.line("")
		p.line("%s  %s  only in B, contract: %s", img.Name, img.Platform, phrase.Contract(img.Contract))
		p.brokenChecks(img.Contract)
	}
	p.line("")
	for _, g := range c.Gates {
		p.line("%s  %s %s, %s: %s", map[bool]string{true: "pass", false: "FAIL"}[g.Passed], g.Name, g.Limit, g.Image, g.Message)
	}
	if c.Error != nil {
		p.problem("", "error", *c.Error)
	}
	p.line("%s", phrase.Comparison(c))
}

func (p *printer) comparedImage(img report.ImageComparison) {
	p.line("%s  %s", img.Name, img.Platform)
	rows := [][]string{{"", "A", "B", "change"}}
	for _, s := range img.Sizes {
		rows = append(rows, []string{s.Name, units.Bytes(s.A), units.Bytes(s.B), phrase.Growth(s.B-s.A) + " (" + phrase.Percent(s.Percent) + ")"})
	}
	measure := func(name string, m report.Measure) []string {
		return []string{name, phrase.Summary(m.A, m.Unit), phrase.Summary(m.B, m.Unit), phrase.Change(m)}
	}
	rows = append(rows, measure("total time", img.Total))
	for _, phase := range img.Phases {
		rows = append(rows, measure("  "+phase.Name, phase))
	}
	p.table("  ", "lrrl", append(rows, []string{"contract", phrase.Contract(img.ContractA), phrase.Contract(img.ContractB)}))
	p.brokenChecks(img.ContractB)
	p.folders("  ", img.Folders)
	p.changes("  package ", img.Packages, 20)
	for _, s := range img.Steps {
		lines, instruction := phrase.Step(s)
		p.line("  line %s  %s", lines, phrase.Shorten(instruction, instructionWidth))
		rows = [][]string{measure("time", s.Time)}
		if s.CPU != nil {
			rows = append(rows, measure("CPU", *s.CPU), measure("peak memory", *s.PeakMemory))
		}
		if a, b := phrase.StepBytes(s.A), phrase.StepBytes(s.B); a != b {
			rows = append(rows, []string{"added", units.Bytes(a), units.Bytes(b), phrase.Growth(b - a)})
		}
		p.table("      ", "lrrl", rows)
	}
}

func (p *printer) brokenChecks(contract *report.ContractResult) {
	if contract == nil {
		return
	}
	for _, c := range contract.Checks {
		if c.Status != report.Pass {
			p.check(c)
		}
	}
}

func (p *printer) repro(r *report.Repro) {
	differing := 0
	for _, img := range r.Images {
		if img.Same {
			p.line("pass  %s  %s  %s", img.Name, img.Platform, img.A)
			continue
		}
		differing++
		p.line("FAIL  %s  %s  %.19s, then %.19s", img.Name, img.Platform, img.A, img.B)
		if img.Layer != nil {
			p.line("      first differs in %s", phrase.Origin(*img.Layer))
			if len(img.Paths) == 0 {
				p.line("      its entries are the same, in another order or form")
			}
		}
		p.paths("      ", img.Paths)
		if img.More > 0 {
			p.line("      and %d more", img.More)
		}
		p.changes("      config ", img.Config, 0)
	}
	if r.Passed {
		p.line("PASS %s: %s came out the same twice, with SOURCE_DATE_EPOCH=%d", r.Project, units.Count(len(r.Images), "image"), r.Epoch)
	} else {
		p.line("FAIL %s: %d of %s differed between two builds, with SOURCE_DATE_EPOCH=%d", r.Project, differing, units.Count(len(r.Images), "image"), r.Epoch)
	}
}
