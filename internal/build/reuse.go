package build

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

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
func (p *project) inputsOf(ctx context.Context, t *target) (map[string]string, error) {
	return t.inputs.do("", func() (map[string]string, error) {
		for _, base := range t.draft.Bases {
			if img := p.projectImage(base.Ref); img != nil {
				inputs, err := p.inputsOf(ctx, p.target(img.Name, base.Config.Platform))
				if err != nil {
					return nil, err
				}
				base.Identity = plan.Fingerprint(inputs)
			}
		}
		// The proxy's variables are no input, unless the Dockerfile declares them.
		inputs, err := t.draft.Inputs(ctx, t.outline.Declared)
		if err == nil {
			compression, _ := p.compression() // it was checked with the project
			inputs["setting prune"], inputs["setting compression"] = fmt.Sprint(t.Prune), string(compression)
			inputs["setting caches"] = t.Caches.Describe(t.draft.Stages, p.opts.NoCaches)
		}
		return inputs, err
	})
}

// reuse pulls a base in place of building it, if its published copy was built from the same inputs and meets today's
// contract. It also notes what publishing needs to record.
func (r *run) reuse(ctx context.Context, j *job) (pulled bool, err error) {
	j.result.Publish = r.destinations(j.target)
	if j.result.Publish == nil && j.Publish == nil {
		return false, nil
	}
	if j.result.Inputs, err = r.inputsOf(ctx, j.target); err != nil {
		return false, err
	}
	j.result.Fingerprint = plan.Fingerprint(j.result.Inputs)
	if !j.needed || j.Publish == nil {
		return false, nil
	}

	reuse := &report.Reuse{Ref: string(j.Publish[0]), Reason: r.whyNeverReused(j.target)}
	j.result.Reuse = reuse
	if reuse.Reason != "" {
		return false, nil
	}

	reuse.Reason, err = r.pullPublished(ctx, j, reuse.Ref)
	switch {
	case registry.IsNotFound(err):
		reuse.Reason = "it has not been published"
	case err != nil:
		reuse.Reason = "it could not be read"
		j.result.Warnings = append(j.result.Warnings, report.Problem{Message: fmt.Sprintf("%s was built here, since its published copy could not be read: %v", j.Name, err)})
	case reuse.Reason == "":
		reuse.Pulled, reuse.Reason = true, "it was built from the same inputs, and meets the contract"
	}
	return reuse.Pulled, ctx.Err()
}

// whyNeverReused gives the reason why a target is built whatever was published, or "".
func (p *project) whyNeverReused(t *target) string {
	if p.opts.Rebuild {
		return "--rebuild was given"
	}

	if line, found := t.draft.UncheckedDownload(); found {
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
func (r *run) pullPublished(ctx context.Context, j *job, ref string) (string, error) {
	s, err := r.open(ctx, ref, &j.platform, pins.Resolver{})
	if err != nil {
		return "", err
	}
	reports, err := registry.Attached[report.Run](ctx, r.registry, ref, s.Image.Descriptor, reportType)
	if err != nil {
		return "", err
	}
	// The same bytes may have been published from several sets of inputs.
	var published *report.Image
	slices.SortFunc(reports, func(a, b report.Run) int { return a.Started.Compare(b.Started) })
	for _, run := range reports {
		for _, img := range run.Images {
			if img.Digest == s.Image.Descriptor.Digest.String() && (published == nil || published.Fingerprint != j.result.Fingerprint) {
				published = &img
			}
		}
	}
	if published == nil {
		return "it has no record of its inputs, which `layerproof publish` attaches", nil
	}
	if published.Fingerprint != j.result.Fingerprint {
		return "changed since it was published: " + changedInputs(published.Inputs, j.result.Inputs), nil
	}
	if j.image, err = r.pull(ctx, s); err != nil {
		return "", err
	}
	for i, l := range published.Layers[:min(len(published.Layers), len(j.image.Layers()))] {
		j.image.Attribute(i, l.Origin)
	}
	if r.check(ctx, j); j.result.Status == report.Pass {
		j.result.Bases = published.Bases
		return "", nil
	}
	broken := j.result.Checks[slices.IndexFunc(j.result.Checks, func(c report.Check) bool { return c.Status != report.Pass })]
	j.image, j.result.Status, j.result.Checks, j.result.Phases.Checks = nil, report.Pass, []report.Check{}, nil
	return fmt.Sprintf("it does not meet today's contract (%s)", broken.Name), nil
}

func changedInputs(before, now map[string]string) string {
	names := map[string]bool{}
	for _, change := range diff.Values(before, now) {
		names[change.Name] = true
	}
	return phrase.Shorten(strings.Join(slices.Sorted(maps.Keys(names)), ", "), 500)
}
