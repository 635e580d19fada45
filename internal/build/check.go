package build

import (
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// CheckContracts holds each image of a trial to its contract.
func (r *Run) CheckContracts(ctx context.Context) {
	for _, t := range r.project.Targets {
		r.check(ctx, r.jobs[t])
	}
}

// check holds a job's image to its contract, if it has one.
func (r *Run) check(ctx context.Context, j *job) {
	t := j.target
	if t.contract == nil {
		return
	}

	listing := r.project.listing(t)
	listing.Annotations = oci.IndexAnnotations(j.image.OCI()) // publishing sees to it that the other platforms agree

	subject := contract.Subject{
		Image:   j.image,
		Probe:   r.ws.Prober(j.image),
		Base:    func(ctx context.Context, ref string) ([]digest.Digest, error) { return r.baseLayers(ctx, t, ref) },
		Listing: func(context.Context) (oci.Listing, error) { return listing, nil },
	}
	subject.Release, subject.ReleaseErr = r.release(ctx, t)
	evaluate(ctx, r.ws, t.contract, subject, &j.result)
}

// evaluate gives an image the verdicts of its contract.
func evaluate(ctx context.Context, ws *workspace.Workspace, c *contract.Contract, subject contract.Subject, result *report.Image) {
	defer ws.Display.Start(result.Name + " check " + c.File).End()
	started := time.Now()

	platform := subject.Image.OCI().Platform()
	subject.Foreign = func() bool {
		native, err := ws.Engine.Platform(ctx)
		return err == nil && native.Architecture != platform.Architecture
	}

	if trace := ws.Env.TraceChecks; trace != nil {
		var end func([]report.Check)
		ctx, end = trace(ctx, result.Name+" check "+c.File)
		defer func() { end(result.Checks) }()
	}

	result.Checks = c.Evaluate(ctx, subject)
	result.Skipped = append(c.Skipped(platform), c.SkippedLimits(subject)...)
	result.Phases.Checks = secondsSince(started)
	for _, check := range result.Checks {
		result.Status = result.Status.Worse(check.Status)
	}
}

// imageWarnings gives what is wrong with an image whether or not it has a contract.
func imageWarnings(ctx context.Context, img *image.Image) []report.Problem {
	warnings, err := contract.Warnings(ctx, img)
	if err != nil {
		return []report.Problem{{Message: "the entrypoint could not be read: " + err.Error()}}
	}
	return warnings
}

// baseLayers gives the layers of a pinned image or, for the empty reference, of the one that the target was built on.
func (r *Run) baseLayers(ctx context.Context, t *Target, ref string) ([]digest.Digest, error) {
	if ref != "" {
		return r.project.pinnedLayers(ctx, r, ref, t.Platform)
	}

	parent := t.Draft.Root.Origin()
	if parent == nil {
		return nil, nil
	}
	base, err := r.sealedBase(ctx, t, parent.Ref, parent.Config.Platform)
	if err != nil {
		return nil, err
	}
	return base.Config.RootFS.DiffIDs, nil
}

// listing gives the platforms of a target's image. Where --platform splits a project between machines, it gives those
// of the project file, and publishing sees to it that all of them are there.
func (p *Project) listing(t *Target) oci.Listing {
	var built []ocispec.Platform
	for _, other := range p.Targets {
		if other.Name == t.Name {
			built = append(built, other.Platform)
		}
	}

	planned := listedPlatforms(t.Spec)
	if IsProperSubset(PlatformNames(built), PlatformNames(planned)) {
		return oci.Listing{Platforms: planned, HasIndex: true, Planned: true}
	}
	return oci.Listing{Platforms: built, HasIndex: len(built) > 1}
}

// PlatformNames gives platforms as reports name them.
func PlatformNames(platforms []ocispec.Platform) []string {
	var names []string
	for _, platform := range platforms {
		names = append(names, oci.FormatPlatform(platform))
	}
	return names
}

// IsProperSubset reports whether whole has all of part, and more.
func IsProperSubset(part, whole []string) bool {
	isOutside := func(name string) bool { return !slices.Contains(whole, name) }
	return len(part) < len(whole) && !slices.ContainsFunc(part, isOutside)
}
