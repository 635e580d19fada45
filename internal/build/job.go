package build

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/layerproof/layerproof/internal/build/steps"
	"github.com/layerproof/layerproof/internal/build/why"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/image/size"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// job is what becomes of a target in a run.
type job struct {
	target *Target
	result report.Image

	plan     *plan.Plan        // the one that was built
	mounts   caches.Result     // the cache mounts that were added to it
	attempts []*steps.Recorder // the log of each try at building it

	ingredients *why.Build // of the plan that was built
	times       jobTimes

	image  *image.Image  // nil if it could not be built
	sealed chan struct{} // closed once image is final
}

func newJob(t *Target) *job {
	return &job{
		target: t,
		sealed: make(chan struct{}),
		result: report.Image{
			Name:       t.Name,
			Platform:   oci.FormatPlatform(t.Platform),
			Status:     report.Pass,
			Steps:      []report.Step{},
			Checks:     []report.Check{},
			Contract:   t.Spec.Contract.Value,
			Bases:      basesOf(t.Draft),
			Dockerfile: t.input.Redacted(),
			Warnings:   slices.Clone(t.Draft.Warnings),
		},
	}
}

// wait gives the job's image once it is sealed, or nil if it could not be built.
func (j *job) wait() *image.Image {
	<-j.sealed
	return j.image
}

// wasPulled reports whether the image's published copy was taken in place of a build.
func (j *job) wasPulled() bool { return j.result.Reuse != nil && j.result.Reuse.Pulled }

func (j *job) warn(warnings ...report.Problem) {
	j.result.Warnings = append(j.result.Warnings, warnings...)
}

// runJob makes a job's image and checks it. The images that are built on it do not wait for the checks.
func (r *Run) runJob(ctx context.Context, j *job) {
	defer func() { j.times.ended = time.Now() }()

	r.makeImage(ctx, j)
	j.times.sealed = time.Now()
	if j.image == nil {
		return
	}

	var measuring sync.WaitGroup
	var update *report.Update
	var updateErr error
	measuring.Go(func() { update, updateErr = r.measureUpdate(ctx, j) })
	measuring.Go(func() { r.measureMounts(ctx, j) })
	if !j.wasPulled() { // a pulled image was checked before it was accepted
		r.check(ctx, j)
	}
	measuring.Wait()
	j.noteUpdate(update, updateErr)
}

// makeImage gives a job its image or its error, and lets those that wait for it go on.
func (r *Run) makeImage(ctx context.Context, j *job) {
	defer close(j.sealed)

	if err := r.pullOrBuild(ctx, j); err != nil {
		j.fail(workspace.ExplainFullCache(err))
		return
	}
	j.describeImage(ctx)
}

func (r *Run) pullOrBuild(ctx context.Context, j *job) error {
	err := r.waitForBases(j)
	j.times.begun = time.Now()
	if err != nil {
		return err
	}

	if r.trial == nil {
		if err := r.reuse(ctx, j); err != nil {
			return err
		}
	}
	if j.wasPulled() {
		return nil
	}
	return r.build(ctx, j)
}

func (r *Run) waitForBases(j *job) error {
	var err error
	for _, need := range j.target.needs {
		if r.jobs[need].wait() == nil {
			err = problem.At(j.target.input.File, 0, "not built, since %s, which it needs, could not be", need.Name)
		}
	}
	return err
}

// describeImage reports the image's digest and sizes, and what is wrong with it whatever its contract says.
func (j *job) describeImage(ctx context.Context) {
	j.result.Digest = j.image.OCI().Descriptor.Digest.String()
	j.result.Size = new(j.image.Sizes())
	j.result.Layers = j.image.LayerSizes()
	j.result.Folders = size.Folders(j.image)

	j.warn(imageWarnings(ctx, j.image)...)
	for _, cache := range size.CachesInView(j.image) {
		if cache.Origin.File == j.target.input.File {
			j.warn(problem.At(cache.Origin.File, cache.Origin.Line,
				"%s ships, a cache of %s; delete it in this step, or leave it to a cache mount", cache.Path, units.Bytes(cache.Saves))...)
		}
	}
}

// fail leaves the job without an image. The first problem in err is its error, and the rest are warnings.
func (j *job) fail(err error) {
	// An engine's message may quote a URL or a command.
	problems := problem.Of(err)
	for i := range problems {
		problems[i].Message = secretscan.Redact(problems[i].Message)
	}

	j.image = nil
	j.result.Status = report.Error
	j.result.Error = &problems[0]
	j.warn(problems[1:]...)
}
