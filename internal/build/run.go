package build

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Run builds the project's images, checks their contracts and fills the output folder. A mistake in the project, a
// failed build and a broken contract are all in the report. The error is for a run that has no report to give.
func Run(ctx context.Context, opts Options) (*report.Run, error) {
	return within(ctx, opts, func(w *workspace) (*report.Run, error) { return w.run(ctx, runHooks{}) })
}

// run is one pass over a project's targets.
type run struct {
	*project
	jobs map[*target]*job
	// trial is set when the pass is one of several that are timed or compared.
	trial *trial
}

// runHooks let a command act at some points of a run. Either may be nil.
type runHooks struct {
	// planned may refuse a project before anything is built.
	planned func(*project) error
	// passed acts on a run that passed, before its report is written.
	passed func(*run, *report.Run) error
}

// run does the whole job.
func (w *workspace) run(ctx context.Context, hooks runHooks) (*report.Run, error) {
	p, mistakes := w.newProject(w.opts)
	inputs := w.standInPaths(p)

	// Where there is no project, no output folder is made. One that exists must still lose its stale report. A folder of
	// the user's has none, and is not touched until the plan shows that it is no part of a build context.
	isUsers := outdir.IsUsers(w.opts.Out)
	if _, missing := os.Stat(w.opts.Out); !isUsers && (p != nil || missing == nil) {
		if err := w.openOut(ctx, inputs); err != nil {
			return nil, err
		}
	}

	result := w.newResult()
	if p != nil {
		result.Project = p.title
		mistakes = p.prepare(ctx)
	}

	if isUsers && p != nil && !p.outIsRead {
		if err := w.openOut(ctx, inputs); err != nil {
			return nil, err
		}
	}

	if mistakes == nil {
		mistakes = p.runPlanned(ctx, hooks, result)
	}
	result.Errors = problem.Of(w.explainFullDisk(mistakes))
	return result, w.finish(ctx, result)
}

func (w *workspace) newResult() *report.Run {
	return &report.Run{Version: report.Version, Started: w.started.UTC(), Images: []report.Image{}}
}

// standInPaths lists the stand-ins that are on this machine. Those of the flags count even without a project.
func (w *workspace) standInPaths(p *project) []string {
	var refs []string
	for _, text := range w.opts.Replace {
		_, ref, _ := strings.Cut(text, "=")
		refs = append(refs, ref)
	}

	if p != nil {
		for _, given := range p.spec.Replace {
			refs = append(refs, p.spec.Abs(given.Value))
		}
	}
	return localPaths(refs...)
}

// runPlanned builds and checks a project that has no mistakes.
func (p *project) runPlanned(ctx context.Context, hooks runHooks, result *report.Run) error {
	if hooks.planned != nil {
		if err := hooks.planned(p); err != nil {
			return err
		}
	}
	if err := p.reserveOutput(); err != nil {
		return err
	}

	result.Engine = p.engine.Traits().Name
	if err := p.engine.Connect(ctx); err != nil {
		return err
	}

	r := p.newRun(nil)
	err := r.execute(ctx)
	for _, t := range p.targets {
		result.Images = append(result.Images, r.jobs[t].result)
	}

	result.Passed = err == nil && result.Status() == report.Pass
	if !result.Passed || hooks.passed == nil {
		return err
	}
	return hooks.passed(r, result)
}

// reserveOutput finds out before the build whether the images' files can be written.
func (p *project) reserveOutput() error {
	if p.out == nil {
		return nil
	}

	var names []string
	for _, t := range p.targets {
		names = append(names, archiveFile(t.Name), "logs/"+p.label(t)+".log")
		if p.opts.KeepFailed {
			names = append(names, "failed/"+p.label(t)+".tar")
		}
	}

	if err := p.out.CheckInputs(); err != nil {
		return err
	}
	return p.out.Reserve(names...)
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

	failures = append(failures, r.recordSources(ctx))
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
	archive := archiveFile(name)
	if err := r.out.Create(archive, func(path string) error { return oci.WriteArchive(ctx, path, images, tags) }); err != nil {
		return "", err
	}
	return archive, nil
}
