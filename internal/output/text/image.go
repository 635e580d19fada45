package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// files lists every entry, and nothing else, in tab-separated columns.
func (p *printer) files(s *report.Size) {
	for _, l := range s.Layers {
		for _, e := range l.Files {
			fmt.Fprintf(p.out, "%d\t%s\t%s\t%d:%d\t%d\t%s\t%s\n", l.Layer, e.Type, e.Mode, e.UID, e.GID, e.Size, phrase.Inert(phrase.Escape(e.Path)), phrase.Inert(phrase.Escape(e.Target)))
		}
	}
}

func (p *printer) size(s *report.Size) {
	if slices.ContainsFunc(s.Layers, func(l report.Layer) bool { return l.Files != nil }) {
		p.files(s)
		return
	}
	p.line("%s  %s  %s", s.Image, s.Platform, s.Digest)
	p.line("  %s", phrase.Sizes(s.Sizes))
	rows := [][]string{{"layer", "download", "stored", "hidden", "instruction"}}
	for _, l := range s.Layers {
		rows = append(rows, []string{strconv.Itoa(l.Layer), units.Bytes(l.Download), units.Bytes(l.Stored), units.Bytes(l.Hidden), phrase.Shorten(l.Instruction, instructionWidth)})
	}
	p.section("Layers", "rrrrl", rows)
	rows = [][]string{{"visible", "folder"}}
	for _, f := range s.Largest {
		rows = append(rows, []string{units.Bytes(f.Visible), f.Path})
	}
	p.section("Largest folders", "rl", rows)
	rows = [][]string{{"hidden", "added by", "hidden by", "path"}}
	for _, h := range s.HiddenIn {
		rows = append(rows, []string{units.Bytes(h.Bytes), fmt.Sprint("layer ", h.AddedBy.Layer), fmt.Sprint("layer ", h.HiddenBy.Layer), h.Path})
	}
	p.section("Hidden bytes", "rlll", rows)
	rows = [][]string{{"saves", "change"}}
	for _, a := range s.Advice {
		rows = append(rows, []string{units.Bytes(a.Saves), a.Message})
	}
	p.section("Advice", "rl", rows)
}

// section prints a table that has more than its heading.
func (p *printer) section(title, alignment string, rows [][]string) {
	if len(rows) > 1 {
		p.line("")
		p.line("%s", title)
		p.table("  ", alignment, rows)
	}
}

func (p *printer) diff(d *report.Diff) {
	p.paths("", d.Paths)
	p.changes("config ", d.Config, 0)
	p.changes("", d.Layers, 0)
	p.changes("package ", d.Packages, 0)
	p.folders("", d.Folders)
	if d.Equal {
		p.line("%s and %s are equal", d.A, d.B)
	} else {
		p.line("%s and %s differ in %s and %s", d.A, d.B, units.Count(len(d.Paths), "path"), units.Count(len(d.Config)+len(d.Layers), "other value"))
	}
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

// changes prints at most limit of them, or all for 0.
func (p *printer) changes(prefix string, changes []report.Change, limit int) {
	for i, c := range changes {
		if i == limit && limit > 0 {
			p.line("%s… and %d more", prefix, len(changes)-i)
			return
		}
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

func (p *printer) prune(r *report.Prune) {
	p.line("%s", r.Image)
	p.line("  before: %s", phrase.Sizes(r.Before))
	p.line("  after:  %s", phrase.Sizes(r.After))
	p.pruned(r.Pruned)
	p.line("wrote %s in the output folder (%s)", r.Archive, r.Digest)
}
