// Package phrase has the phrases that every format shares, so that a result reads alike wherever it is shown.
package phrase

import (
	"fmt"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Origin gives "layer 3, Dockerfile:7 RUN …", less what is not known.
func Origin(o report.Origin) string {
	where := strings.TrimSpace(problem.Place(o.File, o.Line) + " " + Shorten(o.Instruction, 70))
	if where == "" {
		return fmt.Sprintf("layer %d", o.Layer)
	}
	return fmt.Sprintf("layer %d, %s", o.Layer, where)
}

// Finding gives a finding's first line.
func Finding(f report.Finding) string {
	text := fmt.Sprintf("expected %s, found %s", f.Expected, f.Found)
	if f.Path == "" {
		return text
	}
	return f.Path + ": " + text
}

// Blame lists where a finding's path came from and went.
func Blame(f report.Finding) []string {
	var lines []string
	if f.Origin != nil {
		lines = append(lines, "put there by "+Origin(*f.Origin))
	}
	if f.HiddenBy != nil {
		lines = append(lines, "hidden, but still shipped, by "+Origin(*f.HiddenBy))
	}
	return lines
}

// Base says what a reference stood for.
func Base(b report.Base) string {
	text := b.Ref
	switch b.Source {
	case "project":
		text += ", an image of this project"
	case "replace":
		text += ", replaced by " + b.ReplacedBy
	case "lock":
		text += ", pinned by the lock file"
	default:
		text += ", from its registry"
	}

	if b.Digest != "" {
		text += fmt.Sprintf(" (%.19s)", b.Digest)
	}
	return text
}

// Sizes gives the four sizes in a line.
func Sizes(s report.Sizes) string {
	return fmt.Sprintf("download %s, stored %s, visible %s, hidden %s",
		units.Bytes(s.Download), units.Bytes(s.Stored), units.Bytes(s.Visible), units.Bytes(s.Hidden))
}

// Phases gives the time of each phase in a line.
func Phases(p report.Phases) string {
	return fmt.Sprintf("build %s, export %s, seal %s, checks %s", Seconds(p.Build), Seconds(p.Export), Seconds(p.Seal), Seconds(p.Checks))
}

// Reuse says whether a published base was taken. The reference follows it.
func Reuse(r report.Reuse) string {
	if r.Pulled {
		return "pulled from"
	}
	return "built, not pulled from"
}

// Verdict gives a run's verdict in a line, which names the project.
func Verdict(r *report.Run) string {
	count := map[report.Status]int{}
	var skipped, unbuilt, unchecked int
	for _, img := range r.Images {
		for _, c := range img.Checks {
			count[c.Status]++
		}
		skipped += len(img.Skipped)

		if img.Error != nil {
			unbuilt++
		} else if img.Contract == "" {
			unchecked++
		}
	}

	var parts []string
	add := func(n int, noun, what string) {
		if n > 0 {
			parts = append(parts, units.Count(n, noun)+" "+what)
		}
	}
	add(len(r.Errors), "error", "stopped the run")
	add(unbuilt, "image", "could not be built")
	add(count[report.Error], "check", "could not be evaluated")
	add(count[report.Fail], "check", "failed")
	add(count[report.Pass], "check", "passed")
	add(skipped, "check", "skipped")
	add(unchecked, "image", "built, for which no contract was checked")

	return fmt.Sprintf("%s %s: %s", strings.ToUpper(string(r.Status())), r.Project, strings.Join(parts, ", "))
}

// Value gives one side of a Change.
func Value(text string) string {
	if text == "" {
		return "(none)"
	}
	return text
}

// Details gives the lines, escaped, that say how a check fell short.
func Details(c report.Check) []string {
	lines := Lines(c.Error)
	for _, f := range c.Findings {
		lines = append(lines, Escape(Finding(f)))
		for _, line := range Blame(f) {
			lines = append(lines, "  "+Escape(line))
		}
		for _, line := range Lines(f.Output) {
			lines = append(lines, "  │ "+line)
		}
	}
	if c.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", c.More))
	}
	return lines
}

// Passed counts an image's checks. It never lets one that was not checked look as if it had been.
func Passed(img report.Image) string {
	switch {
	case img.Error == nil && img.Contract == "":
		return "no contract"
	case len(img.Checks)+len(img.Skipped) == 0:
		return "-"
	}
	return tally(img.Checks, img.Skipped)
}

// tally gives "3 of 4, 1 skipped".
func tally(checks []report.Check, skipped []report.Skipped) string {
	passed := 0
	for _, c := range checks {
		if c.Status == report.Pass {
			passed++
		}
	}

	text := fmt.Sprintf("%d of %d", passed, len(checks))
	if len(skipped) > 0 {
		text += fmt.Sprintf(", %d skipped", len(skipped))
	}
	return text
}

// Seconds gives a time, or a dash for one that was not measured.
func Seconds(s *float64) string {
	if s == nil {
		return "-"
	}
	return units.Seconds(*s)
}

// Bytes gives a size, or a dash for one that was not measured.
func Bytes(n *int64) string {
	if n == nil {
		return "-"
	}
	return units.Bytes(*n)
}

// Growth gives a change in size, with its sign.
func Growth(n int64) string {
	if n > 0 {
		return "+" + units.Bytes(n)
	}
	return units.Bytes(n)
}
