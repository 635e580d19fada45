package build

import (
	"cmp"
	"context"
	"fmt"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/report"
)

// resolvedRef is what a reference in a Dockerfile stands for. It has one of target, source and folder.
type resolvedRef struct {
	described report.Base
	target    *Target
	source    *workspace.Source
	folder    *plan.Folder
}

// projectImage gives the image of the project that a reference means, or nil.
func (p *Project) projectImage(ref string) *project.Image {
	return p.baseImage(nil, ref)
}

// basePlatform gives the platform that an image of the project is built for, to serve as a base on another. It reports
// false if none that the image lists would run there.
func (p *Project) basePlatform(base *project.Image, wanted ocispec.Platform) (ocispec.Platform, bool) {
	if p.opts.Platforms != nil || base.Platforms == nil {
		return wanted, true
	}

	offers := listedPlatforms(base)
	best := oci.BestPlatform(offers, wanted)
	if best < 0 {
		return wanted, false
	}
	return offers[best], true
}

// isPinned reports whether a reference has a digest, of its own or in the lock file.
func (p *Project) isPinned(ref string) bool {
	_, locked := p.pins.Lock.Governing(lockfile.Normalize(ref))
	_, written := pins.WithoutDigest(ref)
	return locked || written
}

// resolve finds what a reference stands for in an image's Dockerfile or, if that is nil, elsewhere. It reads no layer.
func (p *Project) resolve(ctx context.Context, from *project.Image, ref string, platform ocispec.Platform) (resolvedRef, error) {
	ref = lockfile.Normalize(ref)
	found := resolvedRef{described: report.Base{Source: "project"}}

	img := p.baseImage(from, ref)
	s, replaced := p.standInFor(from, ref)
	if replaced {
		if p.opts.Locked && s.replaces != "" && p.isPinned(s.replaces) {
			return found, fmt.Errorf("%s is pinned, and --locked does not let %s replace it; drop one of the two", s.replaces, s.written)
		}
		found.described = report.Base{Source: "replace", ReplacedBy: s.written}
		ref = s.ref
	}

	if s.replaces != "" {
		img = cmp.Or(img, p.imageCalled(nil, ref))
	}
	if img != nil {
		built, _ := p.basePlatform(img, platform)
		found.target = p.Target(img.Name, built)
		if found.target == nil {
			return found, fmt.Errorf("%s is not built for %s in this run, since no FROM names it", img.Name, oci.FormatPlatform(platform))
		}
		return found, nil
	}

	var err error
	if s.folder {
		found.folder, err = p.openFolder(p.ws.Env.Path(s.ref))
		return found, err
	}

	found.source, err = p.ws.OpenNamedImage(ctx, ref, &platform, p.pins)
	if err != nil {
		return found, err
	}
	found.described.Index = string(found.source.Index)
	found.described.Digest = found.source.Image.Descriptor.Digest.String()
	if !replaced {
		found.described.Source = "registry"
		if found.source.Pinned {
			found.described.Source = "lock"
		}
	}
	return found, nil
}

// draftBases gives the plan.Resolver for a target's draft. That gives a base's configuration, without its layers.
func (p *Project) draftBases(t *Target) plan.Resolver {
	return func(ctx context.Context, ref string, platform ocispec.Platform) (*plan.Base, error) {
		found, err := p.resolve(ctx, t.Spec, ref, platform)
		if err != nil {
			return nil, err
		}
		return found.base()
	}
}

// sealedBases gives the plan.Resolver for a target's build.
func (r *Run) sealedBases(t *Target) plan.Resolver {
	return func(ctx context.Context, ref string, platform ocispec.Platform) (*plan.Base, error) {
		return r.sealedBase(ctx, t, ref, platform)
	}
}

