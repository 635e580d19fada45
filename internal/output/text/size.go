package text

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *printer) size(s *report.Size) {
	listsFiles := slices.ContainsFunc(s.Layers, func(l report.Layer) bool { return l.Files != nil })
	if listsFiles {
		p.files(s.Layers)
		return
	}

	p.line("%s  %s  %s", s.Image, s.Platform, s.Digest)
	p.from(s.From)
	p.line("  %s", phrase.Sizes(s.Sizes))
	p.update(s.Update)
	p.layers(s.Layers)
	p.lines(s.Lines)
	p.largestFolders(s.Largest)
	p.hiddenBytes(s.HiddenIn)
	p.advice(s.Advice)
}

// files lists every entry, and nothing else, in tab-separated columns. It cannot use line, which would escape the tabs.
func (p *printer) files(layers []report.Layer) {
	for _, l := range layers {
		for _, e := range l.Files {
			path := phrase.Inert(phrase.Escape(e.Path))
			target := phrase.Inert(phrase.Escape(e.Target))
			fmt.Fprintf(p.out, "%d\t%s\t%s\t%d:%d\t%d\t%s\t%s\n", l.Layer, e.Type, e.Mode, e.UID, e.GID, e.Size, path, target)
		}
	}
}

func (p *printer) layers(layers []report.Layer) {
	rows := [][]string{{"layer", "download", "stored", "hidden", "content"}}
	for _, l := range layers {
		rows = append(rows, []string{
			strconv.Itoa(l.Layer),
			units.Bytes(l.Download),
			units.Bytes(l.Stored),
			units.Bytes(l.Hidden),
			p.content(l),
		})
	}
	p.section("Layers", "rrrrl", rows)
}

// content says what a layer is: the work of one instruction or, if it is stable, a group of packages and files.
func (p *printer) content(l report.Layer) string {
	if l.Holds != "" {
		return phrase.Shorten(l.Holds, instructionWidth)
	}
	return p.cuts.Of(l.Instruction)
}

func (p *printer) lines(lines []report.Line) {
	rows := [][]string{{"download", "stored", "hidden", "line", "instruction"}}
	for _, l := range lines {
		rows = append(rows, []string{
			units.Bytes(l.Download),
			units.Bytes(l.Stored),
			units.Bytes(l.Hidden),
			phrase.Place(l.Origin),
			p.cuts.Of(l.Instruction),
		})
	}
	p.section("Lines", "rrrll", rows)
}

func (p *printer) largestFolders(folders []report.Folder) {
	rows := [][]string{{"visible", "folder"}}
	for _, f := range folders {
		rows = append(rows, []string{units.Bytes(f.Visible), f.Path})
	}
	p.section("Largest folders", "rl", rows)
}

func (p *printer) hiddenBytes(hidden []report.Hidden) {
	rows := [][]string{{"hidden", "added by", "hidden by", "path"}}
	for _, h := range hidden {
		rows = append(rows, []string{
			units.Bytes(h.Bytes),
			fmt.Sprint("layer ", h.AddedBy.Layer),
			fmt.Sprint("layer ", h.HiddenBy.Layer),
			h.Path,
		})
	}
	p.section("Hidden bytes", "rlll", rows)
}

func (p *printer) advice(advice []report.Advice) {
	rows := [][]string{{"saves", "change"}}
	for _, a := range advice {
		rows = append(rows, []string{units.Bytes(a.Saves), a.Message})
	}
	p.section("Advice", "rl", rows)
}

func (p *printer) prune(r *report.Prune) {
	p.line("%s", r.Image)
	p.from(r.From)
	p.line("  before: %s", phrase.Sizes(r.Before))
	p.line("  after:  %s", phrase.Sizes(r.After))
	p.update(r.Update)
	p.pruned(r.Pruned)
	p.layers(r.Layers)
	p.line("wrote %s in the output folder (%s)", r.Archive, r.Digest)
}
