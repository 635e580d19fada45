package html

import (
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

type runView struct {
	*report.Run
	Views []imageView
	// Troubled and Warned say whether their sections have anything to show.
	Troubled, Warned bool
}

type imageView struct {
	report.Image
	Anchor   string
	Failures []failure
	Timeline *timeline
	Listing  []sourceLine
}

func newRun(r *report.Run) runView {
	run := runView{Run: r, Troubled: len(r.Errors) > 0}
	for i, img := range r.Images {
		view := imageView{Image: img, Anchor: imageAnchor(i), Timeline: newTimeline(img.Steps), Listing: listing(img)}
		view.Failures = failures(img.Name+" "+img.Platform, view.Anchor, img.Checks)
		run.Views = append(run.Views, view)
		run.Troubled = run.Troubled || img.Error != nil || len(view.Failures) > 0
		run.Warned = run.Warned || len(img.Warnings) > 0
	}
	return run
}

// Passed is for the template.
func (v imageView) Passed() string { return phrase.Passed(v.Image) }
