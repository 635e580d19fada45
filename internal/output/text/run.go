package text

import (
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *printer) run(r *report.Run) {
	p.crowded = isCrowded(r)

	p.opening(r)
	for _, img := range r.Images {
		p.image(img)
		p.line("")
	}

	p.footnotes()
	for _, mistake := range r.Errors {
		p.problem("", "error", mistake)
	}
	for _, pushed := range r.Published {
		p.line("published %s@%s", pushed.Ref, pushed.Digest)
	}
	p.loaded(r.Loaded)
	p.line("%s (%s)", phrase.Verdict(r), units.Seconds(r.Seconds))
}

func (p *printer) image(img report.Image) {
	p.line("%s  %s  %s", img.Name, img.Platform, img.Digest)
	p.from(img.From)
	p.bases(img.Bases)
	if r := img.Reuse; r != nil {
		p.line("  %s %s: %s", phrase.Reuse(*r), r.Ref, r.Reason)
	}

	if len(img.Steps) > 0 {
		p.steps(img.Steps)
		p.line("  time: %s", phrase.Phases(img.Phases))
	}
	if img.Size != nil {
		p.line("  size: %s", phrase.Sizes(*img.Size))
	}
	p.update(img.Update)
	p.pruned(img.Pruned)
	p.mounts(phrase.UsedMounts(img.Mounts))
	p.leftAlone(img.LeftAlone)

	p.warnings(img.Warnings)
	p.verdicts(img)
}

// verdicts only counts an image's failures, since the report opens with them.
func (p *printer) verdicts(img report.Image) {
	passing := slices.DeleteFunc(slices.Clone(img.Checks), func(c report.Check) bool { return !passed(c) })
	if img.Error != nil {
		p.line("  ERROR not built, as shown above")
	}
	if broken := len(img.Checks) - len(passing); broken > 0 {
		p.line("  %-5s %s, shown above", strings.ToUpper(string(img.Status)), units.Count(broken, "check"))
	}

	if p.verbose {
		for _, c := range passing {
			p.check(c)
		}
	} else if len(passing) > 0 {
		p.line("  pass  %s", units.Count(len(passing), "check"))
		p.folded = true
	}

	for _, s := range img.Skipped {
		p.line("  skip  %s — %s", s.Name, s.Reason)
	}
}

func passed(c report.Check) bool { return c.Status == report.Pass }

func (p *printer) warnings(warnings []report.Problem) {
	for _, warning := range warnings {
		p.problem("  ", "warning", warning)
	}
}

func (p *printer) bases(bases []report.Base) {
	for _, b := range bases {
		p.line("  uses %s", phrase.Base(b))
	}
}

func (p *printer) pruned(pruned []report.Pruned) {
	for _, from := range pruned {
		p.line("  pruned %s from %s", units.Bytes(from.Bytes), phrase.Origin(from.Origin))
	}
}

// mounts sums by tool, since a tool has a mount for each user and platform. It gives sizes only if all were measured.
func (p *printer) mounts(mounts []report.Mount) {
	if len(mounts) == 0 {
		return
	}

	sizes := map[string]int64{}
	allMeasured := true
	for _, m := range mounts {
		var size int64
		if m.Bytes != nil {
			size = *m.Bytes
		} else {
			allMeasured = false
		}
		sizes[m.Tool] += size
	}

	var parts []string
	for _, tool := range slices.Sorted(maps.Keys(sizes)) {
		part := tool
		if allMeasured {
			part += " " + units.Bytes(sizes[tool])
		}
		parts = append(parts, part)
	}
	p.line("  cache mounts that a plain docker build would not have: %s", strings.Join(parts, ", "))
}

func (p *printer) leftAlone(all []report.LeftAlone) {
	for _, l := range all {
		p.line("  left alone: %s, line %d: %s", l.Tool, l.Line, l.Reason)
	}
}

func (p *printer) check(c report.Check) {
	evidence := ""
	if c.Evidence != "" { // a report from the first release has none
		evidence = " — " + phrase.Shorten(c.Evidence, evidenceWidth)
	}

	if c.Status == report.Pass {
		p.line("  pass  %s%s", c.Name, evidence)
		return
	}

	p.line("  %-5s %s (%s)%s", strings.ToUpper(string(c.Status)), c.Name, problem.Place(c.File, c.Line), evidence)
	for _, line := range phrase.Details(c) {
		p.line("        %s", line)
	}
}
