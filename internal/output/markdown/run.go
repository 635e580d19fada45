package markdown

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func runPage(r *report.Run) *page {
	// The verdict names the project, and that name must stand in code like all that a user wrote.
	quoted := *r
	quoted.Project = code(r.Project)
	p := &page{verdict: phrase.Verdict(&quoted)}

	for _, mistake := range r.Errors {
		p.addFailures(problemBlock("**ERROR**", mistake))
	}
	for _, img := range r.Images {
		if img.Error != nil {
			p.addFailures(buildErrorBlock(img))
		}
		p.addFailures(checkBlocks(imageName(img.Name, img.Platform), img.Checks)...)
	}

	p.add(overview(r.Images), published(r.Published))
	for _, img := range r.Images {
		p.add(imageHeading(img.Name, img.Platform), list("note", notes(img)), steps(img.Steps), checks(img))
	}
	return p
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

func notes(img report.Image) []string {
	var notes []string
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }

	for _, warning := range img.Warnings {
		add("**warning:** %s", code(problem.Line(warning)))
	}

	if img.Digest != "" {
		add("digest %s", code(img.Digest))
	}
	for _, b := range img.Bases {
		add("uses %s", code(phrase.Base(b)))
	}
	if r := img.Reuse; r != nil {
		add("%s %s: %s", phrase.Reuse(*r), code(r.Ref), code(r.Reason))
	}

	if len(img.Steps) > 0 {
		add("time: %s", phrase.Phases(img.Phases))
	}
	for _, from := range img.Pruned {
		add("pruned %s from %s", units.Bytes(from.Bytes), code(phrase.Origin(from.Origin)))
	}

	if len(img.Mounts) > 0 {
		add("cache mounts that a plain docker build would not have: %s", mountedTools(img.Mounts))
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

func steps(all []report.Step) *block {
	t := table("step", "rlrrl", "Line", "Status", "Time", "Added", "Instruction")
	for _, s := range all {
		line := strconv.Itoa(s.Line)
		if s.Critical {
			line = "◆ " + line
		}
		t.addRow(line, string(s.Status), phrase.Seconds(s.Seconds), phrase.Bytes(s.Bytes), instruction(s.Instruction))
	}

	summary := units.Count(len(all), "step")
	if slices.ContainsFunc(all, func(s report.Step) bool { return s.Critical }) {
		summary += " (◆ marks the critical path)"
	}
	return t.folded(summary)
}

func checks(img report.Image) *block {
	t := table("check row", "lllr", "Result", "Check", "Evidence", "Time")
	for _, c := range img.Checks {
		t.addRow(status(c.Status), code(c.Name), code(c.Evidence), units.Seconds(c.Seconds))
	}
	for _, s := range img.Skipped {
		t.addRow("skipped", code(s.Name), code(s.Reason), "-")
	}

	summary := units.Count(len(img.Checks), "check")
	if len(img.Skipped) > 0 {
		summary += fmt.Sprintf(", and %d skipped", len(img.Skipped))
	}
	return t.folded(summary)
}
