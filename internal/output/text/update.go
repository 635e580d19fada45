package text

import (
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// shownParts is how many of an update's lines, and how many of its packages, are listed without --verbose.
const shownParts = 5

func (p *printer) update(u *report.Update) {
	if u == nil {
		return
	}

	p.line("  update: %s", phrase.Update(*u))
	if u.Note != "" {
		p.line("    %s", u.Note)
	}

	var lines, packages [][]string
	for _, l := range u.Lines {
		what := phrase.Place(l.Origin) + " " + p.cuts.Of(l.Instruction)
		lines = append(lines, []string{units.Bytes(l.Bytes), phrase.Bytes(l.Unchanged), what})
	}
	for _, pkg := range u.Packages {
		packages = append(packages, []string{units.Bytes(pkg.Bytes), phrase.Bytes(pkg.Unchanged), phrase.Package(pkg)})
	}

	rows := append(p.updateParts("line", lines, 0), p.updateParts("package", packages, u.MorePackages)...)
	p.table("    ", "rrl", rows)
}

// updateParts gives rows their headings, and folds the smaller ones. The report itself may have left some more out.
func (p *printer) updateParts(noun string, rows [][]string, more int) [][]string {
	if len(rows) == 0 {
		return nil
	}

	if len(rows) > shownParts && !p.verbose {
		more += len(rows) - shownParts
		rows = rows[:shownParts]
		p.folded = true
	}
	if more > 0 {
		rows = append(rows, []string{"", "", "and " + units.Count(more, "smaller "+noun)})
	}
	return append([][]string{{"download", "unchanged", noun}}, rows...)
}
