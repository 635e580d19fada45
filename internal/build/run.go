package build

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/update"
	"github.com/layerproof/layerproof/report"
)

// Run is one pass over a project's targets, with a job for each.
type Run struct {
	ws      *workspace.Workspace
	project *Project
	jobs    map[*Target]*job
	ledger  *secrets.Ledger
	// releases are the images that users have, by target; see release.
	releases workspace.Memo[*update.Release]
	// trial is set when the pass is one of several that are timed or compared.
	trial *trial
}

func (p *Project) newRun() *Run {
	r := &Run{ws: p.ws, project: p, jobs: map[*Target]*job{}, ledger: secrets.NewLedger(p.ws.Cache)}
	for _, t := range p.Targets {
		r.jobs[t] = newJob(t)
	}
	return r
}

// Build builds and checks a prepared project, and fills result in. A failed step and a broken contract are in result,
// and are no error.
func (p *Project) Build(ctx context.Context, result *report.Run) (*Run, error) {
	if err := p.reserveOutput(); err != nil {
		return nil, err
	}

	if err := p.readCheckout(ctx); err != nil {
		return nil, err
	}

	result.Engine = p.ws.Engine.Traits().Name
	if err := p.ws.Engine.Connect(ctx); err != nil {
		return nil, err
	}

	r := p.newRun()
	err := r.runJobs(ctx)
	result.Causes = r.explainSteps()
	result.Chain = r.chain()
	r.markSlowedSteps()
	for _, t := range p.Targets {
		result.Images = append(result.Images, r.Result(t))
	}

	result.Passed = err == nil && result.Status() == report.Pass
	return r, err
}

// runJobs builds and checks every target, each as soon as its bases are sealed. Archives are written meanwhile.
func (r *Run) runJobs(ctx context.Context) error {
	var wg sync.WaitGroup
	for _, t := range r.project.Targets {
		wg.Go(func() { r.runJob(ctx, r.jobs[t]) })
	}

	images := r.project.Spec.Images
	archives := make([]string, len(images))
	errs := make([]error, len(images))
	for i, img := range images {
		wg.Go(func() { archives[i], errs[i] = r.writeArchive(ctx, img.Name) })
	}
	wg.Wait()

	for t, j := range r.jobs {
		j.result.Archive = archives[slices.Index(images, t.Spec)]
		errs = append(errs, r.writeLog(j))
	}

	errs = append(errs, r.recordSources(ctx))
	return errors.Join(errs...)
}

// Result gives what a run that has ended reports of a target.
func (r *Run) Result(t *Target) report.Image {
	j := r.jobs[t]

	result := j.result
	result.From = report.FromBuild
	if j.wasPulled() {
		result.From = report.FromRegistry
	}
	return result
}

// Image gives a target's image. It is nil if that could not be built, or is not sealed yet.
func (r *Run) Image(t *Target) *image.Image {
	j := r.jobs[t]
	select {
	case <-j.sealed:
		return j.image
	default:
		return nil
	}
}

// Images gives the images of a run that passed, in the order of its report.
func (r *Run) Images() []*oci.Image {
	var images []*oci.Image
	for _, t := range r.project.Targets {
		images = append(images, r.Image(t).OCI())
	}
	return images
}
