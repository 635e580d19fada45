package text

import (
	"fmt"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *printer) diff(d *report.Diff) {
	p.paths("", d.Paths)
	p.changes("config ", d.Config)
	p.changes("", d.Layers)
	p.changes("package ", d.Packages)
	p.folders("", d.Folders)

	if d.FromA != "" {
		p.line("read %s %s, and %s %s", d.A, phrase.From(d.FromA), d.B, phrase.From(d.FromB))
	}
	if d.Equal {
		p.line("%s and %s are equal", d.A, d.B)
		return
	}
	others := len(d.Config) + len(d.Layers)
	p.line("%s and %s differ in %s and %s", d.A, d.B, units.Count(len(d.Paths), "path"), units.Count(others, "other value"))
}

func (p *printer) paths(indent string, paths []report.PathChange) {
	for _, c := range paths {
		details := make([]string, len(c.Details))
		for i, d := range c.Details {
			details[i] = fmt.Sprintf("%s %s → %s", d.Name, phrase.Value(d.A), phrase.Value(d.B))
		}
		p.line("%s%-7s %s  %s", indent, c.Change, c.Path, strings.Join(details, ", "))
	}
}

// changes prints each on a line that starts with the prefix.
func (p *printer) changes(prefix string, changes []report.Change) {
	for _, c := range changes {
		p.line("%s%s: %s → %s", prefix, c.Name, phrase.Value(c.A), phrase.Value(c.B))
	}
}

func (p *printer) folders(indent string, folders []report.FolderChange) {
	var rows [][]string
	for _, f := range folders {
		rows = append(rows, []string{"folder", phrase.Growth(f.B - f.A), f.Path})
	}
	p.table(indent, "lrl", rows)
}
