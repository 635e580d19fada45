package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// PromoteOptions are what promotion takes beyond the workspace's options. Package pipeline describes them.
type PromoteOptions struct {
	Contract      string
	NoAttachments bool
}

// promotion is one `promote` command.
type promotion struct {
	ws   *workspace.Workspace
	opts PromoteOptions

	ref string // with its digest
	top registry.Manifest
	// manifests are all that the index lists, or else the one manifest.
	manifests []ocispec.Descriptor
}

// Promote gives a published image the workspace's tags, if it has earned them. It fills result in. A contract that the
// image breaks is in there, and is no error.
func Promote(ctx context.Context, ws *workspace.Workspace, ref string, opts PromoteOptions, result *report.Run) error {
	tags, err := parsePromotedTags(ws.Options.Tags)
	if err != nil {
		return err
	}
	verifier, err := ws.Verifier()
	if err != nil {
		return err
	}

	p := &promotion{ws: ws, opts: opts, ref: ref}
	if err := p.resolve(ctx); err != nil {
		return err
	}

	passed, err := p.passingReports(ctx)
	if err != nil {
		return fmt.Errorf("%s is not promoted: %w", ref, err)
	}
	accepted, err := build.FirstSigned(ctx, ws, verifier, ref, p.top.Describe(), passed)
	if err != nil {
		return fmt.Errorf("%s is not promoted: %w", ref, err)
	}

	result.Project = accepted.Run.Project
	result.Images = p.verdictsIn(accepted)
	if opts.Contract != "" {
		if err := p.checkAgain(ctx, result); err != nil || result.Status() != report.Pass {
			return err
		}
	}
	return p.release(ctx, tags, result)
}

// parsePromotedTags refuses a lone word such as 1.4, which Docker's rules would read as an official image on Docker Hub.
func parsePromotedTags(given []string) ([]string, error) {
	if len(given) == 0 {
		return nil, errors.New("promote needs --tag, with a whole reference such as registry.example/team/image:1.4")
	}

	var tags []string
	var problems problem.List
	for _, text := range given {
		var tag project.Tag
		if !strings.Contains(text, "/") {
			problems.Add(fmt.Errorf("--tag %s names no repository; give a whole reference, such as registry.example/team/image:1.4", text))
		} else if err := tag.UnmarshalText([]byte(text)); err != nil {
			problems.Add(fmt.Errorf("--tag: %w", err))
		} else if !slices.Contains(tags, string(tag)) {
			tags = append(tags, string(tag))
		}
	}
	return tags, problems.Err()
}

// resolve reads what the reference names. It refuses a tag, which may have moved since anyone looked at it.
func (p *promotion) resolve(ctx context.Context) error {
	named, err := reference.ParseNormalizedNamed(p.ref)
	if err != nil {
		return fmt.Errorf("%q is not a reference like registry.example/team/image@sha256:…: %w", p.ref, err)
	}
	target, err := p.ws.Registry.Resolve(ctx, p.ref)
	if err != nil {
		return err
	}
	if _, hasDigest := named.(reference.Digested); !hasDigest {
		return fmt.Errorf("promote takes a digest, since a tag can move; today %s is %s@%s", p.ref, reference.FamiliarName(named), target.Descriptor.Digest)
	}

	p.top.Type = target.Descriptor.MediaType
	p.top.Data, err = oci.ReadJSON(ctx, target.Blobs, target.Descriptor, &struct{}{})
	if err != nil {
		return err
	}
	p.manifests, err = oci.Manifests(ctx, target.Blobs, target.Descriptor)
	if err == nil && len(p.manifests) == 0 {
		return fmt.Errorf("%s is an index that lists no image", p.ref)
	}
	return err
}

// passingReports gives the attached reports that vouch for the image, or the reason why the latest does not.
func (p *promotion) passingReports(ctx context.Context) ([]build.AttachedReport, error) {
	reports, err := build.AttachedReports(ctx, p.ws, p.ref, p.top.Describe())
	if err != nil {
		return nil, err
	}
	if len(reports) == 0 {
		return nil, errors.New("no report is attached to that digest; push it with `layerproof publish`, and without --no-attachments")
	}

	reason := p.vouches(reports[0])
	reports = slices.DeleteFunc(reports, func(r build.AttachedReport) bool { return p.vouches(r) != nil })
	if len(reports) == 0 {
		return nil, reason
	}
	return reports, nil
}

