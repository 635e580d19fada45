// Package words has the phrases that every format shares, so that a result reads alike wherever it is shown.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Escape spells out whatever could move a cursor, reorder text or start a line, and any byte that is not UTF-8.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || !unicode.IsGraphic(r) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Lines splits a log or an excerpt into escaped lines.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Escape(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	return lines
}

// Shorten cuts a text to a number of characters.
func Shorten(text string, length int) string {
	if utf8.RuneCountInString(text) <= length {
		return text
	}
	return string([]rune(text)[:length-1]) + "…"
}

// Tail gives the last lines of a log, each cut to a readable length.
func Tail(log string, count int) string {
	lines := strings.Split(strings.TrimRight(log, "\r\n"), "\n")
	lines = lines[max(0, len(lines)-count):]
	for i, line := range lines {
		// A progress bar draws itself again and again on one line.
		line = strings.TrimRight(line, "\r")
		lines[i] = Shorten(line[strings.LastIndexByte(line, '\r')+1:], 400)
	}
	return strings.Join(lines, "\n")
}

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
	return fmt.Sprintf("download %s, stored %s, visible %s, hidden %s", units.Bytes(s.Download), units.Bytes(s.Stored), units.Bytes(s.Visible), units.Bytes(s.Hidden))
}

// Verdict gives a run's verdict in a line, which names the project.
func Verdict(r *report.Run) string {
	count, unbuilt, unchecked := map[report.Status]int{}, 0, 0
	for _, img := range r.Images {
		for _, c := range img.Checks {
			count[c.Status]++
		}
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
	add(unchecked, "image", "built, for which no contract was checked")
	return fmt.Sprintf("%s %s: %s", strings.ToUpper(string(r.Status())), r.Project, strings.Join(parts, ", "))
}

// Percent gives a signed change, or "new" for one from zero.
func Percent(p *float64) string {
	if p == nil {
		return "new"
	}
	return fmt.Sprintf("%+.1f%%", *p)
}

// Amount gives a value in a Measure's unit.
func Amount(value float64, unit string) string {
	if unit == "bytes" {
		return units.Bytes(int64(value))
	}
	return units.Seconds(value)
}

// Summary gives a median and its interval.
func Summary(s *report.Summary, unit string) string {
	switch {
	case s == nil:
		return "-"
	case s.Low == nil || s.High == nil:
		return Amount(s.Median, unit)
	}
	return fmt.Sprintf("%s [%s, %s]", Amount(s.Median, unit), Amount(*s.Low, unit), Amount(*s.High, unit))
}

// Change says what a Measure shows. It gives no percentage for a difference that the samples do not support.
func Change(m report.Measure) string {
	switch m.Verdict {
	case report.TooFew:
		return "too few runs"
	case report.OneSide:
		if m.A == nil {
			return "only in B"
		}
		return "only in A"
	case report.Noise:
		return fmt.Sprintf("within the noise (p=%.3f)", *m.P)
	default:
		return fmt.Sprintf("%s (p=%.3f)", Percent(m.Percent), *m.P)
	}
}

// Step names a compared step by its lines and its instruction.
func Step(s report.StepComparison) (lines, instruction string) {
	switch {
	case s.A == nil:
		return fmt.Sprintf("-→%d", s.B.Line), s.B.Instruction
	case s.B == nil:
		return fmt.Sprintf("%d→-", s.A.Line), s.A.Instruction
	case s.A.Line == s.B.Line:
		return strconv.Itoa(s.B.Line), s.B.Instruction
	}
	return fmt.Sprintf("%d→%d", s.A.Line, s.B.Line), s.B.Instruction
}

// Method says how a comparison was made.
func Method(c report.Conditions) string {
	mode := c.Mode
	if c.Edit != "" {
		mode += " of " + c.Edit
	}
	return fmt.Sprintf("%s, mode %s, %s for each side in the order %s. Times are medians with %.0f%% intervals; a difference counts below p=%g (Mann-Whitney U).",
		c.Engine, mode, units.Count(c.Runs, "run"), c.Order, c.Confidence*100, c.Alpha)
}

// Contract gives one side's contract result.
func Contract(c *report.ContractResult) string {
	if c == nil {
		return "none"
	}
	passed := 0
	for _, check := range c.Checks {
		if check.Status == report.Pass {
			passed++
		}
	}
	return fmt.Sprintf("%s (%d of %d)", c.Status, passed, len(c.Checks))
}

// Comparison gives a comparison's verdict in a line.
func Comparison(c *report.Comparison) string {
	fired := 0
	for _, g := range c.Gates {
		if !g.Passed {
			fired++
		}
	}
	title := fmt.Sprintf("%s, %s against %s", c.Project, c.B.Name, c.A.Name)
	switch {
	case c.Error != nil:
		return fmt.Sprintf("ERROR %s: stopped after %s", title, units.Count(len(c.Conditions.Order), "sample"))
	case !c.Passed && fired == 0:
		return fmt.Sprintf("FAIL %s: B does not meet its contract", title)
	case fired > 0:
		return fmt.Sprintf("FAIL %s: %s fired", title, units.Count(fired, "gate"))
	}
	if len(c.Gates) == 0 {
		return fmt.Sprintf("PASS %s: compared, with no gate set", title)
	}
	return fmt.Sprintf("PASS %s: %s held", title, units.Count(len(c.Gates), "gate"))
}

// Value gives one side of a Change.
func Value(text string) string {
	if text == "" {
		return "(none)"
	}
	return text
}

// Inert keeps a CI runner from taking a line of a log for a command. GitHub's obeys "::" after leading spaces, and the
// older "##[" anywhere.
func Inert(line string) string {
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		line = strings.Replace(line, "::", `\x3a:`, 1)
	}
	return strings.ReplaceAll(line, "##[", `#\x23[`)
}

// Side names a side of a comparison, with its own settings.
func Side(s report.Side) string {
	parts := append([]string{s.Name}, s.BuildArgs...)
	if s.Commit != "" {
		parts[0] += fmt.Sprintf(" (%.12s)", s.Commit)
	}
	if !s.Caches {
		parts = append(parts, "cache mounts off")
	}
	return strings.Join(parts, ", ")
}

// StepBytes is what a compared step added on one side, which is nothing if the side lacks it or it does not ship.
func StepBytes(s *report.StepRef) int64 {
	if s == nil || s.Bytes == nil {
		return 0
	}
	return *s.Bytes
}
