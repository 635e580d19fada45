package build

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"slices"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

const (
	epochArg = "SOURCE_DATE_EPOCH"
	// defaultEpoch is 1980-01-02. Zip files, and so Python's wheels, can hold no earlier year in any time zone.
	defaultEpoch = "315619200"
)

// WithFixedEpoch gives the options a SOURCE_DATE_EPOCH, unless the environment or a build argument has one.
func WithFixedEpoch(opts workspace.Options) workspace.Options {
	if opts.Environment.Getenv(epochArg) == "" {
		opts.BuildArgs = append([]string{epochArg + "=" + defaultEpoch}, opts.BuildArgs...)
	}
	return opts
}

// TrialOptions say what a trial shares with other trials.
type TrialOptions struct {
	// MountScope is that of every cache mount, the Dockerfile's own included. A new one starts them empty.
	MountScope string
	// Edited is a file of the host. If set, only the steps that depend on it must run. Otherwise all must.
	Edited string
	// LastingSalt is for the other steps, which may be cached from a trial that had the same.
	LastingSalt string
	// Since, if set, is a trial whose images stand for the release that users have.
	Since *Run
}

// trial is a build that shares no cache with the user's. Each step gets a salt: a value that changes its cache key and
// nothing that it makes.
type trial struct {
	mountScope  string
	edited      string
	lastingSalt string
	freshSalt   string           // for the steps that must run
	rebuilt     map[*Target]bool // the targets in which some step must run
	since       *Run
}

// saltFor has the target's name in it, so that no image is timed on the work of another.
func (tr *trial) saltFor(t *Target, mustRun bool) string {
	salt := tr.lastingSalt
	if mustRun {
		salt = tr.freshSalt
	}
	return salt + t.Name + t.architecture()
}

// BuildTrial builds every target apart from the user's caches, one at a time so that none slows another. It checks no
// contract. It gives the run even with an error, so that its mounts can be discarded.
func (p *Project) BuildTrial(ctx context.Context, opts TrialOptions) (*Run, error) {
	r := p.newRun()
	r.trial = &trial{
		mountScope:  opts.MountScope,
		edited:      opts.Edited,
		lastingSalt: opts.LastingSalt,
		freshSalt:   rand.Text(),
		rebuilt:     map[*Target]bool{},
		since:       opts.Since,
	}

	for _, t := range p.Targets {
		j := r.jobs[t]
		r.makeImage(ctx, j)
		if j.image == nil {
			return r, problem.List{*j.result.Error}
		}
		if err := r.trial.requireStepsRan(j); err != nil {
			return r, err
		}
	}
	return r, nil
}

// saltSteps decides which of a job's steps must run in this trial.
func (r *Run) saltSteps(ctx context.Context, j *job) (err error) {
	tr := r.trial

	var readers []*plan.Node
	if tr.edited != "" {
		readers, err = j.plan.Readers(ctx, tr.edited)
		if err != nil {
			return err
		}
	}

	// A node comes after its inputs, so one pass is enough.
	mustRun := map[*plan.Node]bool{}
	for _, n := range j.plan.Nodes() {
		afterRerun := slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return mustRun[input] })
		mustRun[n] = tr.edited == "" || slices.Contains(readers, n) || afterRerun || r.isRebuiltBase(j.target, n)
	}
	tr.rebuilt[j.target] = mustRun[j.plan.Root]

	j.plan.Salt(func(n *plan.Node) string { return tr.saltFor(j.target, mustRun[n]) })
	return nil
}

// isRebuiltBase reports whether a node is an image of the project in which this trial ran some step.
func (r *Run) isRebuiltBase(t *Target, n *plan.Node) bool {
	if n.Base == nil {
		return false
	}

	img := r.project.baseImage(t.Spec, n.Base.Ref)
	return img != nil && r.trial.rebuilt[r.project.Target(img.Name, n.Base.Config.Platform)]
}

// requireStepsRan does not take it on trust that the engine heeded the salt.
func (tr *trial) requireStepsRan(j *job) error {
	fresh := tr.saltFor(j.target, true)
	for i, step := range j.plan.Steps {
		mustRun := slices.ContainsFunc(step.Nodes, func(n *plan.Node) bool { return n.Salt == fresh })
		if mustRun && j.result.Steps[i].Status == report.Cached {
			return problem.At(j.target.input.File, step.Line, "the step came from the engine's cache when it should have run, so its time would be false")
		}
	}
	return nil
}

// DiscardMounts frees what a trial's mounts hold, so that the engine does not evict the user's caches in their place.
func (r *Run) DiscardMounts(ctx context.Context) {
	byID := map[string]*pb.CacheOpt{}
	for _, j := range r.jobs {
		if j.plan == nil {
			continue
		}
		for _, m := range j.plan.Caches() {
			byID[m.ID] = m
		}
	}
	if len(byID) == 0 || ctx.Err() != nil {
		return
	}

	mounts := slices.Collect(maps.Values(byID))
	if err := runMountJob(ctx, r.ws.Engine, helper.Clear, mounts, nil, io.Discard); err != nil {
		r.ws.Display.Notef("warning: the temporary cache mounts were not emptied: %v", err)
	}
}
