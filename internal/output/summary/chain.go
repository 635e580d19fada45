package summary

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// The chain lists at most so many links, and none that took less than this share of its time.
const (
	mostLinks  = 8
	leastShare = 0.02
)

// Chain is the work that set a run's total time.
type Chain struct {
	// Links are the longer ones, in the order in which they were done.
	Links []Link
	// Shorter counts the rest.
	Shorter        int
	ShorterSeconds float64
	Seconds        float64
}

// Link is a step, or other work such as an export.
type Link struct {
	report.ChainLink
	Place Place
	// Start is how far into the chain it began.
	Start float64
}

var work = map[string]string{
	"prepare": "plan, and fetch the bases",
	"pull":    "pull the published image",
	"engine":  "the engine's work outside the steps",
	"export":  "export the layers",
	"seal":    "seal the image",
	"checks":  "check the contract",
	"write":   "write the output",
}

// Work says what a link that is no step did.
func (l Link) Work() string { return cmp.Or(work[l.Kind], l.Kind) }

func newChain(all []report.ChainLink, names labels, verbose bool) Chain {
	var chain Chain
	links := make([]Link, len(all))
	for i, l := range all {
		links[i] = Link{ChainLink: l, Start: chain.Seconds}
		links[i].Place = Place{Image: names.ifNeeded(l.Image, l.Platform), Line: problem.Place(l.File, l.Line)}
		chain.Seconds += l.Seconds
	}
	if verbose {
		chain.Links = links
		return chain
	}

	slices.SortStableFunc(links, func(a, b Link) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for i, l := range links {
		// The longest is listed even in a chain of many equal links.
		if i == 0 || i < mostLinks && l.Seconds >= leastShare*chain.Seconds {
			chain.Links = append(chain.Links, l)
			continue
		}
		chain.Shorter++
		chain.ShorterSeconds += l.Seconds
	}

	slices.SortStableFunc(chain.Links, func(a, b Link) int { return cmp.Compare(a.Start, b.Start) })
	return chain
}
