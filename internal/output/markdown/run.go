package markdown

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/summary"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *page) run(r *report.Run) {
	// The verdict names the project, and that name must stand in code like all that a user wrote.
	quoted := *r
	quoted.Project = code(r.Project)
	p.verdict = phrase.Verdict(&quoted)

	for _, mistake := range r.Errors {
		p.addFailures(problemBlock("**ERROR**", mistake))
	}
	for _, img := range r.Images {
		if img.Error != nil {
			p.addFailures(buildErrorBlock(img))
		}
		p.addFailures(checkBlocks(imageName(img.Name, img.Platform), img.Checks)...)
	}

	s := summary.Of(r, p.verbose)
	p.add(p.causes(s.Causes), overview(r.Images), updates(s.Updates), published(r.Published), loaded(r.Loaded))
	p.add(p.slowest(s), p.largest(s.Largest), p.chain(s.Chain))

	for _, img := range r.Images {
		p.add(imageHeading(img.Name, img.Platform), list("note", notes(img)))
		p.add(p.updateParts(img.Update)...)
		p.add(p.steps(img.Steps), p.checks(img))
	}
}

func imageName(name, platform string) string { return code(strings.TrimSpace(name + " " + platform)) }

func imageHeading(name, platform string) *block {
	return paragraph("image section", "#### "+imageName(name, platform))
}

func buildErrorBlock(img report.Image) *block {
	title := "**ERROR** " + imageName(img.Name, img.Platform) + " could not be built"
	if img.Log != "" {
		title += "; the whole log is " + code(img.Log)
	}
	return problemBlock(title, *img.Error)
}

func problemBlock(title string, p report.Problem) *block {
	lines := phrase.Lines(problem.Line(p))
	for _, line := range phrase.Lines(p.Excerpt) {
		lines = append(lines, "│ "+line)
	}
	return failure(title, lines)
}

// checkBlocks gives a block for each check that did not pass.
func checkBlocks(subject string, all []report.Check) []*block {
	var blocks []*block
	for _, c := range all {
		if c.Status == report.Pass {
			continue
		}

		title := fmt.Sprintf("%s %s: %s (%s)", status(c.Status), subject, code(c.Name), code(problem.Place(c.File, c.Line)))
		blocks = append(blocks, failure(title, phrase.Details(c)))
	}
	return blocks
}

func status(s report.Status) string {
	if s == report.Pass {
		return "pass"
	}
	return "**" + strings.ToUpper(string(s)) + "**"
}

func overview(images []report.Image) *block {
	t := table("image row", "llrrrrrr", "Image", "Result", "Checks passed", "Build", "Download", "Stored", "Visible", "Hidden")
	for _, img := range images {
		sizes := []string{"-", "-", "-", "-"}
		if s := img.Size; s != nil {
			sizes = []string{units.Bytes(s.Download), units.Bytes(s.Stored), units.Bytes(s.Visible), units.Bytes(s.Hidden)}
		}

		cells := []string{imageName(img.Name, img.Platform), status(img.Status), phrase.Passed(img), phrase.Seconds(img.Phases.Build)}
		t.addRow(append(cells, sizes...)...)
	}
	return t
}

func published(all []report.Published) *block {
	var items []string
	for _, pushed := range all {
		items = append(items, "published "+code(pushed.Ref+"@"+pushed.Digest))
	}
	return list("note", items)
}

func loaded(all []report.Loaded) *block {
	var items []string
	for _, l := range all {
		tags, platforms := code(strings.Join(l.Tags, ", ")), code(strings.Join(l.Platforms, ", "))
		items = append(items, fmt.Sprintf("loaded %s into Docker for %s, sending %s of layers", tags, platforms, units.Bytes(l.Sent)))
	}
	return list("note", items)
}

func notes(img report.Image) []string {
	var notes []string
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }

	for _, warning := range img.Warnings {
		add("**warning:** %s", code(problem.Line(warning)))
	}

	if img.Digest != "" {
		add("digest %s", code(img.Digest))
	}
	if place := phrase.From(img.From); place != "" {
		add("read %s", place)
	}
	for _, b := range img.Bases {
		add("uses %s", code(phrase.Base(b)))
	}
	if r := img.Reuse; r != nil {
		add("%s %s: %s", phrase.Reuse(*r), code(r.Ref), code(r.Reason))
	}

	notes = append(notes, updateNotes(img.Update)...)
	if len(img.Steps) > 0 {
		add("time: %s", phrase.Phases(img.Phases))
	}
	for _, from := range img.Pruned {
		add("pruned %s from %s", units.Bytes(from.Bytes), code(phrase.Origin(from.Origin)))
	}

	if mounts := phrase.UsedMounts(img.Mounts); len(mounts) > 0 {
		add("cache mounts that a plain docker build would not have: %s", mountedTools(mounts))
	}
	for _, s := range img.Skipped {
		if s.Platforms == nil { // one that is for another platform is no news
			add("**skipped:** %s: %s", code(s.Name), code(s.Reason))
		}
	}
	for _, l := range img.LeftAlone {
		add("left alone: %s, line %d: %s", code(l.Tool), l.Line, code(l.Reason))
	}
	return notes
}

// mountedTools names each tool once, though it has a mount for each user.
func mountedTools(mounts []report.Mount) string {
	var tools []string
	for _, m := range mounts {
		tools = append(tools, code(m.Tool))
	}

	slices.Sort(tools)
	return strings.Join(slices.Compact(tools), ", ")
}

// steps only counts those that were cached, so that a comment has room for the steps of many images.
func (p *page) steps(all []report.Step) *block {
	shown := all
	if !p.verbose {
		shown = slices.DeleteFunc(slices.Clone(all), func(s report.Step) bool { return s.Status == report.Cached })
	}

	t := table("step", "rlrrll", "Line", "Status", "Time", "Added", "Instruction", "Why")
	for _, s := range shown {
		line := strconv.Itoa(s.Line)
		if s.Critical {
			line = "◆ " + line
		}
		why := ""
		if s.Why != nil {
			why = code(s.Why.Text)
		}
		t.addRow(line, string(s.Status), stepTime(s), phrase.Bytes(s.Bytes), p.instruction(s.Instruction), why)
	}
	if slices.ContainsFunc(shown, phrase.WasSlowed) {
		t.close += slowedNote
	}

	title := units.Count(len(shown), "step")
	if cached := len(all) - len(shown); cached > 0 {
		title += fmt.Sprintf(", and %d cached", cached)
		if len(shown) == 0 {
			return list("note", []string{units.Count(cached, "step") + ", all cached"})
		}
	}
	if slices.ContainsFunc(shown, func(s report.Step) bool { return s.Critical }) {
		title += " (◆ marks the critical path)"
	}
	return p.fold(t, title)
}

// A star at the start of a line would make it a list.
const slowedNote = `\` + phrase.SlowedNote + "\n\n"

func stepTime(s report.Step) string { return strings.ReplaceAll(phrase.StepTime(s), "*", `\*`) }

func (p *page) checks(img report.Image) *block {
	t := table("check row", "lllr", "Result", "Check", "Evidence", "Time")
	for _, c := range img.Checks {
		t.addRow(status(c.Status), code(c.Name), code(c.Evidence), units.Seconds(c.Seconds))
	}
	for _, s := range img.Skipped {
		t.addRow("skipped", code(s.Name), code(s.Reason), "-")
	}

	title := units.Count(len(img.Checks), "check")
	if len(img.Skipped) > 0 {
		title += fmt.Sprintf(", and %d skipped", len(img.Skipped))
	}
	return p.fold(t, title)
}
