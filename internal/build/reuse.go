package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// inputsOf gives a hash for each thing that a target is built from. A base of the project counts by its own inputs, so
// that they are known before anything is built.
func (p *Project) inputsOf(ctx context.Context, t *Target) (map[string]string, error) {
	return t.inputs.Do("", func() (map[string]string, error) {
		for _, base := range t.Draft.Bases {
			img := p.baseImage(t.Spec, base.Ref)
			if img == nil {
				continue
			}

			inputs, err := p.inputsOf(ctx, p.Target(img.Name, base.Config.Platform))
			if err != nil {
				return nil, err
			}
			base.Identity = plan.Fingerprint(inputs)
		}

		// The proxy's variables are no input, unless the Dockerfile declares them.
		inputs, err := t.Draft.Inputs(ctx, t.outline.Declared)
		if err != nil {
			return nil, err
		}
		inputs["setting prune"] = fmt.Sprint(t.Spec.Prune)
		inputs["setting compression"] = string(p.compression)
		inputs["setting caches"] = t.Spec.Caches.Describe(t.Draft.Stages, p.opts.NoCaches)

		// An image without stable layers keeps the fingerprint that it was published with.
		if layers := p.layersSetting(ctx, t); layers != "" {
			inputs["setting layers"] = layers
		}

		// The values of --source-annotations are no input, or every commit would build the base again. A reused base goes on
		// naming the commit that it was built from.
		if p.opts.SourceAnnotations {
			inputs["setting source annotations"] = "true"
		}
		for key, value := range p.givenAnnotations(t) {
			inputs["annotation "+key] = digest.FromString(value).Encoded()
		}
		return inputs, nil
	})
}

// reuse pulls a base in place of building it, if its published copy was built from the same inputs and meets today's
// contract. It also notes what publishing needs to record.
func (r *Run) reuse(ctx context.Context, j *job) error {
	t := j.target
	j.result.Checkout = r.project.knownCheckout()
	j.result.Publish = r.project.Destinations(t)
	if j.result.Publish == nil && t.Spec.Publish == nil {
		return nil
	}

	inputs, err := r.project.inputsOf(ctx, t)
	if err != nil {
		return err
	}
	j.result.Inputs = inputs
	j.result.Fingerprint = plan.Fingerprint(inputs)
	if !t.needed || t.Spec.Publish == nil {
		return nil
	}

	reuse := &report.Reuse{Ref: string(t.Spec.Publish[0]), Reason: r.project.whyNeverReused(t)}
	j.result.Reuse = reuse
	if reuse.Reason != "" {
		return nil
	}

	reuse.Reason, err = r.pullPublished(ctx, j, reuse.Ref)
	switch {
	case registry.IsNotFound(err):
		reuse.Reason = "it has not been published"
	case errors.Is(err, ErrUnsigned):
		reuse.Reason = ErrUnsigned.Error()
		j.warn(report.Problem{Message: fmt.Sprintf("%s was built here, and not pulled from %s, since %v", t.Name, reuse.Ref, err)})
	case err != nil:
		reuse.Reason = "it could not be read"
		j.warn(report.Problem{Message: fmt.Sprintf("%s was built here, since its published copy could not be read: %v", t.Name, err)})
	case reuse.Reason == "":
		reuse.Pulled = true
		reuse.Verified = r.project.verifier != nil
		reuse.Reason = "it was built from the same inputs, and meets the contract"
	}
	return ctx.Err()
}

// whyNeverReused gives the reason why a target is built whatever was published, or "".
func (p *Project) whyNeverReused(t *Target) string {
	if p.opts.Rebuild {
		return "--rebuild was given"
	}

	if line, found := t.Draft.UncheckedDownload(); found {
		return fmt.Sprintf("the ADD at %s has no --checksum, so it may give other bytes today", problem.Place(t.input.File, line))
	}

	// The fingerprint of a base stands in for its bytes, and so has the same blind spot.
	for _, need := range t.needs {
		if reason := p.whyNeverReused(need); reason != "" {
			return reason
		}
	}
	return ""
}

// pullPublished gives the job the published image, or else the reason why that will not do.
func (r *Run) pullPublished(ctx context.Context, j *job, ref string) (reason string, err error) {
	source, err := r.ws.OpenImage(ctx, ref, &j.target.Platform, pins.Resolver{})
	if err != nil {
		return "", err
	}
	manifest := source.Image.Descriptor
	reports, err := AttachedReports(ctx, r.ws, ref, manifest)
	if err != nil {
		return "", err
	}

	// The same bytes may have been published from several sets of inputs.
	reports = slices.DeleteFunc(reports, func(a AttachedReport) bool { return a.RecordOf(manifest) == nil })
	if len(reports) == 0 {
		return "it has no record of its inputs, which `layerproof publish` attaches", nil
	}
	latest := reports[0].RecordOf(manifest)
	reports = slices.DeleteFunc(reports, func(a AttachedReport) bool { return a.RecordOf(manifest).Fingerprint != j.result.Fingerprint })
	if len(reports) == 0 {
		return "changed since it was published: " + changedInputs(latest.Inputs, j.result.Inputs), nil
	}

	accepted, err := FirstSigned(ctx, r.ws, r.project.verifier, ref, manifest, reports)
	if err != nil {
		return "", err
	}
	published := accepted.RecordOf(manifest)

	j.image, err = r.ws.Pull(ctx, source)
	if err != nil {
		return "", err
	}
	for i := range min(len(published.Layers), len(j.image.Layers())) {
		j.image.Attribute(i, published.Layers[i].Origin)
	}

	r.check(ctx, j)
	if j.result.Status != report.Pass {
		return fmt.Sprintf("it does not meet today's contract (%s)", j.rejectPulled()), nil
	}
	j.result.Bases = published.Bases
	j.result.Checkout = published.Checkout
	return "", nil
}

// rejectPulled drops a pulled image that broke its contract, along with its verdicts. It names the first broken check.
func (j *job) rejectPulled() string {
	first := slices.IndexFunc(j.result.Checks, func(c report.Check) bool { return c.Status != report.Pass })
	broken := j.result.Checks[first].Name

	j.image = nil
	j.result.Status = report.Pass
	j.result.Checks = []report.Check{}
	j.result.Phases.Checks = nil
	return broken
}

func changedInputs(before, now map[string]string) string {
	names := map[string]bool{}
	for _, change := range diff.Values(before, now) {
		names[change.Name] = true
	}
	return phrase.Shorten(strings.Join(slices.Sorted(maps.Keys(names)), ", "), 500)
}
