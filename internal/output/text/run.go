package text

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *printer) run(r *report.Run) {
	for _, img := range r.Images {
		p.image(img)
		p.line("")
	}
	for _, mistake := range r.Errors {
		p.problem("", "error", mistake)
	}
	for _, pushed := range r.Published {
		p.line("published %s@%s", pushed.Ref, pushed.Digest)
	}
	p.line("%s (%s)", phrase.Verdict(r), units.Seconds(r.Seconds))
}

func (p *printer) image(img report.Image) {
	p.line("%s  %s  %s", img.Name, img.Platform, img.Digest)
	p.bases(img.Bases)
	if r := img.Reuse; r != nil && r.Pulled {
		p.line("  pulled from %s: %s", r.Ref, r.Reason)
	} else if r != nil {
		p.line("  built, not pulled from %s: %s", r.Ref, r.Reason)
	}
	if len(img.Steps) > 0 {
		rows := [][]string{{"line", "status", "time", "added", img.Steps[0].File}}
		for _, s := range img.Steps {
			rows = append(rows, []string{strconv.Itoa(s.Line), string(s.Status), phrase.Seconds(s.Seconds), phrase.Bytes(s.Bytes), phrase.Shorten(s.Instruction, instructionWidth)})
		}
		p.table("  ", "rlrrl", rows)
		p.line("  time: build %s, export %s, seal %s, checks %s", phrase.Seconds(img.Phases.Build), phrase.Seconds(img.Phases.Export), phrase.Seconds(img.Phases.Seal), phrase.Seconds(img.Phases.Checks))
	}
	if img.Size != nil {
		p.line("  size: %s", phrase.Sizes(*img.Size))
	}
	p.pruned(img.Pruned)
	p.mounts(img.Mounts)
	p.leftAlone(img.LeftAlone)
	for _, warning := range img.Warnings {
		p.problem("  ", "warning", warning)
	}
	if img.Error != nil {
		p.problem("  ", "error", *img.Error)
		if img.Log != "" {
			p.line("  the whole log is %s in the output folder", img.Log)
		}
	}
	for _, c := range img.Checks {
		p.check(c)
	}
	for _, s := range img.Skipped {
		p.line("  skip  %s — %s", s.Name, s.Reason)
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

// mounts sums by tool, since a tool has a mount for each user and platform.
func (p *printer) mounts(mounts []report.Mount) {
	held, measured := map[string]int64{}, true
	for _, m := range mounts {
		held[m.Tool] += 0
		if measured = measured && m.Bytes != nil; measured {
			held[m.Tool] += *m.Bytes
		}
	}
	var parts []string
	for _, tool := range slices.Sorted(maps.Keys(held)) {
		if measured {
			tool += " " + units.Bytes(held[tool])
		}
		parts = append(parts, tool)
	}
	if len(parts) > 0 {
		p.line("  cache mounts that a plain docker build would not have: %s", strings.Join(parts, ", "))
	}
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

func (p *printer) plan(plan *report.Plan) {
	for _, img := range plan.Images {
		p.line("%s  %s  contract: %s", img.Name, img.Platform, phrase.Value(img.Contract))
		p.bases(img.Bases)
		rows := [][]string{{"line", "stage", "ships", img.Dockerfile}}
		for _, s := range img.Steps {
			rows = append(rows, []string{strconv.Itoa(s.Line), s.Stage, map[bool]string{true: "yes", false: "no"}[s.Ships], phrase.Shorten(s.Instruction, instructionWidth)})
		}
		p.table("  ", "rlll", rows)
		var uses []string
		tools := map[string][]string{}
		for _, m := range img.Mounts {
			use := fmt.Sprintf("as %s on lines %s", m.User, phrase.Shorten(strings.Trim(fmt.Sprint(m.Lines), "[]"), 60))
			if tools[use] == nil {
				uses = append(uses, use)
			}
			tools[use] = append(tools[use], m.Tool)
		}
		for _, use := range uses {
			p.line("  cache mounts %s: %s", use, strings.Join(tools[use], ", "))
		}
		p.leftAlone(img.LeftAlone)
		for _, folder := range img.LeftOut {
			p.line("  left out of the context, since Layerproof wrote it: %s", folder)
		}
		for _, warning := range img.Warnings {
			p.problem("  ", "warning", warning)
		}
		p.line("")
	}
	p.line("%s: %s to build on %s; nothing was built", plan.Project, units.Count(len(plan.Images), "image"), plan.Engine)
}

func (p *printer) pins(pins *report.Pins) {
	p.changes("", pins.Changes, 0)
	for _, stale := range pins.Stale {
		p.line("%s", problem.Line(stale))
	}
	if pins.Passed {
		p.line("PASS %s: the lock file matches the Dockerfiles, with %s", pins.Project, units.Count(len(pins.Pinned), "pin"))
	} else {
		p.line("FAIL %s: the lock file does not match the Dockerfiles", pins.Project)
	}
}
