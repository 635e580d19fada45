package markdown

import (
	"fmt"
	"maps"
	"slices"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *page) comparison(c *report.Comparison) {
	// The verdict names the project and the sides, and those names must stand in code like all that a user wrote.
	quoted := *c
	quoted.Project = code(c.Project)
	quoted.A.Name = code(c.A.Name)
	quoted.B.Name = code(c.B.Name)
	p.verdict = phrase.Comparison(&quoted)

	if c.Error != nil {
		p.addFailures(problemBlock("**ERROR** The samples that were finished are kept.", *c.Error))
	}
	p.addFailures(firedGates(c.Gates)...)
	for _, img := range c.Images {
		name := imageName(img.Name, img.Platform)
		p.addFailures(brokenChecks(name+" in B", img.ContractB)...)
		p.addFailures(brokenChecks(name+" in A", img.ContractA)...)
	}
	for _, img := range c.Added {
		p.addFailures(brokenChecks(imageName(img.Name, img.Platform)+" in B", img.Contract)...)
	}

	p.add(list("note", conditions(c)))
	for _, img := range c.Images {
		p.add(imageHeading(img.Name, img.Platform), totals(img), list("note", updateNotes(img.Update)))
		p.add(p.updateParts(img.Update)...)
		p.add(p.comparedSteps(img.Steps), p.folders(img.Folders), p.packages(img.Packages))
	}
	p.add(heldGates(c.Gates), p.bases(c.Conditions.Bases))
}

func brokenChecks(subject string, contract *report.ContractResult) []*block {
	if contract == nil {
		return nil
	}
	return checkBlocks(subject, contract.Checks)
}

func firedGates(gates []report.Gate) []*block {
	var blocks []*block
	for _, g := range gates {
		if !g.Passed {
			title := fmt.Sprintf("**FAIL** %s: %s", code(g.Image), code(g.Name+" "+g.Limit))
			blocks = append(blocks, failure(title, phrase.Lines(g.Message)))
		}
	}
	return blocks
}

func heldGates(gates []report.Gate) *block {
	t := table("gate", "llll", "Gate that held", "Limit", "Image", "Result")
	for _, g := range gates {
		if g.Passed {
			t.addRow(code(g.Name), code(g.Limit), code(g.Image), code(g.Message))
		}
	}
	return t
}

func (p *page) bases(digests map[string]string) *block {
	t := table("base", "ll", "Base", "Digest")
	for _, ref := range slices.Sorted(maps.Keys(digests)) {
		t.addRow(code(ref), code(digests[ref]))
	}
	return p.fold(t, units.Count(len(digests), "base"))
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
	quoted.Engine = code(quoted.Engine)
	quoted.Mode = code(quoted.Mode)
	quoted.Order = code(quoted.Order)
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
		t.addRow(label(s.Name), units.Bytes(s.A), units.Bytes(s.B), change)
	}

	t.addRow(measureRow(img.Total, "total time")...)
	for _, phase := range img.Phases {
		t.addRow(measureRow(phase, "&emsp;"+label(phase.Name))...)
	}

	t.addRow("contract", phrase.Contract(img.ContractA), phrase.Contract(img.ContractB), "")
	return t
}

// label leaves a plain word, such as the name of a size or a phase, out of code.
func label(name string) string {
	if slices.ContainsFunc([]rune(name), func(r rune) bool { return r < 'a' || r > 'z' }) {
		return code(name)
	}
	return name
}

// measureRow gives the labels, and then cells for A, B and the change, which is bold only if the samples support it.
func measureRow(m report.Measure, labels ...string) []string {
	change := "-"
	if m.A != nil || m.B != nil {
		change = phrase.Change(m)
	}
	if m.Verdict == report.More || m.Verdict == report.Less {
		change = "**" + change + "**"
	}
	return append(labels, phrase.Summary(m.A, m.Unit), phrase.Summary(m.B, m.Unit), change)
}

func (p *page) comparedSteps(all []report.StepComparison) *block {
	t := table("step row", "rlrrl", "Line", "Instruction", "A", "B", "Change")
	for _, s := range all {
		lines, text := phrase.Step(s)
		t.addRow(measureRow(s.Time, lines, p.instruction(text))...)

		if s.CPU != nil {
			t.addRow(measureRow(*s.CPU, "", "&emsp;CPU")...)
		}
		if s.PeakMemory != nil {
			t.addRow(measureRow(*s.PeakMemory, "", "&emsp;peak memory")...)
		}
		if a, b := phrase.StepBytes(s.A), phrase.StepBytes(s.B); a != b {
			t.addRow("", "&emsp;added", units.Bytes(a), units.Bytes(b), "**"+phrase.Growth(b-a)+"**")
		}
	}
	return p.fold(t, units.Count(len(all), "step"))
}

func (p *page) folders(all []report.FolderChange) *block {
	t := table("folder", "lrrr", "Folder", "A", "B", "Change")
	for _, f := range all {
		t.addRow(code(f.Path), units.Bytes(f.A), units.Bytes(f.B), phrase.Growth(f.B-f.A))
	}
	return p.fold(t, units.Count(len(all), "folder")+" changed in size")
}

func (p *page) packages(all []report.Change) *block {
	t := table("package", "lll", "Package", "A", "B")
	for _, c := range all {
		t.addRow(code(c.Name), code(phrase.Value(c.A)), code(phrase.Value(c.B)))
	}
	return p.fold(t, units.Count(len(all), "package")+" changed")
}
