package phrase

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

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
		return "within the noise" + pValue(m.P)
	default:
		return Percent(m.Percent) + pValue(m.P)
	}
}

func pValue(p *float64) string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf(" (p=%.3f)", *p)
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

	builds := fmt.Sprintf("%s, mode %s, %s for each side in the order %s.", c.Engine, mode, units.Count(c.Runs, "run"), c.Order)
	statistics := fmt.Sprintf("Times are medians with %.0f%% intervals; a difference counts below p=%g (Mann-Whitney U).", c.Confidence*100, c.Alpha)
	return builds + " " + statistics
}

// Contract gives one side's contract result.
func Contract(c *report.ContractResult) string {
	if c == nil {
		return "none"
	}
	return fmt.Sprintf("%s (%s)", c.Status, tally(c.Checks, c.Skipped))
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
	case len(c.Gates) == 0:
		return fmt.Sprintf("PASS %s: compared, with no gate set", title)
	default:
		return fmt.Sprintf("PASS %s: %s held", title, units.Count(len(c.Gates), "gate"))
	}
}

// Side names a side of a comparison, with its own settings.
func Side(s report.Side) string {
	name := s.Name
	if s.Commit != "" {
		name += fmt.Sprintf(" (%.12s)", s.Commit)
	}

	parts := append([]string{name}, s.BuildArgs...)
	if !s.Caches {
		parts = append(parts, "cache mounts off")
	}
	return strings.Join(parts, ", ")
}

// IsAlike reports whether a step is on both sides, adds the same bytes, and was cached or took the same within the noise.
func IsAlike(s report.StepComparison) bool {
	if s.A == nil || s.B == nil || StepBytes(s.A) != StepBytes(s.B) {
		return false
	}

	for _, m := range []*report.Measure{&s.Time, s.CPU, s.PeakMemory} {
		if m != nil && m.Verdict != report.Noise && (m.A != nil || m.B != nil) {
			return false
		}
	}
	return true
}

// StepBytes is what a compared step added on one side, which is nothing if the side lacks it or it does not ship.
func StepBytes(s *report.StepRef) int64 {
	if s == nil || s.Bytes == nil {
		return 0
	}
	return *s.Bytes
}
