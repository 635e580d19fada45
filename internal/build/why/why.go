// Package why says why each step of a build ran, or would run.
//
// A Build has hashes of all that goes into each step's cache key, and a Record keeps those for later runs. Explain and
// Predict pair the steps with those of an earlier record, and name what differs. Causes then sums up a whole project.
package why

import (
	"context"
	"maps"
	"slices"

	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// Build is one image on one platform, as it was or would be built.
type Build struct {
	opts   Options
	plan   *plan.Plan
	steps  []*step // each after those that it needs
	record Record
}

// Options say what a Build belongs to.
type Options struct {
	Image, Platform string
	// IgnoreFile is the file that advice tells the user to edit.
	IgnoreFile string
	// Sealing describes the settings that change the image's layers after its last step.
	Sealing string
	// BuildOf gives the build that makes a base, or nil for an outside image.
	BuildOf func(*plan.Base) *Build
}

// step is a step, or an image that steps use.
type step struct {
	plan.Ingredients
	build   *Build
	parent  *step // nil for scratch
	sources []*step
	// base is the build that makes the image, if that is of the project.
	base *Build

	now    *stepRecord
	before *stepRecord // nil if the earlier run had no such step

	// fate says whether it ran or, in a plan, would.
	fate report.Prediction
	// changes are the differences that have made no step run yet: its own, and those of the cached steps above it.
	changes []change
	why     *report.Why
	// cause is what its cost counts towards. Upstream has that and every other cause among the steps that it needs.
	cause    *cause
	upstream []*cause
}

// Read takes the ingredients of a plan that has not been edited. Note then adds what the edits did.
func Read(ctx context.Context, pl *plan.Plan, opts Options) (*Build, error) {
	all, err := pl.Ingredients(ctx)
	if err != nil {
		return nil, err
	}

	b := &Build{opts: opts, plan: pl}
	for _, in := range all {
		s := &step{Ingredients: in, build: b, fate: report.WillNotRun}
		if in.Parent >= 0 {
			s.parent = b.steps[in.Parent]
		}
		for _, position := range in.Sources {
			s.sources = append(s.sources, b.steps[position])
		}
		if in.Base != nil {
			s.base = opts.BuildOf(in.Base)
		}
		b.steps = append(b.steps, s)
	}
	return b, nil
}

// Setting is something from outside the Dockerfile that is in a step's cache key.
type Setting string

// The settings.
const (
	Engine      Setting = "engine"
	CacheMounts Setting = "cache mounts"
	CABundle    Setting = "CA bundle"
	SecretSalt  Setting = "secret"
)

// Note gives the steps a setting. Its text is "" for a step that does not have it.
func (b *Build) Note(setting Setting, text func(*plan.Node) string) {
	for _, s := range b.steps {
		if s.Step == nil {
			continue
		}
		if text := text(s.Step.Node()); text != "" {
			s.Values = append(s.Values, plan.Value{Kind: plan.Setting, Name: string(setting), Text: text})
		}
	}
}

// Explain gives each of the results that ran its why. They are in the order of the plan's steps. The builds of the
// image's bases must have been explained before.
func (b *Build) Explain(earlier *Earlier, results []report.Step) {
	positions := map[*plan.Step]int{}
	for i, s := range b.plan.Steps {
		positions[s] = i
	}

	b.makeRecord(func(s *step) string { return layersHash(s.Base.Config.RootFS.DiffIDs) })
	b.compare(earlier)

	for _, s := range b.steps {
		if s.Step == nil {
			if s.base != nil && len(s.changes) > 0 {
				s.followBase()
			}
			continue
		}

		result := &results[positions[s.Step]]
		s.noteResult(result)
		s.explain(earlier, "which ran")
		result.Why = s.why
	}
}

// noteResult keeps the cost of a step that ran. One that did not keeps its cost from when it last did.
func (s *step) noteResult(result *report.Step) {
	s.now.Finished = result.Status != report.Failed && result.Status != report.Stopped
	if result.Status != report.Ran && result.Status != report.Failed {
		return
	}

	s.fate = report.WillRun
	s.now.Seconds, s.now.Bytes = 0, 0
	if result.Seconds != nil {
		s.now.Seconds = *result.Seconds
	}
	if result.Bytes != nil {
		s.now.Bytes = *result.Bytes
	}
}

// followBase makes an image of the project stand for the last of its steps.
func (s *step) followBase() {
	if top := s.base.top(); top != nil && top.runs() {
		s.fate = top.fate
		s.cause = top.cause
		s.upstream = top.upstream
	}
}

// top gives what makes the image's file system, or nil if that is empty.
func (b *Build) top() *step {
	if len(b.steps) == 0 {
		return nil
	}
	return b.steps[len(b.steps)-1]
}

func (s *step) runs() bool { return s.fate != report.WillNotRun }

// inputs lists what the step needs, its parent first.
func (s *step) inputs() []*step {
	if s.parent == nil {
		return s.sources
	}
	return slices.Concat([]*step{s.parent}, s.sources)
}

// origin gives the image that the step's layers stand on, or nil for scratch.
func (s *step) origin() *step {
	for s != nil && s.Base == nil {
		s = s.parent
	}
	return s
}

// differs reports whether the step's cache key is another than in the earlier run.
func (s *step) differs() bool { return s.before == nil || s.before.Key != s.now.Key }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
