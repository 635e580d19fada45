package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/problem"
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
		failures = append(failures, r.writeLog(j))
	}
	return errors.Join(failures...)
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
