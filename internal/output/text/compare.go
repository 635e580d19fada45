package text

import (
	"fmt"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// shownPackages is how many changed packages a comparison lists. A new base can change hundreds.
const shownPackages = 20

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
	p.footnotes()
	for _, g := range c.Gates {
		verdict := "FAIL"
		if g.Passed {
			verdict = "pass"
		}
		p.line("%s  %s %s, %s: %s", verdict, g.Name, g.Limit, g.Image, g.Message)
	}
	if c.Error != nil {
		p.problem("", "error", *c.Error)
	}
	p.line("%s", phrase.Comparison(c))
}

func (p *printer) comparedImage(img report.ImageComparison) {
	p.line("%s  %s", img.Name, img.Platform)
	p.totals(img)
	p.brokenChecks(img.ContractB)
	p.update(img.Update)
	p.folders("  ", img.Folders)

	shown := len(img.Packages)
	if shown > shownPackages && !p.verbose {
		shown = shownPackages
		p.folded = true
	}
	p.changes("  package ", img.Packages[:shown])
	if more := len(img.Packages) - shown; more > 0 {
		p.line("  package … and %d more", more)
	}

	alike := 0
	for _, s := range img.Steps {
		if phrase.IsAlike(s) && !p.verbose {
			alike++
			continue
		}
		p.comparedStep(s)
	}
	if alike > 0 {
		p.line("  %s with the same bytes, and cached or within the noise", units.Count(alike, "step"))
		p.folded = true
	}
}

func (p *printer) totals(img report.ImageComparison) {
	rows := [][]string{{"", "A", "B", "change"}}
	for _, s := range img.Sizes {
		change := fmt.Sprintf("%s (%s)", phrase.Growth(s.B-s.A), phrase.Percent(s.Percent))
		rows = append(rows, []string{s.Name, units.Bytes(s.A), units.Bytes(s.B), change})
	}

	rows = append(rows, measureRow("total time", img.Total))
	for _, phase := range img.Phases {
		rows = append(rows, measureRow("  "+phase.Name, phase))
	}

	rows = append(rows, []string{"contract", phrase.Contract(img.ContractA), phrase.Contract(img.ContractB)})
	p.table("  ", "lrrl", rows)
}

func (p *printer) comparedStep(s report.StepComparison) {
	lines, instruction := phrase.Step(s)
	p.line("  line %s  %s", lines, p.cuts.Of(instruction))

	rows := [][]string{measureRow("time", s.Time)}
	if s.CPU != nil {
		rows = append(rows, measureRow("CPU", *s.CPU))
	}
	if s.PeakMemory != nil {
		rows = append(rows, measureRow("peak memory", *s.PeakMemory))
	}
	if a, b := phrase.StepBytes(s.A), phrase.StepBytes(s.B); a != b {
		rows = append(rows, []string{"added", units.Bytes(a), units.Bytes(b), phrase.Growth(b - a)})
	}
	p.table("      ", "lrrl", rows)
}

func measureRow(name string, m report.Measure) []string {
	return []string{name, phrase.Summary(m.A, m.Unit), phrase.Summary(m.B, m.Unit), phrase.Change(m)}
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
		} else {
			differing++
			p.unreproducible(img)
		}
	}

	images := units.Count(len(r.Images), "image")
	if r.Passed {
		p.line("PASS %s: %s came out the same twice, with SOURCE_DATE_EPOCH=%d", r.Project, images, r.Epoch)
	} else {
		p.line("FAIL %s: %d of %s differed between two builds, with SOURCE_DATE_EPOCH=%d", r.Project, differing, images, r.Epoch)
	}
}

func (p *printer) unreproducible(img report.ReproImage) {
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
	p.changes("      config ", img.Config)
}
