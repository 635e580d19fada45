// Package summary picks what a report opens with, so that every format leads with the same things: why steps ran, what
// an update costs, where the time went and where the bytes are.
package summary

import (
	"cmp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// mostListed is the length of each list.
const mostListed = 5

// Summary is the few things that matter most in a run.
type Summary struct {
	Causes  Causes
	Updates []Update
	Slowest []Step
	Largest []Layer
	Chain   Chain
}

// Place says where in the project something is.
type Place struct {
	// Image has the platform too, if the run has several. It is empty if the run has one image.
	Image string
	// Line is such as "Dockerfile:7".
	Line string
}

func (p Place) String() string {
	if strings.HasPrefix(p.Line, p.Image+"/") { // web/Dockerfile says whose it is
		return p.Line
	}
	return strings.TrimSpace(p.Image + " " + p.Line)
}

// Update is that of one image.
type Update struct {
	report.Update
	Image string
	// Download is that of the whole image.
	Download int64
}

// Step is one of the slowest.
type Step struct {
	report.Step
	Place Place
}

// Layer is one of the largest.
type Layer struct {
	report.Layer
	Place Place
}

// Of sums a run up. With verbose, it leaves out no root cause and no link of the chain.
func Of(r *report.Run, verbose bool) Summary {
	if !wasBuilt(r) {
		return Summary{}
	}

	var names labels
	for _, img := range r.Images {
		names.add(img.Platform)
	}

	return Summary{
		Causes:  newCauses(r.Causes, names, verbose),
		Updates: updates(r.Images, names),
		Slowest: slowest(r.Images, names),
		Largest: largest(r.Images, names),
		Chain:   newChain(r.Chain, names, verbose),
	}
}

// wasBuilt reports whether a run made images. One that only checked an image has no more to sum up than that image's
// own part of the report says.
func wasBuilt(r *report.Run) bool {
	return slices.ContainsFunc(r.Images, func(img report.Image) bool { return len(img.Steps) > 0 || img.Reuse != nil })
}

// HasSlowedStep reports whether a time in the summary has the mark that phrase.SlowedNote explains.
func (s Summary) HasSlowedStep() bool {
	return slices.ContainsFunc(s.Slowest, func(step Step) bool { return phrase.WasSlowed(step.Step) })
}

func updates(images []report.Image, names labels) []Update {
	var all []Update
	for _, img := range images {
		if img.Update != nil && img.Size != nil {
			all = append(all, Update{Update: *img.Update, Image: names.full(img.Name, img.Platform), Download: img.Size.Download})
		}
	}
	return all
}

func slowest(images []report.Image, names labels) []Step {
	var all []Step
	for _, img := range images {
		for _, s := range img.Steps {
			if s.Status != report.Cached && s.Seconds != nil && *s.Seconds > 0 {
				place := Place{Image: names.ifNeeded(img.Name, img.Platform), Line: problem.Place(s.File, s.Line)}
				all = append(all, Step{Step: s, Place: place})
			}
		}
	}

	slices.SortStableFunc(all, func(a, b Step) int { return cmp.Compare(*b.Seconds, *a.Seconds) })
	return all[:min(len(all), mostListed)]
}

// largest lists a layer that several images share once. Bases come first in a run, so that is under the one that made it.
func largest(images []report.Image, names labels) []Layer {
	var all []Layer
	seen := map[string]bool{}
	for _, img := range images {
		for _, l := range img.Layers {
			if l.Stored > 0 && !seen[l.Digest] {
				place := Place{Image: names.ifNeeded(img.Name, img.Platform), Line: phrase.Place(l.Origin)}
				all = append(all, Layer{Layer: l, Place: place})
			}
			seen[l.Digest] = true
		}
	}

	slices.SortStableFunc(all, func(a, b Layer) int { return cmp.Compare(b.Download, a.Download) })
	return all[:min(len(all), mostListed)]
}

// labels name images as briefly as still tells them apart.
type labels struct {
	images    int
	platforms []string
}

func (l *labels) add(platform string) {
	l.images++
	if !slices.Contains(l.platforms, platform) {
		l.platforms = append(l.platforms, platform)
	}
}

func (l *labels) full(name, platform string) string {
	if len(l.platforms) > 1 {
		return strings.TrimSpace(name + " " + platform)
	}
	return name
}

func (l *labels) ifNeeded(name, platform string) string {
	if l.images == 1 {
		return ""
	}
	return l.full(name, platform)
}
