package build

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	checks "github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/size"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	spec "github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/report"
)

// Check evaluates a contract, or a container-structure-test file, on an IMAGE. Only probes need an engine. As with
// Run, mistakes are in the report.
func Check(ctx context.Context, ref, contract string, opts Options) (*report.Run, error) {
	return within(ctx, opts, func(w *workspace) (*report.Run, error) {
		if err := w.prepareBeside(ctx, reportName, &report.Run{}); err != nil {
			return nil, err
		}

		result := &report.Run{Version: report.Version, Project: w.shorten(ref), Started: w.started.UTC(), Images: []report.Image{}}
		s, err := w.openGiven(ctx, ref)
		if err == nil {
			err = w.checkGiven(ctx, s, contract, result)
		}
		result.Errors = problem.Of(err)
		if err := w.finish(ctx, result); err != nil {
			return nil, err
		}
		return result, w.writeBeside(ctx, reportName, result)
	})
}

func (w *workspace) checkGiven(ctx context.Context, s *source, file string, result *report.Run) error {
	given, err := parseAssignments("--var", w.opts.Vars, nil)
	if err != nil {
		return err
	}
	platform := s.Image.Platform()
	contract, err := checks.Load(".", file, merge(image.Args(s.Image), platformVariables(platform), given[""]))
	if err != nil {
		return err
	}

	subject, err := w.readGiven(ctx, s, contract)
	if err != nil {
		return err
	}
	img := subject.Image

	if contract.HasProbes() {
		result.Engine = w.engine.Traits().Name
	}
	checked := report.Image{
		Name: s.name, Platform: oci.FormatPlatform(platform), Status: report.Pass, Digest: s.Image.Descriptor.Digest.String(), Contract: file,
		Size: new(img.Sizes()), Layers: img.LayerSizes(), Steps: []report.Step{},
	}
	if w.opts.Out != "" {
		checked.Folders = size.Folders(img)
	}

	warnOfImage(ctx, img, &checked)
	w.evaluate(ctx, contract, subject, &checked)
	result.Images = append(result.Images, checked)
	return nil
}

// readGiven indexes an image from outside the project, for a contract.
func (w *workspace) readGiven(ctx context.Context, s *source, contract *checks.Contract) (checks.Subject, error) {
	subject := checks.Subject{
		Base: func(ctx context.Context, ref string) ([]digest.Digest, error) {
			return w.givenBase(ctx, s.Image, cmp.Or(ref, contract.Base()))
		},
		Listing: func(ctx context.Context) (oci.Listing, error) { return w.listingOf(ctx, s) },
	}

	// An engine reads from the store, and a registry's layers should not be fetched again for their content.
	var err error
	if !contract.HasProbes() && (s.local || w.openStore() != nil) {
		subject.Image, err = w.scan(ctx, s, index.Options{})
		return subject, err
	}

	if err := w.openStore(); err != nil {
		return subject, err
	}
	stored, err := w.pull(ctx, s)
	if err != nil {
		return subject, err
	}

	subject.Image, subject.Probe = stored, w.prober(stored)
	if s.local {
		// Contents come from the bytes that were given, and not from the store's copy of them.
		subject.Image, err = image.New(s.name, s.Image, stored.Layers())
	}
	return subject, err
}

func platformVariables(p ocispec.Platform) map[string]string {
	return map[string]string{"TARGETPLATFORM": oci.FormatPlatform(p), "TARGETOS": p.OS, "TARGETARCH": p.Architecture}
}

// givenBase finds the base of an image that was built elsewhere, through the lock file of the project that is at hand.
func (w *workspace) givenBase(ctx context.Context, img *oci.Image, ref string) ([]digest.Digest, error) {
	if ref == "" {
		name, pinned := img.Manifest.Annotations[ocispec.AnnotationBaseImageName], img.Manifest.Annotations[ocispec.AnnotationBaseImageDigest]
		if name == "" || pinned == "" {
			return nil, errors.New("the image does not say what it was built on; name its base in a `base` check")
		}
		ref, _ = pins.WithoutDigest(name)
		ref += "@" + pinned
	}
	p, err := w.newProject(w.opts)
	if p == nil && w.opts.File != "" {
		return nil, err
	}
	if p == nil {
		dir, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		p = w.projectOf(&spec.Project{Dir: dir}, w.opts)
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	return p.pinnedLayers(ctx, nil, ref, img.Platform())
}

// warnOfImage adds what is wrong with an image whether or not it has a contract.
func warnOfImage(ctx context.Context, img *image.Image, result *report.Image) {
	warnings, err := checks.Warnings(ctx, img)
	if err != nil {
		warnings = []report.Problem{{Message: "the entrypoint could not be read: " + err.Error()}}
	}
	result.Warnings = append(result.Warnings, warnings...)
}

// evaluate gives an image the verdicts of its contract.
func (w *workspace) evaluate(ctx context.Context, c *checks.Contract, subject checks.Subject, result *report.Image) {
	defer w.display.Start(result.Name + " check " + c.File).End()
	started := time.Now()

	platform := subject.Image.OCI().Platform()
	subject.Foreign = func() bool {
		builder, err := w.engine.Platform(ctx)
		return err == nil && builder.Architecture != platform.Architecture
	}

	result.Checks = c.Evaluate(ctx, subject)
	result.Skipped = c.Skipped(platform)
	result.Phases.Checks = since(started)
	for _, check := range result.Checks {
		result.Status = result.Status.Worse(check.Status)
	}
}

// check holds a job's image to its contract, if it has one.
func (r *run) check(ctx context.Context, j *job) {
	if j.contract == nil {
		return
	}

	r.evaluate(ctx, j.contract, checks.Subject{
		Image:   j.image,
		Probe:   r.prober(j.image),
		Base:    func(ctx context.Context, ref string) ([]digest.Digest, error) { return r.baseOf(ctx, j, ref) },
		Listing: func(context.Context) (oci.Listing, error) { return r.listingOfBuilt(j), nil },
	}, &j.result)
}

// baseOf gives the layers of a pinned image or, for the empty reference, of the one that the job was built on.
func (r *run) baseOf(ctx context.Context, j *job, ref string) ([]digest.Digest, error) {
	if ref != "" {
		return r.pinnedLayers(ctx, r, ref, j.platform)
	}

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
