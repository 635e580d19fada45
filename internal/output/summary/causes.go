package summary

import (
	"fmt"
	"strings"

	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Causes are the costliest root causes.
type Causes struct {
	Listed []Cause
	// More counts the rest.
	More int
}

// Cause is a root cause.
type Cause struct {
	report.Cause
	// Label names the image, unless there is only one.
	Label string
}

// OfPlan gives the root causes that a plan predicts.
func OfPlan(p *report.Plan, verbose bool) Causes {
	var names labels
	for _, img := range p.Images {
		names.add(img.Platform)
	}
	return newCauses(p.Causes, names, verbose)
}

func newCauses(all []report.Cause, names labels, verbose bool) Causes {
	var causes Causes
	for _, c := range all {
		if len(causes.Listed) == mostListed && !verbose {
			causes.More++
			continue
		}
		causes.Listed = append(causes.Listed, Cause{Cause: c, Label: names.ifNeeded(c.Image, c.Platform)})
	}
	return causes
}

// Sentence gives "README.md changed → line 7 `COPY . .` → 3 steps, 94.0 s, 180.0 MB". The instruction is as the format
// shows it, and quote is for the other text that comes from the project.
func (c Cause) Sentence(instruction string, quote func(string) string) string {
	place := fmt.Sprintf("line %d %s", c.Line, instruction)
	if c.Label != "" {
		place = quote(c.Label) + " " + place
	}
	if c.Elsewhere > 0 {
		place += " and " + units.Count(c.Elsewhere, "other place")
	}
	return quote(c.Text) + " → " + place + " → " + c.Cost()
}

// Plain is Sentence for a format that has no markup.
func (c Cause) Plain(instruction string) string {
	return c.Sentence("`"+instruction+"`", func(text string) string { return text })
}

// Cost gives the steps, their time and their bytes. A plan may not know the last two.
func (c Cause) Cost() string {
	parts := []string{units.Count(c.Steps, "step")}
	if c.Seconds > 0 {
		parts = append(parts, units.Seconds(c.Seconds))
	}
	if c.Bytes > 0 {
		parts = append(parts, units.Bytes(c.Bytes))
	}
	return strings.Join(parts, ", ")
}
