package publish

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/publish/provenance"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// Push publishes the images of a run that passed, which are in the order of result.Images. No tag moves until all else
// is in place, so a push that breaks off changes nothing for those who pull.
func (p *Publisher) Push(ctx context.Context, result *report.Run, images []*oci.Image) error {
	if err := requireCheckedPlatforms(result.Images); err != nil {
		return err
	}
	warnOfUnchecked(result)

	releases, err := releasesOf(result, images)
	if err != nil {
		return err
	}
	if err := p.checkAttachmentNames(releases); err != nil {
		return err
	}

	result.Seconds = p.ws.Seconds() // for the attached report, which is written before the run has ended
	for _, r := range releases {
		for _, ref := range r.oneRefPerRepository() {
			if err := p.upload(ctx, *result, r, ref); err != nil {
				return fmt.Errorf("publish %s: %w; no tag was moved", r.name, err)
			}
		}
	}
	return p.moveTags(ctx, result, releases)
}

func (p *Publisher) checkAttachmentNames(releases []*release) error {
	for name := range p.attachments {
		isReleased := slices.ContainsFunc(releases, func(r *release) bool { return r.name == name })
		if name != allImages && !isReleased {
			return fmt.Errorf("--attach: no image %q is being published", name)
		}
	}
	return nil
}

// upload pushes all of a release but its tags. Clients look for referrers at the index or at a platform's manifest, so
// both get them.
func (p *Publisher) upload(ctx context.Context, run report.Run, r *release, ref string) error {
	defer p.ws.Display.Start("push " + ref).End()
	hasIndex := len(r.images) > 1

	for i, img := range r.images {
		if err := p.ws.Registry.PushImage(ctx, ref, img); err != nil {
			return err
		}
		if !hasIndex {
			continue
		}

		run.Images = r.results[i : i+1]
		if err := p.attach(ctx, ref, img.Descriptor, run, nil); err != nil {
			return err
		}
	}

	if hasIndex {
		if err := p.ws.Registry.PushIndex(ctx, ref, r.top()); err != nil {
			return err
		}
	}

	run.Images = r.results
	files := slices.Concat(p.attachments[allImages], p.attachments[r.name])
	return p.attach(ctx, ref, r.top().Describe(), run, files)
}

// attach gives a manifest or an index its referrers: the run's report, its provenance, and the user's files.
func (p *Publisher) attach(ctx context.Context, ref string, subject ocispec.Descriptor, run report.Run, files []registry.Artifact) error {
	run.Images = slices.Clone(run.Images)
	for i := range run.Images {
		run.Images[i].Sources = nil // they serve only to join folders, and would double the report's size
	}

	var record, statement bytes.Buffer
	if err := output.JSON(&record, run); err != nil {
		return err
	}
	if err := output.JSON(&statement, provenance.Statement(&run, ref, subject.Digest)); err != nil {
		return err
	}

	ours := []registry.Artifact{
		{Type: build.ReportType, Name: "report.json", Data: record.Bytes()},
		{
			Type:        provenance.InToto,
			Name:        "provenance.json",
			Data:        statement.Bytes(),
			Annotations: map[string]string{"in-toto.io/predicate-type": provenance.Predicate},
		},
	}
	for _, artifact := range slices.Concat(ours, files) {
		if err := p.ws.Registry.Attach(ctx, ref, subject, artifact); err != nil {
			return err
		}
	}
	return nil
}

// moveTags notes in result each tag that has moved.
func (p *Publisher) moveTags(ctx context.Context, result *report.Run, releases []*release) error {
	for _, r := range releases {
		top := r.top()
		for _, ref := range r.refs {
			if err := p.ws.Registry.Tag(ctx, ref, top); err != nil {
				return fmt.Errorf("move the tag %s: %w; publish again to move the rest", ref, err)
			}
			result.Published = append(result.Published, report.Published{Name: r.name, Ref: ref, Digest: top.Describe().Digest.String()})
		}
	}
	return nil
}
