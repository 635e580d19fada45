package html

import (
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/summary"
	"github.com/layerproof/layerproof/report"
)

// runView is what the template "run" shows.
type runView struct {
	*report.Run
	Summary summary.Summary
	Views   []imageView

	HasFailures bool
	HasWarnings bool
}

// imageView is what the template "image" shows.
type imageView struct {
	report.Image
	Anchor string
	// Unfolded is set if the image's details are shown when the page opens.
	Unfolded bool
	Failures []failure
	Timeline *timeline
	Listing  []sourceLine
}

func newRun(r *report.Run, verbose bool) runView {
	run := runView{Run: r, Summary: summary.Of(r, verbose), HasFailures: len(r.Errors) > 0}
	for i, img := range r.Images {
		view := newImage(img, imageAnchor(i))
		view.Unfolded = verbose || len(r.Images) == 1
		run.Views = append(run.Views, view)

		if img.Error != nil || len(view.Failures) > 0 {
			run.HasFailures = true
		}
		if len(img.Warnings) > 0 {
			run.HasWarnings = true
		}
	}
	return run
}

func newImage(img report.Image, anchor string) imageView {
	img.Mounts = phrase.UsedMounts(img.Mounts)
	return imageView{
		Image:    img,
		Anchor:   anchor,
		Failures: failures(img.Name+" "+img.Platform, anchor, img.Checks),
		Timeline: newTimeline(img.Steps),
		Listing:  listing(img),
	}
}

// Passed counts the checks that passed, as in "3 of 4".
func (v imageView) Passed() string { return phrase.Passed(v.Image) }

// Cached counts the steps that came from the cache.
func (v imageView) Cached() int { return countCached(v.Steps) }