// vouches succeeds if a report has every manifest by its digest, each with a check that passed and none that did not.
func (p *promotion) vouches(attached build.AttachedReport) error {
	run := attached.Run
	if !run.Passed || len(run.Errors) > 0 || slices.ContainsFunc(run.Images, isBroken) {
		return errors.New("the run in its report did not pass")
	}

	for _, manifest := range p.manifests {
		img := attached.RecordOf(manifest)
		if img == nil {
			return fmt.Errorf("its report says nothing of the manifest %s", manifest.Digest)
		}
		if len(img.Checks) == 0 {
			return fmt.Errorf("no check was made of %s on %s; give it a contract that applies there, and publish it again", img.Name, img.Platform)
		}
	}

	// One platform's manifest has a report of its own, in which the contract may have passed on having all platforms.
	return requireCheckedPlatforms(p.verdictsIn(attached))
}

// verdictsIn gives what a report that has every manifest says of each, without the steps and the files of that run.
func (p *promotion) verdictsIn(attached build.AttachedReport) []report.Image {
	var images []report.Image
	for _, manifest := range p.manifests {
		img := attached.RecordOf(manifest)
		images = append(images, report.Image{
			Name:      img.Name,
			Platform:  img.Platform,
			Status:    img.Status,
			Digest:    img.Digest,
			Size:      img.Size,
			Steps:     []report.Step{},
			Contract:  img.Contract,
			Checks:    img.Checks,
			Skipped:   img.Skipped,
			Checkout:  img.Checkout,
			Platforms: img.Platforms,
			Publish:   p.ws.Options.Tags,
		})
	}
	return images
}

// checkAgain replaces the attached verdicts in result with those of today's contract, on every platform.
func (p *promotion) checkAgain(ctx context.Context, result *report.Run) error {
	attached := result.Images
	result.Images = []report.Image{}

	for i, before := range attached {
		platform, err := oci.ParsePlatform(before.Platform)
		if err != nil {
			return err
		}
		source, err := p.ws.OpenImage(ctx, p.ref, &platform, pins.Resolver{})
		if err != nil {
			return err
		}
		if found := source.Image.Descriptor.Digest; found.String() != before.Digest {
			return fmt.Errorf("the index gives %s for %s, and its report %s, so not every image in it can be checked", found, before.Platform, before.Digest)
		}

		if err := build.CheckSource(ctx, p.ws, source, p.opts.Contract, result); err != nil {
			return err
		}
		now := &result.Images[i]
		now.Name = before.Name
		now.Checkout = before.Checkout
		if len(now.Checks) == 0 {
			return fmt.Errorf("%s is not promoted: %s has no check that applies to %s", p.ref, p.opts.Contract, before.Platform)
		}
	}
	return nil
}

// release moves no tag until every repository has all of the image.
func (p *promotion) release(ctx context.Context, tags []string, result *report.Run) error {
	first := &result.Images[0]
	for _, repository := range repositoriesOf(tags) {
		if err := p.copyTo(ctx, repository, first); err != nil {
			return fmt.Errorf("copy to %s: %w; no tag was moved", repository, err)
		}
	}

	for _, tag := range tags {
		if err := p.ws.Registry.Tag(ctx, tag, p.top); err != nil {
			return fmt.Errorf("move the tag %s: %w; promote again to move the rest", tag, err)
		}
		result.Published = append(result.Published, report.Published{Name: first.Name, Ref: tag, Digest: p.top.Describe().Digest.String()})
	}
	return nil
}

// copyTo gives any warning to warned.
func (p *promotion) copyTo(ctx context.Context, repository string, warned *report.Image) error {
	copier, err := p.ws.Registry.NewCopier(ctx, p.ref, repository)
	if err != nil || copier.IsInPlace() {
		return err
	}
	defer p.ws.Display.Start("copy to " + repository).End()

	top := p.top.Describe()
	if err := copier.Copy(ctx, top); err != nil || p.opts.NoAttachments {
		return err
	}

	subjects := p.manifests
	if oci.IsIndex(top.MediaType) {
		subjects = append(slices.Clone(subjects), top)
	}
	for _, subject := range subjects {
		err := explainAttachError(copier.CopyReferrers(ctx, subject.Digest))
		if err := warnIfKept(err, warned); err != nil {
			return err
		}
	}
	return nil
}
