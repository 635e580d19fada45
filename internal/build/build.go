// Package build takes a project from its file to sealed and checked images.
//
// ReadProject gives a Project, and Prepare finds and plans its targets: one for each image and platform. Build then
// starts a Run, in which each target has a job. A job waits for its bases, pulls or builds its image, and checks it.
//
// To seal an image is to take the layers from the engine, index them, and give them their final form and digest.
package build

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/app/progress"
	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/build/steps"
	"github.com/layerproof/layerproof/internal/build/why"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/report"
)

// build builds a job's image. If a step's failure points at one of our cache mounts, it tries once more without them.
func (r *Run) build(ctx context.Context, j *job) error {
	const withMounts, withoutMounts = true, false

	err := r.attempt(ctx, j, withMounts)
	failure, failed := errors.AsType[*stepFailure](err)
	if failed && r.mountsMayBeToBlame(j, failure) {
		r.warnOfSecondAttempt(j, failure)
		err = r.attempt(ctx, j, withoutMounts)
		failure, failed = errors.AsType[*stepFailure](err)
	}
	if !failed {
		return err
	}

	if err := r.keepFailed(ctx, j, failure); err != nil {
		j.warn(report.Problem{Message: "the failed image could not be kept: " + err.Error()})
	}
	return r.explain(j, failure)
}

// attempt builds the image once, with or without our cache mounts. A step's failure is a *stepFailure.
func (r *Run) attempt(ctx context.Context, j *job, withMounts bool) error {
	if err := r.planJob(ctx, j, withMounts); err != nil {
		return err
	}

	// A trial salts every step, and so takes nothing from the user's cache.
	if r.trial != nil {
		return r.buildWithLog(ctx, j)
	}

	// The engine's cache may hold a step that leaked a secret in an earlier run. The ledger keeps track of those.
	entry, err := r.ledger.Begin(r.project.secretsBuild(j.target, j.plan))
	if err != nil {
		return err
	}
	r.project.noteSettings(j.ingredients, j.target, j.mounts, entry)

	err = r.buildWithLog(ctx, j)
	if err == nil {
		return entry.Clean()
	}
	if leak, ok := errors.AsType[*seal.LeakError](err); ok {
		return errors.Join(err, entry.Leaked(leak.Leaks))
	}
	return err
}

// planJob plans a job on its sealed bases, and gives its steps all that they have beyond the Dockerfile.
func (r *Run) planJob(ctx context.Context, j *job, withMounts bool) (err error) {
	j.plan, err = plan.Build(ctx, j.target.input, r.sealedBases(j.target))
	if err != nil {
		return err
	}
	if r.trial == nil {
		j.ingredients, err = r.project.readIngredients(ctx, j.target, j.plan, func(base *Target) *why.Build { return r.jobs[base].ingredients })
		if err != nil {
			return err
		}
	}

	scope := r.project.mountScope
	if r.trial != nil {
		// A trial does not share even the Dockerfile's own cache mounts with the user's builds.
		scope = r.trial.mountScope
		for _, own := range j.plan.Caches() {
			own.ID = scope + own.ID
		}
	}

	j.mounts = caches.Result{}
	if withMounts {
		j.mounts, err = r.project.addCaches(ctx, j.target, j.plan, scope)
		if err != nil {
			return err
		}
	}

	j.plan.Proxy(r.ws.Env.Proxy)
	if bundle := r.project.caBundle; bundle != nil {
		j.plan.Trust(r.ws.Engine.Traits().MountRoot, bundle)
	}

	j.result.Bases = basesOf(j.plan)
	j.result.Mounts = mountsOf(j.mounts)
	j.result.LeftAlone = j.mounts.LeftAlone

	if r.trial != nil {
		return r.saltSteps(ctx, j)
	}
	return nil
}

