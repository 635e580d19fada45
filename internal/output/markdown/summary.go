package markdown

import (
	"cmp"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/summary"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *page) causes(causes summary.Causes) *block {
	var items []string
	for _, c := range causes.Listed {
		item := c.Sentence(p.instruction(c.Instruction), code)
		for _, advice := range c.Advice {
			item += "\n  - " + code(advice)
		}
		items = append(items, item)
	}
	if causes.More > 0 {
		items = append(items, "and "+units.Count(causes.More, "smaller cause"))
	}

	b := list("cause", items)
	b.open = "**Why steps ran**\n\n"
	return b
}

func updates(all []summary.Update) *block {
	t := table("update", "lrrrrl", "Update of", "Download", "Unchanged content", "On Docker's classic store", "Whole image", "Since")
	for _, u := range all {
		t.addRow(code(u.Image), "**"+units.Bytes(u.Bytes)+"**", phrase.Bytes(u.Unchanged), units.Bytes(u.ChainBytes), units.Bytes(u.Download), code(u.Since))
	}
	return t
}

func (p *page) slowest(s summary.Summary) *block {
	t := table("slow step", "llr", "Slowest steps", "Instruction", "Time")
	for _, step := range s.Slowest {
		t.addRow(code(step.Place.String()), p.instruction(step.Instruction), stepTime(step.Step))
	}
	if s.HasSlowedStep() {
		t.close += slowedNote
	}
	return t
}

func (p *page) largest(layers []summary.Layer) *block {
	t := table("large layer", "llr", "Largest layers", "Content", "Download")
	for _, l := range layers {
		t.addRow(code(l.Place.String()), p.instruction(cmp.Or(l.Holds, l.Instruction)), units.Bytes(l.Download))
	}
	return t
}

func (p *page) chain(chain summary.Chain) *block {
	t := table("link", "llr", "The chain that set the total time", "Work", "Time")
	for _, l := range chain.Links {
		work := code(l.Work())
		if l.Instruction != "" {
			work = p.instruction(l.Instruction)
		}
		t.addRow(code(l.Place.String()), work, units.Seconds(l.Seconds))
	}
	if chain.Shorter > 0 {
		t.addRow("", units.Count(chain.Shorter, "shorter link"), units.Seconds(chain.ShorterSeconds))
	}
	return t
}

// updateNotes gives the figures of an update, which may be nil.
func updateNotes(u *report.Update) []string {
	if u == nil {
		return nil
	}

	quoted := *u
	quoted.Since = code(u.Since)
	notes := []string{"update: " + phrase.Update(quoted)}
	if u.Note != "" {
		notes = append(notes, code(u.Note))
	}
	return notes
}

// updateParts lists the lines and the packages that cost the bytes of an update, which may be nil.
func (p *page) updateParts(u *report.Update) []*block {
	if u == nil {
		return nil
	}

	lines := table("update line", "llrr", "Line", "Instruction", "Download", "Unchanged")
	for _, l := range u.Lines {
		lines.addRow(code(phrase.Place(l.Origin)), p.instruction(l.Instruction), units.Bytes(l.Bytes), phrase.Bytes(l.Unchanged))
	}

	packages := table("update package", "lrr", "Package", "Download", "Unchanged")
	for _, pkg := range u.Packages {
		packages.addRow(code(phrase.Package(pkg)), units.Bytes(pkg.Bytes), phrase.Bytes(pkg.Unchanged))
	}
	if u.MorePackages > 0 {
		packages.addRow("and "+units.Count(u.MorePackages, "smaller package"), "", "")
	}

	return []*block{
		p.fold(lines, units.Count(len(u.Lines), "line")+" in the update"),
		p.fold(packages, units.Count(len(u.Packages)+u.MorePackages, "package")+" in the update"),
	}
}
