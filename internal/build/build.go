package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/app/progress"
	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/build/steps"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// failure is a step that failed, with the end of what it printed.
type failure struct {
	node  *plan.Node
	cause string
	log   string
}

func (f *failure) Error() string { return f.cause }

// build builds a job's image. If a step's failure points at one of our mounts, it tries once more without them.
func (r *run) build(ctx context.Context, j *job) error {
	err := r.attempt(ctx, j, true)
	f, failed := errors.AsType[*failure](err)
	if failed && r.trial == nil && caches.Blames(f.log, r.engine.Traits().MountRoot, mountsOn(j, f.node)) {
		warning := problem.At(j.input.File, f.node.Line(), "the step failed with Layerproof's cache mounts (%s), and its log points at a cache, "+
			"so the image was built once more without them; to spare the first try, turn the tool off under `caches` in the project file", toolsOn(j, f.node))
		r.display.Notef("warning: %v", warning)
		j.result.Warnings = append(j.result.Warnings, warning...)
		err = r.attempt(ctx, j, false)
		f, failed = errors.AsType[*failure](err)
	}
	if !failed {
		return err
	}
	if r.opts.KeepFailed && r.out != nil && len(f.node.Steps) > 0 {
		if err := r.keepFailed(ctx, j, f.node.Steps[0]); err != nil {
			j.result.Warnings = append(j.result.Warnings, report.Problem{Message: "the failed image could not be kept: " + err.Error()})
		}
	}
	return r.explain(j, f)
}

func mountsOn(j *job, n *plan.Node) []*caches.Mount {
	return slices.DeleteFunc(slices.Clone(j.mounts.Mounts), func(m *caches.Mount) bool { return !slices.Contains(m.Nodes, n) })
}

func toolsOn(j *job, n *plan.Node) string {
	var tools []string
	for _, m := range mountsOn(j, n) {
		tools = append(tools, m.Tool)
	}
	return strings.Join(tools, ", ")
}

func (r *run) explain(j *job, f *failure) error {
	message := "failed: " + f.cause
	if url := f.node.URL(); url != "" {
		message = "failed to download " + url + ": " + f.cause
	}
	if len(f.node.Steps) > 0 {
		message = phrase.Shorten(f.node.Steps[0].Instruction, 100) + " " + message
	}
	if platform := f.node.Op.GetPlatform(); platform.GetArchitecture() != r.builder.Architecture && strings.Contains(strings.ToLower(f.log+f.cause), "exec format error") {
		message += "\n" + engine.ErrForeign.Error()
	} else if tools := toolsOn(j, f.node); tools != "" {
		message += fmt.Sprintf("\nThe step had Layerproof's cache mounts (%s). To rule them out, give --caches off, or set `caches` in the project file.", tools)
	}
	return problem.List{{File: j.input.File, Line: f.node.Line(), Message: message, Excerpt: phrase.Tail(f.log, 20)}}
}

// prepareBuild plans a job on its sealed bases, and gives its steps all that they have beyond the Dockerfile.
func (r *run) prepareBuild(ctx context.Context, j *job, mounts bool) (err error) {
	if j.plan, err = plan.Build(ctx, j.input, r.resolver(r)); err != nil {
		return err
	}
	scope := r.scope
	if r.trial != nil {
		scope = r.trial.scope
		for _, own := range j.plan.Caches() {
			own.ID = scope + own.ID
		}
	}
	if j.mounts = (caches.Result{}); mounts {
		if j.mounts, err = r.addCaches(ctx, j.target, j.plan, scope); err != nil {
			return err
		}
	}
	j.plan.Proxy(r.proxyVariable)
	if r.bundle != nil {
		j.plan.Trust(r.engine.Traits().MountRoot, r.bundle)
	}
	j.result.Bases, j.result.Mounts, j.result.LeftAlone = basesOf(j.plan), mountsOf(j.mounts), j.mounts.LeftAlone
	if r.trial != nil {
		return r.trial.salt(ctx, r, j)
	}
	return nil
}

// attempt builds the image once, with or without our cache mounts. A step's failure is a *failure.
func (r *run) attempt(ctx context.Context, j *job, mounts bool) error {
	if err := r.prepareBuild(ctx, j, mounts); err != nil {
		return err
	}

	// A trial salts every step, and so takes nothing from the user's cache.
	if r.trial != nil {
		return r.record(ctx, j)
	}

	entry, err := j.ledger.Begin(secrets.Build{
		Name: j.buildName(), Flow: secrets.Trace(j.plan), Values: j.secrets, MountRoot: r.engine.Traits().MountRoot, Rebuild: r.opts.Rebuild,
	})
	if err != nil {
		return err
	}

	err = r.record(ctx, j)
	if err == nil {
		return entry.Clean()
	}
	if leak, ok := errors.AsType[*seal.LeakError](err); ok {
		return errors.Join(err, entry.Leaked(leak.Leaks))
	}
	return err
}

// buildName tells a job from the project's others, in a way that stays the same from run to run.
func (j *job) buildName() string { return j.Name + "-" + j.architecture() }

