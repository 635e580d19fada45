package contract

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/update"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// Prober runs a probe in a new container of the image.
type Prober func(ctx context.Context, title string, p helper.Probe, c helper.Confinement) ([]helper.Outcome, error)

// Subject is an image, and what checks may ask about it. A check that needs a function which is nil ends in an error.
type Subject struct {
	Image *image.Image
	Probe Prober
	// Foreign reports whether the image is for another architecture than the engine's host. It is asked only after a probe.
	Foreign func() bool
	// Base gives the diff IDs of a pinned image. The empty reference stands for the one that Image was built on.
	Base func(ctx context.Context, ref string) ([]digest.Digest, error)
	// Listing gives the whole that Image is one platform of.
	Listing func(ctx context.Context) (oci.Listing, error)
	// Release is the image that users already have. If it is nil, ReleaseErr may say why; see NoRelease.
	Release    *update.Release
	ReleaseErr error
}

// Evaluate gives a verdict on each check that applies to the image's platform. No verdict stops another check.
func (c *Contract) Evaluate(ctx context.Context, subject Subject) []report.Check {
	here := subject.Image.OCI().Platform()
	checks := slices.DeleteFunc(slices.Clone(c.checks), func(c *check) bool { return !c.appliesTo(here) })

	if len(checks) == 0 {
		return []report.Check{{
			Name: "the contract applies", Kind: "when", Status: report.Error, File: c.File,
			Error: fmt.Sprintf("no check applies to %s, so nothing was proved; add one", oci.FormatPlatform(here)),
		}}
	}

	if IsNoRelease(subject.ReleaseErr) {
		checks = slices.DeleteFunc(checks, (*check).limitsOnlyUpdate)
	}
	return evaluateAll(ctx, subject, checks)
}

// evaluateAll runs the probes side by side, and meanwhile the other checks, which share one pass over the layers.
func evaluateAll(ctx context.Context, subject Subject, checks []*check) []report.Check {
	shared := newEvaluation(ctx, subject)
	results := make([]report.Check, len(checks))

	var probes sync.WaitGroup
	var waiting []*evaluation // for the contents of files
	for i, c := range checks {
		results[i] = report.Check{Name: c.title(), Kind: c.kindName, Status: report.Pass, File: c.file, Line: c.line}
		e := shared.into(&results[i])
		if c.isProbe() {
			probes.Go(func() { e.abort(c.kind.evaluate(e)) })
			continue
		}

		started := time.Now()
		e.abort(c.kind.evaluate(e))
		results[i].Seconds = time.Since(started).Seconds()
		if e.afterReading != nil {
			waiting = append(waiting, e)
		}
	}

	started := time.Now()
	readErr := shared.sinks.fill(ctx, subject.Image)
	for _, e := range waiting {
		e.resume(readErr)
		e.result.Seconds += time.Since(started).Seconds()
	}
	probes.Wait()

	hideVariables(results, subject.Image.OCI().Config.Config.Env)
	for i := range results {
		requireEvidence(&results[i])
	}
	return results
}

// newEvaluation gives what the checks of one image share. Whatever is costly is worked out once, when it is first asked for.
func newEvaluation(ctx context.Context, subject Subject) evaluation {
	img := subject.Image
	tree := img.Tree()

	return evaluation{
		ctx:      ctx,
		subject:  subject,
		Image:    img,
		tree:     tree,
		paths:    sync.OnceValue(tree.CountPaths),
		accounts: sync.OnceValues(func() (account.DB, error) { return img.Accounts(ctx) }),
		packages: sync.OnceValues(func() ([]image.Package, error) { return img.Packages(ctx) }),
		sinks:    sinks{},
	}
}

// into gives a copy for the check that has this result.
func (e evaluation) into(result *report.Check) *evaluation {
	e.result = result
	return &e
}

// requireEvidence sees every verdict last, so that no kind of check can pass without saying what it saw.
func requireEvidence(result *report.Check) {
	result.Evidence = phrase.Shorten(result.Evidence, maxText)

	if result.Status == report.Pass && result.Evidence == "" {
		result.Status = report.Error
		result.Error = "the check examined nothing, so it proves nothing; give it a rule"
	}
}
