package text

import (
	"fmt"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/summary"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *printer) plan(plan *report.Plan) {
	p.causes("Why steps would run", summary.OfPlan(plan, p.verbose))
	for _, img := range plan.Images {
		p.plannedImage(img)
		p.line("")
	}

	p.footnotes()
	p.line("%s: %s to build on %s; nothing was built", plan.Project, units.Count(len(plan.Images), "image"), plan.Engine)
}

func (p *printer) plannedImage(img report.PlannedImage) {
	p.line("%s  %s  contract: %s", img.Name, img.Platform, phrase.Value(img.Contract))
	p.bases(img.Bases)

	p.plannedSteps(img)
	p.plannedMounts(img.Mounts)
	p.leftAlone(img.LeftAlone)
	for _, folder := range img.LeftOut {
		p.line("  left out of the context, since Layerproof wrote it: %s", folder)
	}
	p.warnings(img.Warnings)
}

// plannedMounts gives one line to all the tools that are mounted for the same user on the same lines.
func (p *printer) plannedMounts(mounts []report.Mount) {
	var uses []string // in the order in which they first appear
	tools := map[string][]string{}
	for _, m := range mounts {
		lines := strings.Trim(fmt.Sprint(m.Lines), "[]")
		use := fmt.Sprintf("as %s on lines %s", m.User, phrase.Shorten(lines, 60))
		if tools[use] == nil {
			uses = append(uses, use)
		}
		tools[use] = append(tools[use], m.Tool)
	}

	for _, use := range uses {
		p.line("  cache mounts %s: %s", use, strings.Join(tools[use], ", "))
	}
}

func (p *printer) pins(pins *report.Pins) {
	p.changes("", pins.Changes)
	for _, stale := range pins.Stale {
		p.line("%s", problem.Line(stale))
	}

	if pins.Passed {
		p.line("PASS %s: the lock file matches the Dockerfiles, with %s", pins.Project, units.Count(len(pins.Pinned), "pin"))
	} else {
		p.line("FAIL %s: the lock file does not match the Dockerfiles", pins.Project)
	}
}
