package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// Push publishes the images of a run that passed, which are in the order of result.Images. No tag moves until all else
// is in place, so a push that breaks off changes nothing for those who pull.
func (p *Publisher) Push(ctx context.Context, result *report.Run, images []*oci.Image) error {
	releases, err := p.plan(result, images)
	if err != nil {
		return err
	}

	result.Seconds = p.ws.Seconds() // for the attached report, which is written before the run has ended
	for _, r := range releases {
		for _, repository := range repositoriesOf(r.refs) {
			if err := p.upload(ctx, *result, r, repository); err != nil {
				return fmt.Errorf("publish %s: %w; no tag was moved", r.name, err)
			}
		}
	}

	if p.opts.NoTags {
		listDigests(result, releases)
		return nil
	}
	return p.moveTags(ctx, result, releases)
}

// plan gives what is to be pushed, or refuses it.
func (p *Publisher) plan(result *report.Run, images []*oci.Image) ([]*release, error) {
	if err := requireCheckedPlatforms(result.Images); err != nil {
		return nil, err
	}
	warnOfUnchecked(result)
	if p.signer != nil {
		warnOfUnverifiedBases(result)
	}

	releases, err := releasesOf(result, images)
	if err != nil {
		return nil, err
	}
	for _, r := range releases {
		if err := r.requireCheckedAnnotations(); err != nil {
			return nil, err
		}
	}
	if !p.opts.NoTags {
		if err := requireOwnTags(releases); err != nil {
			return nil, err
		}
	}
	return releases, p.checkAttachmentNames(releases)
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
func (p *Publisher) upload(ctx context.Context, run report.Run, r *release, repository string) error {
	defer p.ws.Display.Start("push " + repository).End()
	hasIndex := len(r.images) > 1

	for _, img := range r.images {
		if err := p.ws.Registry.PushImage(ctx, repository, img); err != nil {
			return err
		}
	}
	if hasIndex {
		if err := p.ws.Registry.PushIndex(ctx, repository, r.top()); err != nil {
			return err
		}
	}

	run.Images = nil
	for _, result := range r.results {
		run.Images = append(run.Images, *result)
	}
	files := slices.Concat(p.attachments[allImages], p.attachments[r.name])
	err := p.attach(ctx, repository, r.top().Describe(), run, files)
	if err := warnIfKept(err, r.results[0]); err != nil || !hasIndex {
		return err
	}

	for i, img := range r.images {
		platform := run
		platform.Images = run.Images[i : i+1]

		err := p.attach(ctx, repository, img.Descriptor, platform, nil)
		if err := warnIfKept(err, r.results[i]); err != nil {
			return err
		}
	}
	return nil
}

// listDigests notes in result where each release is, when it got no tag.
func listDigests(result *report.Run, releases []*release) {
	for _, r := range releases {
		for _, repository := range repositoriesOf(r.refs) {
			result.Published = append(result.Published, report.Published{Name: r.name, Ref: repository, Digest: r.top().Describe().Digest.String()})
		}
	}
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
