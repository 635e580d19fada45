package markdown

import (
	"fmt"
	"maps"
	"slices"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func comparisonPage(c *report.Comparison) *page {
	quoted := *c
	quoted.Project, quoted.A.Name, quoted.B.Name = code(c.Project), code(c.A.Name), code(c.B.Name)
	p := &page{verdict: phrase.Comparison(&quoted)}
	if c.Error != nil {
		p.failures = append(p.failures, problemBlock("**ERROR** The samples that were finished are kept.", *c.Error))
	}
	held := table("gate", "llll", "Gate that held", "Limit", "Image", "Result")
	for _, g := range c.Gates {
		if g.Passed {
			held.row(code(g.Name), code(g.Limit), code(g.Image), code(g.Message))
		} else {
			p.failures = append(p.failures, failure(fmt.Sprintf("**FAIL** %s: %s", code(g.Image), code(g.Name+" "+g.Limit)), phrase.Lines(g.Message)))
		}
	}
	for _, img := range c.Images {
		name := imageName(img.Name, img.Platform)
		if img.ContractB != nil {
			p.failures = append(p.failures, checkBlocks(name+" in B", img.ContractB.Checks)...)
		}
		if img.ContractA != nil {
			p.failures = append(p.failures, checkBlocks(name+" in A", img.ContractA.Checks)...)
		}
	}
	for _, img := range c.Added {
		if img.Contract != nil {
			p.failures = append(p.failures, checkBlocks(imageName(img.Name, img.Platform)+" in B", img.Contract.Checks)...)
		}
	}
	p.add(list("note", conditions(c)))
	for _, img := range c.Images {
		p.add(paragraph("image section", "#### "+imageName(img.Name, img.Platform)), totals(img), comparedSteps(img.Steps), folders(img.Folders), packages(img.Packages))
	}
	bases := table("base", "ll", "Base", "Digest")
	for _, ref := range slices.Sorted(maps.Keys(c.Conditions.Bases)) {
		bases.row(code(ref), code(c.Conditions.Bases[ref]))
	}
	p.add(held, bases.folded(units.Count(len(bases.rows), "base")))
	return p
}

// conditions come before the figures, so that no cut leaves a figure without its caveats.
func conditions(c *report.Comparison) []string {
	notes := []string{"**A:** " + code(phrase.Side(c.A)), "**B:** " + code(phrase.Side(c.B))}
	for _, unmatched := range c.Conditions.Unmatched {
		notes = append(notes, "**warning:** not matched: "+code(unmatched))
	}
	for _, img := range c.Added {
		notes = append(notes, "**Only in B:** "+imageName(img.Name, img.Platform)+", contract: "+code(phrase.Contract(img.Contract)))
	}
	quoted := c.Conditions
	quoted.Engine, quoted.Mode, quoted.Order = code(quoted.Engine), code(quoted.Mode), code(quoted.Order)
	if quoted.Edit != "" {
		quoted.Edit = code(quoted.Edit)
	}
	return append(notes, "**Method:** "+phrase.Method(quoted))
}

func totals(img report.ImageComparison) *block {
	t := table("figure", "lrrl", "", "A", "B", "Change")
	for _, s := range img.Sizes {
		change := "same"
		if s.A != s.B {
			change = "**" + phrase.Growth(s.B-s.A) + " (" + phrase.Percent(s.Percent) + ")**"
		}
		t.row(label(s.Name), units.Bytes(s.A), units.Bytes(s.B), change)
	}
	t.row(append([]string{"total time"}, measure(img.Total)...)...)
	for _, phase := range img.Phases {
		t.row(append([]string{"&emsp;" + label(phase.Name)}, measure(phase)...)...)
	}
	t.row("contract", phrase.Contract(img.ContractA), phrase.Contract(img.ContractB), "")
	return t
}

// label leaves a plain word, such as the name of a size or a phase, out of code.
func label(name string) string {
	if slices.ContainsFunc([]rune(name), func(r rune) bool { return r < 'a' || r > 'z' }) {
		return code(name)
	}
	return name
}

// measure gives the cells for A, B and the change, which is bold only if the samples support it.
func measure(m report.Measure) []string {
	change := "-"
	if m.A != nil || m.B != nil {
		change = phrase.Change(m)
	}
	if m.Verdict == report.More || m.Verdict == report.Less {
		change = "**" + change + "**"
	}
	return []string{phrase.Summary(m.A, m.Unit), phrase.Summary(m.B, m.Unit), change}
}

func comparedSteps(all []report.StepComparison) *block {
	t := table("step row", "rlrrl", "Line", "Instruction", "A", "B", "Change")
	for _, s := range all {
		lines, text := phrase.Step(s)
		t.row(append([]string{lines, instruction(text)}, measure(s.Time)...)...)
		if s.CPU != nil {
			t.row(append([]string{"", "&emsp;CPU"}, measure(*s.CPU)...)...)
		}
		if s.PeakMemory != nil {
			t.row(append([]string{"", "&emsp;peak memory"}, measure(*s.PeakMemory)...)...)
		}
		if a, b := phrase.StepBytes(s.A), phrase.StepBytes(s.B); a != b {
			t.row("", "&emsp;added", units.Bytes(a), units.Bytes(b), "**"+phrase.Growth(b-a)+"**")
		}
	}
	return t.folded(units.Count(len(all), "step"))
}

func folders(all []report.FolderChange) *block {
	t := table("folder", "lrrr", "Folder", "A", "B", "Change")
	for _, f := range all {
		t.row(code(f.Path), units.Bytes(f.A), units.Bytes(f.B), phrase.Growth(f.B-f.A))
	}
	return t.folded(units.Count(len(all), "folder") + " changed in size")
}

func packages(all []report.Change) *block {
	t := table("package", "lll", "Package", "A", "B")
	for _, c := range all {
		t.row(code(c.Name), code(phrase.Value(c.A)), code(phrase.Value(c.B)))
	}
	return t.folded(units.Count(len(all), "package") + " changed")
}
