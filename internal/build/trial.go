package build

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// defaultEpoch is 1980-01-02. Zip files, and so Python's wheels, can hold no earlier year in any time zone.
const defaultEpoch = "315619200"

// withEpoch gives the options a fixed SOURCE_DATE_EPOCH, unless the environment or a build argument has one.
func withEpoch(opts Options) Options {
	if os.Getenv(epochArg) == "" {
		opts.BuildArgs = append([]string{epochArg + "=" + defaultEpoch}, opts.BuildArgs...)
	}
	return opts
}

// trial is a build that shares no cache with the user's. Its steps are salted, which changes their cache keys and
// nothing that they make.
type trial struct {
	// scope is that of every cache mount, the Dockerfile's own included.
	scope string
	// lasting salts the steps that may be cached from trial to trial, and fresh those that must run.
	lasting, fresh string
	// edited is a file of the host. If set, only the steps that depend on it must run.
	edited string
	// rerun has the targets in which some step must run.
	rerun map[*target]bool
}

func newTrial(scope, lasting, edited string) *trial {
	return &trial{scope: scope, lasting: lasting, fresh: rand.Text(), edited: edited, rerun: map[*target]bool{}}
}

func (t *trial) salt(ctx context.Context, r *run, j *job) error {
	var readers []*plan.Node
	if t.edited != "" {
		var err error
		if readers, err = j.plan.Readers(ctx, t.edited); err != nil {
			return err
		}
	}
	stale := map[*plan.Node]bool{}
	for _, n := range j.plan.Nodes() {
		stale[n] = t.edited == "" || slices.Contains(readers, n) || slices.ContainsFunc(n.Inputs, func(in *plan.Node) bool { return stale[in] })
		if n.Base != nil && r.projectImage(n.Base.Ref) != nil {
			stale[n] = stale[n] || t.rerun[r.target(r.projectImage(n.Base.Ref).Name, n.Base.Config.Platform)]
		}
	}
	t.rerun[j.target] = stale[j.plan.Root]
	// With the target's name in it, no image is timed on the work of another.
	j.plan.Salt(func(n *plan.Node) string {
		return map[bool]string{true: t.fresh, false: t.lasting}[stale[n]] + j.Name + j.architecture()
	})
	return nil
}

// try builds every target, one at a time so that none slows another.
func (p *project) try(ctx context.Context, t *trial) (*run, error) {
	r := p.newRun(t)
	for _, target := range p.targets {
		j := r.jobs[target]
		r.obtain(ctx, j)
		if close(j.sealed); j.image == nil {
			return r, problem.List{*j.result.Error}
		}
		for i, s := range j.plan.Steps {
			mustRun := slices.ContainsFunc(s.Nodes, func(n *plan.Node) bool { return n.Salt == t.fresh+j.Name+j.architecture() })
			if mustRun && j.result.Steps[i].Status == report.Cached {
				return r, problem.At(j.input.File, s.Line, "the step came from the engine's cache when it should have run, so its time would be false")
			}
		}
	}
	return r, nil
}

// discardMounts frees what a trial's mounts hold, so that the engine does not evict the user's caches in their place.
func (r *run) discardMounts(ctx context.Context) {
	mounts := map[string]*pb.CacheOpt{}
	for _, j := range r.jobs {
		if j.plan != nil {
			for _, m := range j.plan.Caches() {
				mounts[m.ID] = m
			}
		}
	}
	if len(mounts) == 0 || ctx.Err() != nil {
		return
	}
	if err := r.tend(ctx, helper.Clear, slices.Collect(maps.Values(mounts)), nil, io.Discard); err != nil {
		r.display.Notef("warning: the temporary cache mounts were not emptied: %v", err)
	}
}