// buildWithLog builds the job's plan, and gives the job its image, its steps and its log.
func (r *Run) buildWithLog(ctx context.Context, j *job) (err error) {
	redactor := secrets.NewRedactor(j.plan, j.target.secrets)
	recorder := steps.NewRecorder(j.plan, steps.Options{
		Name:     r.project.label(j.target),
		Zero:     r.ws.Started,
		Display:  r.ws.Display,
		Quiet:    r.trial != nil || r.ws.Env.InDagger, // there each step has a span
		Redactor: redactor,
		TempDir:  r.ws.Cache.TempDir,
	})
	r.ws.CloseLater(recorder)
	j.attempts = append(j.attempts, recorder)

	j.image, err = r.buildAndSeal(ctx, j, j.plan, recorder.Observe, &j.result)
	j.result.Steps = recorder.Finish(j.result.Phases.Export != nil)

	if stepErr, ok := errors.AsType[*engine.StepError](err); ok {
		return &stepFailure{node: stepErr.Node, cause: redactor.Redact(stepErr.Error()), log: recorder.Tail(stepErr.Node)}
	}
	if err != nil {
		return err
	}

	j.countStepBytes()
	return nil
}

// buildAndSeal takes a plan through the engine and the sealer, and notes in result what each phase took.
func (r *Run) buildAndSeal(ctx context.Context, j *job, pl *plan.Plan, observe func(engine.Event), result *report.Image) (img *image.Image, err error) {
	opts := seal.Options{
		Compression: r.project.compression,
		MountRoot:   r.ws.Engine.Traits().MountRoot,
		Secrets:     j.target.secrets,
		Private:     r.trial != nil,
	}
	rewrite, err := r.rewriterFor(ctx, j, pl)
	if err != nil {
		return nil, err
	}
	if rewrite != nil {
		opts.Compression = seal.None // the layers are written again, and compressed then
	}

	sealer := seal.New(r.ws.Cache, pl, opts)
	defer func() {
		if closeErr := sealer.Close(); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
	}()

	started := time.Now()
	export, err := r.runEngine(ctx, j, pl, observe, sealer)
	if _, leaked := errors.AsType[*seal.LeakError](err); err != nil && !leaked {
		result.Phases.Build = secondsSince(started)
		return nil, err
	}

	// A leak is found after the last step, so the phases so far are known.
	result.Phases.Build = new(export.Built.Sub(started).Seconds())
	result.Phases.Export = secondsSince(export.Built)
	if err != nil {
		return nil, err
	}

	started = time.Now()
	defer r.ws.Display.Start(r.project.label(j.target) + " seal").End()

	img, warnings, err := sealer.Seal(ctx, j.target.Name, export, r.project.manifestAnnotations(j.target, pl))
	result.Warnings = append(result.Warnings, warnings...)
	if err == nil && rewrite != nil {
		img, result.Pruned, err = rewrite(ctx, img)
	}
	result.Phases.Seal = secondsSince(started)
	j.times.exports = slices.Concat(export.Ahead, []engine.Span{{Start: export.Built, End: time.Now()}})
	return img, err
}

// runEngine has the engine build a plan, unless that adds no layer to its base.
func (r *Run) runEngine(ctx context.Context, j *job, pl *plan.Plan, observe func(engine.Event), sink engine.Sink) (engine.Export, error) {
	if pl.Root == nil || pl.Root.Base != nil {
		return engine.Export{Built: time.Now()}, nil
	}

	return r.ws.Engine.Build(ctx, engine.Build{
		Name:    j.target.buildName(),
		Plan:    pl,
		Secrets: j.target.secrets,
		SSH:     j.target.ssh,
		Observe: observe,
		Sink:    &announcedSink{Sink: sink, display: r.ws.Display, title: r.project.label(j.target) + " export and compress"},
		Timed:   r.trial != nil,
	})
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

func inheritedLayers(pl *plan.Plan) int {
	base := pl.Root.Origin()
	if base == nil {
		return 0
	}
	return len(base.Image.Layers())
}

// countStepBytes gives each step that ships the bytes of its layer, and a FROM those of its base.
func (j *job) countStepBytes() {
	if j.target.Spec.StableLayers() {
		j.countRegroupedBytes()
		return
	}

	layers := j.image.LayerSizes()
	for _, step := range j.plan.Shipping() {
		count := 1
		if base := step.Node().Base; base != nil {
			count = len(base.Image.Layers())
		}

		var total int64
		for _, layer := range layers[:count] {
			total += layer.Stored
		}
		j.result.Steps[slices.Index(j.plan.Steps, step)].Bytes = &total
		layers = layers[count:]
	}
}

func secondsSince(t time.Time) *float64 { return new(time.Since(t).Seconds()) }
