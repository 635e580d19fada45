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
	quoted := *r
	quoted.Project = code(r.Project)
	p := &page{verdict: phrase.Verdict(&quoted)}
	for _, mistake := range r.Errors {
		p.failures = append(p.failures, problemBlock("**ERROR**", mistake))
	}
	for _, img := range r.Images {
		name := imageName(img.Name, img.Platform)
		if img.Error != nil {
			title := "**ERROR** " + name + " could not be built"
			if img.Log != "" {
				title += "; the whole log is " + code(img.Log)
			}
			p.failures = append(p.failures, problemBlock(title, *img.Error))
		}
		p.failures = append(p.failures, checkBlocks(name, img.Checks)...)
	}
	var published []string
	for _, pushed := range r.Published {
		published = append(published, "published "+code(pushed.Ref+"@"+pushed.Digest))
	}
	p.add(overview(r.Images), list("note", published))
	for _, img := range r.Images {
		p.add(paragraph("image section", "#### "+imageName(img.Name, img.Platform)), list("note", notes(img)), steps(img.Steps), checks(img))
	}
	return p
}

func imageName(name, platform string) string { return code(strings.TrimSpace(name + " " + platform)) }

func problemBlock(title string, p report.Problem) *block {
	return failure(title, append(phrase.Lines(problem.Line(p)), quote("", p.Excerpt)...))
}

func quote(indent, text string) []string {
	lines := phrase.Lines(text)
	for i, line := range lines {
		lines[i] = indent + "│ " + line
	}
	return lines
}

// checkBlocks gives a block for each check that did not pass.
func checkBlocks(subject string, all []report.Check) []*block {
	var blocks []*block
	for _, c := range all {
		if c.Status == report.Pass {
			continue
		}
		blocks = append(blocks, failure(fmt.Sprintf("%s %s: %s (%s)", status(c.Status), subject, code(c.Name), code(problem.Place(c.File, c.Line))), phrase.Details(c)))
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
		t.row(append([]string{imageName(img.Name, img.Platform), status(img.Status), phrase.Passed(img), phrase.Seconds(img.Phases.Build)}, sizes...)...)
	}
	return t
}

func notes(img report.Image) []string {
	var notes, tools []string
	for _, warning := range img.Warnings {
		notes = append(notes, "**warning:** "+code(problem.Line(warning)))
	}
	if img.Digest != "" {
		notes = append(notes, "digest "+code(img.Digest))
	}
	for _, b := range img.Bases {
		notes = append(notes, "uses "+code(phrase.Base(b)))
	}
	if r := img.Reuse; r != nil && r.Pulled {
		notes = append(notes, "pulled from "+code(r.Ref)+": "+code(r.Reason))
	} else if r != nil {
		notes = append(notes, "built, not pulled from "+code(r.Ref)+": "+code(r.Reason))
	}
	if t := img.Phases; len(img.Steps) > 0 {
		notes = append(notes, fmt.Sprintf("time: build %s, export %s, seal %s, checks %s", phrase.Seconds(t.Build), phrase.Seconds(t.Export), phrase.Seconds(t.Seal), phrase.Seconds(t.Checks)))
	}
	for _, from := range img.Pruned {
		notes = append(notes, "pruned "+units.Bytes(from.Bytes)+" from "+code(phrase.Origin(from.Origin)))
	}
	for _, m := range img.Mounts {
		tools = append(tools, code(m.Tool))
	}
	if slices.Sort(tools); len(tools) > 0 {
		notes = append(notes, "cache mounts that a plain docker build would not have: "+strings.Join(slices.Compact(tools), ", "))
	}
	for _, l := range img.LeftAlone {
		notes = append(notes, fmt.Sprintf("left alone: %s, line %d: %s", code(l.Tool), l.Line, code(l.Reason)))
	}
	return notes
}

func steps(all []report.Step) *block {
	t := table("step", "rlrrl", "Line", "Status", "Time", "Added", "Instruction")
	summary := units.Count(len(all), "step")
	if slices.ContainsFunc(all, func(s report.Step) bool { return s.Critical }) {
		summary += " (◆ marks the critical path)"
	}
	for _, s := range all {
		line := strconv.Itoa(s.Line)
		if s.Critical {
			line = "◆ " + line
		}
		t.row(line, string(s.Status), phrase.Seconds(s.Seconds), phrase.Bytes(s.Bytes), instruction(s.Instruction))
	}
	return t.folded(summary)
}

func checks(img report.Image) *block {
	t := table("check row", "lllr", "Result", "Check", "Evidence", "Time")
	for _, c := range img.Checks {
		t.row(status(c.Status), code(c.Name), code(c.Evidence), units.Seconds(c.Seconds))
	}
	for _, s := range img.Skipped {
		t.row("skipped", code(s.Name), code(s.Reason), "-")
	}

	summary := units.Count(len(img.Checks), "check")
	if len(img.Skipped) > 0 {
		summary += fmt.Sprintf(", and %d skipped", len(img.Skipped))
	}
	return t.folded(summary)
}