// record builds the job's plan, and gives the job its image, its steps and its log.
func (r *run) record(ctx context.Context, j *job) (err error) {
	redactor := secrets.NewRedactor(j.plan, j.secrets)
	recorder := steps.NewRecorder(j.plan, steps.Options{
		Name: r.label(j.target), Zero: r.started, Display: r.display, Quiet: r.trial != nil, Redactor: redactor, TempDir: r.cache.TempDir,
	})
	r.own(recorder)
	j.attempts = append(j.attempts, recorder)

	j.image, err = r.buildAndSeal(ctx, j, j.plan, recorder.Observe, &j.result)
	j.result.Steps = recorder.Finish(j.result.Phases.Export != nil)

	if stepErr, ok := errors.AsType[*engine.StepError](err); ok {
		return &failure{node: stepErr.Node, cause: redactor.Redact(stepErr.Error()), log: recorder.Tail(stepErr.Node)}
	}
	if err != nil {
		return err
	}

	countBytes(j)
	return nil
}

// buildAndSeal takes a plan through the engine and the sealer, and notes in result what each phase took.
func (r *run) buildAndSeal(ctx context.Context, j *job, pl *plan.Plan, observe func(engine.Event), result *report.Image) (img *image.Image, err error) {
	compression, _ := r.compression() // it was checked with the project
	opts := seal.Options{Compression: compression, MountRoot: r.engine.Traits().MountRoot, Secrets: j.secrets, Private: r.trial != nil}
	prune := j.Prune && pl == j.plan
	if prune {
		opts.Compression = seal.None
	}

	sealer := seal.New(r.cache, pl, opts)
	defer func() {
		if failure := sealer.Close(); failure != nil {
			err = errors.Join(err, failure)
		}
	}()

	started := time.Now()
	export, err := r.runEngine(ctx, j, pl, observe, sealer)
	if _, leaked := errors.AsType[*seal.LeakError](err); err != nil && !leaked {
		result.Phases.Build = since(started)
		return nil, err
	}

	// A leak is found after the last step, so the phases so far are known.
	result.Phases.Build = new(export.Built.Sub(started).Seconds())
	result.Phases.Export = since(export.Built)
	if err != nil {
		return nil, err
	}

	started = time.Now()
	defer r.display.Start(r.label(j.target) + " seal").End()

	img, warnings, err := sealer.Seal(ctx, j.Name, export, r.baseAnnotations(pl))
	result.Warnings = append(result.Warnings, warnings...)
	if err == nil && prune {
		img, result.Pruned, err = seal.Prune(ctx, r.cache, img, inheritedLayers(pl), compression)
	}
	result.Phases.Seal = since(started)
	return img, err
}

// runEngine has the engine build a plan, unless that adds no layer to its base.
func (r *run) runEngine(ctx context.Context, j *job, pl *plan.Plan, observe func(engine.Event), sink engine.Sink) (engine.Export, error) {
	if pl.Root == nil || pl.Root.Base != nil {
		return engine.Export{Built: time.Now()}, nil
	}

	return r.engine.Build(ctx, engine.Build{
		Name:    j.buildName(),
		Plan:    pl,
		Secrets: j.secrets,
		Observe: observe,
		Sink:    &announcedSink{Sink: sink, display: r.display, title: r.label(j.target) + " export and compress"},
		Timed:   r.trial != nil,
	})
}

func inheritedLayers(pl *plan.Plan) int {
	base := pl.Root.Origin()
	if base == nil {
		return 0
	}
	return len(base.Image.Layers())
}

// countBytes gives each step that ships the bytes of its layer, and a FROM those of its base.
func countBytes(j *job) {
	layers := j.image.LayerSizes()
	for _, s := range j.plan.Shipping() {
		count, total := 1, int64(0)
		if base := s.Node().Base; base != nil {
			count = len(base.Image.Layers())
		}
		for _, l := range layers[:count] {
			total += l.Stored
		}
		layers, j.result.Steps[slices.Index(j.plan.Steps, s)].Bytes = layers[count:], &total
	}
}

func (r *run) keepFailed(ctx context.Context, j *job, step *plan.Step) error {
	img, err := r.buildAndSeal(ctx, j, j.plan.Before(step), func(engine.Event) {}, &report.Image{})
	if err != nil {
		return err
	}
	archive := "failed/" + r.label(j.target) + ".tar"
	if err := r.out.Create(archive, func(path string) error {
		return oci.WriteArchive(ctx, path, []*oci.Image{img.OCI()}, []string{j.Name + ":failed"})
	}); err != nil {
		return err
	}
	j.result.Warnings = append(j.result.Warnings, problem.At(j.input.File, step.Line, "the image as it stood before this step is %s in the output folder", archive)...)
	return nil
}

// announcedSink shows that layers are being taken, which for a large one is a long silence otherwise.
type announcedSink struct {
	engine.Sink
	display *progress.Display
	title   string
}

func (s *announcedSink) Take(ctx context.Context, blob digest.Digest, content io.Reader) error {
	defer s.display.Start(s.title).End()
	return s.Sink.Take(ctx, blob, content)
}