// sealedBase gives a target's base with its layers in the cache.
func (r *Run) sealedBase(ctx context.Context, t *Target, ref string, platform ocispec.Platform) (*plan.Base, error) {
	found, err := r.project.resolve(ctx, t.Spec, ref, platform)
	if err != nil {
		return nil, err
	}
	base, err := found.base()
	if err != nil {
		return nil, err
	}

	switch {
	case found.source != nil:
		base.Image, err = r.ws.Pull(ctx, found.source)
	case found.target != nil:
		base.Image = r.Image(found.target)
		if base.Image == nil {
			return nil, errNotBuiltBefore(found.target)
		}
		base.Config = base.Image.OCI().Config
		base.Digest = base.Image.OCI().Descriptor.Digest.String()
	}
	return base, err
}

// base gives what is known of a base before anything is built or pulled. Its lineage names the outside image that it
// goes back to, by that image's first layer.
func (found resolvedRef) base() (*plan.Base, error) {
	base := &plan.Base{Base: found.described, Folder: found.folder}

	switch {
	case found.source != nil:
		img := found.source.Image
		base.Config = img.Config
		base.Identity = img.Manifest.Config.Digest.String()
		if layers := img.Config.RootFS.DiffIDs; len(layers) > 0 {
			base.Lineage = layers[0].String()
		}

	case found.target != nil:
		draft := found.target.Draft
		if draft == nil {
			return nil, errNotBuiltBefore(found.target)
		}
		base.Config = draft.Config
		base.Lineage = found.target.Name
		if root := draft.Root.Origin(); root != nil {
			base.Lineage = root.Lineage
		}
	}
	return base, nil
}

// errNotBuiltBefore is for a base that the survey did not see. BuildKit's converter follows the triggers of an image
// that is only copied from, if another stage starts from it.
func errNotBuiltBefore(t *Target) error {
	return fmt.Errorf("%s is not built before this image; name it in a FROM or a COPY --from that the image needs", t.Name)
}

// baseAnnotations record what an image was built on. They hold no path, which would make the digest depend on it.
func (p *Project) baseAnnotations(t *Target, pl *plan.Plan) map[string]string {
	base := pl.Root.Origin()
	if base == nil {
		return nil
	}
	annotations := map[string]string{ocispec.AnnotationBaseImageDigest: base.Digest}

	name := base.Ref
	s, replaced := p.standInFor(t.Spec, base.Ref)
	if replaced {
		name = s.ref
	}
	if s.replaces != "" {
		annotations["dev.layerproof.base.replaced"] = s.replaces
	}

	if img := p.baseImage(t.Spec, base.Ref); img != nil {
		if len(img.Publish) == 0 {
			annotations[ocispec.AnnotationBaseImageName] = img.Name
			return annotations
		}
		name = string(img.Publish[0])
	}

	if named, err := reference.ParseNormalizedNamed(name); err == nil && !s.local {
		annotations[ocispec.AnnotationBaseImageName] = named.String()
	}
	return annotations
}

// pinnedLayers answers a base check. It refuses a tag that nothing pins, which could mean anything tomorrow. The run is
// nil for a command that builds nothing.
func (p *Project) pinnedLayers(ctx context.Context, r *Run, ref string, platform ocispec.Platform) ([]digest.Digest, error) {
	own := p.projectImage(ref)
	if own != nil && r == nil {
		return nil, fmt.Errorf("%s is an image of the project, which this command does not build; give the built one as --replace %s=IMAGE", own.Name, ref)
	}
	if _, replaced := p.standIn(ref); own == nil && !replaced && !p.isPinned(ref) {
		return nil, fmt.Errorf("%s is not pinned; run `layerproof pin`, or write it with its @sha256 digest", ref)
	}

	found, err := p.resolve(ctx, nil, ref, platform)
	if err != nil {
		return nil, err
	}
	if found.source != nil {
		return found.source.Image.Config.RootFS.DiffIDs, nil
	}
	if found.target == nil {
		return nil, fmt.Errorf("%s is replaced by a folder, which has no layers", ref)
	}

	img := r.Image(found.target)
	if img == nil {
		return nil, fmt.Errorf("%s was not built before this image, so it is not its base", ref)
	}
	return img.OCI().Config.RootFS.DiffIDs, nil
}
