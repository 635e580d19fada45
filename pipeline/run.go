package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/caches"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/size"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Run builds the project's images, checks their contracts and fills the output folder. A mistake in the project, a
// failed build and a broken contract are all in the report. The error is for a run that has no report to give.
func Run(ctx context.Context, opts Options) (*report.Run, error) {
	return within(ctx, opts, func(w *workspace) (*report.Run, error) { return w.run(ctx, nil) })
}

// run is one pass over a project's targets.
type run struct {
	*project
	jobs map[*target]*job
	// trial is set when the pass is one of several that are timed or compared.
	trial *trial
}

// job is what becomes of a target in a run.
type job struct {
	*target
	result report.Image
	plan   *plan.Plan // the one that was built
	mounts caches.Result
	image  *image.Image // nil if it could not be built
	log    []byte
	sealed chan struct{}
}

func (p *project) newRun(t *trial) *run {
	r := &run{project: p, jobs: map[*target]*job{}, trial: t}
	for _, t := range p.targets {
		r.jobs[t] = &job{target: t, sealed: make(chan struct{}), result: report.Image{
			Name: t.Name, Platform: oci.FormatPlatform(t.platform), Status: report.Pass, Steps: []report.Step{}, Checks: []report.Check{},
			Contract: t.Contract.Value, Bases: basesOf(t.draft), Dockerfile: t.input.Redacted(),
		}}
	}
	return r
}

// run does the whole job. If it passes, then may act on the result before the report is written.
func (w *workspace) run(ctx context.Context, then func(*run, *report.Run) error) (*report.Run, error) {
	result := &report.Run{Version: report.Version, Started: w.started.UTC(), Images: []report.Image{}}
	p, err := w.newProject(w.opts)
	// Where there is no project, no output folder is made. One that exists must still lose its stale report.
	if _, missing := os.Stat(w.opts.Out); p != nil || missing == nil {
		if err := w.openOut(ctx); err != nil {
			return nil, err
		}
	}
	if p != nil {
		result.Project, err = p.title, p.prepare(ctx)
	}
	if err == nil {
		result.Engine, err = w.engine.Traits().Name, w.engine.Connect(ctx)
	}
	if err == nil {
		r := p.newRun(nil)
		err = r.execute(ctx)
		for _, t := range p.targets {
			result.Images = append(result.Images, r.jobs[t].result)
		}
		if result.Passed = err == nil && result.Status() == report.Pass; result.Passed && then != nil {
			err = then(r, result)
		}
	}
	result.Errors = problem.Of(explainFullDisk(err))
	return result, w.finish(ctx, result)
}

// execute builds and checks every target, each as soon as its bases are sealed.
func (r *run) execute(ctx context.Context) error {
	var wg sync.WaitGroup
	failures := make([]error, len(r.spec.Images))
	for _, t := range r.targets {
		wg.Go(func() { r.carryOut(ctx, r.jobs[t]) })
	}
	archives := make([]string, len(r.spec.Images))
	for i, img := range r.spec.Images {
		wg.Go(func() { archives[i], failures[i] = r.writeArchive(ctx, img.Name) })
	}
	wg.Wait()
	for _, j := range r.jobs {
		if archive := archives[slices.Index(r.spec.Images, j.Image)]; archive != "" {
			j.result.Archive = archive
		}
		if r.out != nil && j.log != nil {
			j.result.Log = "logs/" + r.label(j.target) + ".log"
			failures = append(failures, r.out.Write(j.result.Log, func(w io.Writer) error { _, err := w.Write(j.log); return err }))
		}
	}
	return errors.Join(failures...)
}

func (r *run) carryOut(ctx context.Context, j *job) {
	pulled := r.obtain(ctx, j)
	close(j.sealed)
	if j.image == nil {
		return
	}
	var measuring sync.WaitGroup
	measuring.Go(func() { r.measureMounts(ctx, j) })
	if !pulled {
		r.check(ctx, j)
	}
	measuring.Wait()
}

// obtain gives a job its image. It reports whether that was pulled, and so has been checked.
func (r *run) obtain(ctx context.Context, j *job) (pulled bool) {
	var err error
	for _, need := range j.needs {
		if <-r.jobs[need].sealed; r.jobs[need].image == nil {
			err = problem.At(j.input.File, 0, "not built, since %s, which it needs, could not be", need.Name)
		}
	}
	if err == nil && r.trial == nil {
		pulled, err = r.reuse(ctx, j)
	}
	if err == nil && !pulled {
		err = r.build(ctx, j)
	}
	if err != nil {
		j.image, j.result.Status, j.result.Error = nil, report.Error, &problem.Of(explainFullDisk(err))[0]
		j.result.Warnings = append(j.result.Warnings, problem.Of(err)[1:]...)
		return false
	}
	j.result.Digest, j.result.Size = j.image.OCI().Descriptor.Digest.String(), new(j.image.Sizes())
	j.result.Layers, j.result.Folders = j.image.LayerSizes(), size.Folders(j.image)
	for _, a := range size.CachesInView(j.image) {
		if a.Origin.File == j.input.File {
			j.result.Warnings = append(j.result.Warnings, problem.At(a.Origin.File, a.Origin.Line,
				"%s ships, a cache of %s; delete it in this step, or leave it to a cache mount", a.Path, units.Bytes(a.Saves))...)
		}
	}
	return pulled
}

// sealedImage gives a target's image if it is sealed already, or nil.
func (r *run) sealedImage(t *target) *image.Image {
	select {
	case <-r.jobs[t].sealed:
		return r.jobs[t].image
	default:
		return nil
	}
}

func (r *run) check(ctx context.Context, j *job) {
	r.evaluate(ctx, j.contract, j.image, &j.result, func(ctx context.Context, ref string) ([]digest.Digest, error) {
		if ref == "" {
			parent := j.draft.Root.Origin()
			if parent == nil {
				return nil, nil
			}
			base, err := r.resolver(r)(ctx, parent.Ref, parent.Config.Platform)
			if err != nil {
				return nil, err
			}
			return base.Config.RootFS.DiffIDs, nil
		}
		return r.pinnedLayers(ctx, r, ref, j.platform)
	})
}

// imagesOf waits for every platform of an image. It gives nil unless all were built.
func (r *run) imagesOf(name string) []*oci.Image {
	var images []*oci.Image
	for _, t := range r.targets {
		if t.Name != name {
			continue
		}
		if <-r.jobs[t].sealed; r.jobs[t].image == nil {
			return nil
		}
		images = append(images, r.jobs[t].image.OCI())
	}
	return images
}

func (r *run) writeArchive(ctx context.Context, name string) (string, error) {
	images := r.imagesOf(name)
	if r.out == nil || images == nil {
		return "", nil
	}
	tags := r.tags[name]
	if tags == nil {
		tags = []string{name}
	}
	archive := fmt.Sprintf("images/%s.tar", name)
	if err := r.out.Create(archive, func(path string) error { return oci.WriteArchive(ctx, path, images, tags) }); err != nil {
		return "", err
	}
	return archive, nil
}
