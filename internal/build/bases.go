package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	spec "github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/report"
)

// standIn is what replaces a reference: an image of the project, a folder, or an IMAGE.
type standIn struct {
	written string
	image   *spec.Image
	folder  bool
	ref     string // a path or a registry reference
	local   bool
	flag    bool
}

func (p *project) readStandIns() {
	p.standIns = map[string]standIn{}
	for _, ref := range slices.Sorted(maps.Keys(p.spec.Replace)) {
		given := p.spec.Replace[ref]
		if err := p.addStandIn(ref, given.Value, p.spec.Abs(given.Value), false); err != nil {
			p.problems.Add(problem.At(p.spec.File, given.Line, "replace: %v", err))
		}
	}
	for _, text := range p.opts.Replace {
		ref, value, _ := strings.Cut(text, "=")
		if _, err := reference.ParseNormalizedNamed(ref); err != nil || value == "" {
			p.problems.Add(fmt.Errorf("--replace %s: write it as REF=IMAGE, such as debian:trixie-slim=./debian.tar", text))
		} else if err := p.addStandIn(ref, value, value, true); err != nil {
			p.problems.Add(fmt.Errorf("--replace: %w", err))
		}
	}
}

func (p *project) addStandIn(ref, value, asPath string, flag bool) error {
	s := standIn{written: p.shorten(value), image: p.spec.Image(value), ref: asPath, flag: flag}
	path, _, _ := oci.SplitLocal(asPath)
	switch info, err := os.Stat(path); {
	case s.image != nil:
	case err == nil:
		s.local, s.folder = true, info.IsDir() && !oci.IsLayout(path)
	case oci.LooksLikePath(value):
		return fmt.Errorf("%s cannot be read: %w", value, problem.Cause(err))
	case !strings.ContainsAny(value, ":/@"):
		return fmt.Errorf("%q is neither a file nor an image of the project (%s); give a registry's image with its tag", value, problem.Hint(value, p.spec.Names()))
	default:
		s.ref = lockfile.Normalize(value)
	}
	p.standIns[lockfile.Normalize(ref)] = s
	return nil
}

// standIn finds what replaces a reference. One that was given for a tag also holds when the Dockerfile adds a digest.
func (p *project) standIn(ref string) (standIn, bool) {
	tagged, _ := pins.WithoutDigest(ref)
	s := cmp.Or(p.standIns[lockfile.Normalize(ref)], p.standIns[tagged])
	return s, s != standIn{}
}

// projectImage gives the image of the project that a reference means, or nil.
func (p *project) projectImage(ref string) *spec.Image {
	if s, ok := p.standIn(ref); ok {
		return s.image
	}
	return p.spec.Image(strings.TrimSuffix(ref, ":latest"))
}

// basePlatform gives the platform that an image of the project is built for, to serve as a base on another. It reports
// false if none that the image lists would run there.
func (p *project) basePlatform(base *spec.Image, wanted ocispec.Platform) (ocispec.Platform, bool) {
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

func (p *project) noteUnusedStandIns() {
	unused := maps.Clone(p.standIns)
	for _, t := range p.targets {
		for _, use := range t.outline.Uses {
			tagged, _ := pins.WithoutDigest(use.Ref)
			delete(unused, use.Ref)
			delete(unused, tagged)
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(unused)) {
		if unused[ref].flag {
			p.display.Notef("warning: --replace %s changes nothing, since no Dockerfile names that", ref)
		}
	}
}

// meaning is what a reference stands for. It has one of target, source and folder.
type meaning struct {
	report.Base
	target *target
	source *source
	folder *plan.Folder
}

func (p *project) resolve(ctx context.Context, ref string, platform ocispec.Platform) (m meaning, err error) {
	ref = lockfile.Normalize(ref)
	s, replaced := p.standIn(ref)
	m.Source = "project"
	if replaced {
		_, locked := p.pins.Lock.Governing(ref)
		if _, written := pins.WithoutDigest(ref); p.opts.Locked && (locked || written) {
			return m, fmt.Errorf("%s is pinned, and --locked does not let %s replace it; drop one of the two", ref, s.written)
		}
		m.Source, m.ReplacedBy, ref = "replace", s.written, s.ref
	}
	switch img := cmp.Or(s.image, p.spec.Image(strings.TrimSuffix(ref, ":latest"))); {
	case img != nil:
		built, _ := p.basePlatform(img, platform)
		m.target = p.target(img.Name, built)
		if m.target == nil {
			return m, fmt.Errorf("%s is not built for %s in this run, since no FROM names it", img.Name, oci.FormatPlatform(platform))
		}
	case s.folder:
		m.folder, err = p.openFolder(s.ref)
	default:
		if m.source, err = p.open(ctx, ref, &platform, p.pins); err != nil {
			return m, err
		}
		m.Index, m.Digest = string(m.source.Index), m.source.Image.Descriptor.Digest.String()
		if !replaced {
			m.Source = "registry"
			if m.source.Pinned {
				m.Source = "lock"
			}
		}
	}
	return m, err
}

// lineage names the outside image that a base goes back to.
func lineage(img *oci.Image) string {
	if ids := img.Config.RootFS.DiffIDs; len(ids) > 0 {
		return ids[0].String()
	}
	return ""
}

// resolver answers the planner. For a project's image it gives the draft, or with a run, the sealed image.
func (p *project) resolver(r *run) plan.Resolver {
	return func(ctx context.Context, ref string, platform ocispec.Platform) (*plan.Base, error) {
		m, err := p.resolve(ctx, ref, platform)
		if err != nil {
			return nil, err
		}
		base := &plan.Base{Base: m.Base, Folder: m.folder}
		switch {
		case m.source != nil:
			base.Config, base.Lineage, base.Identity = m.source.Image.Config, lineage(m.source.Image), m.source.Image.Manifest.Config.Digest.String()
			if r != nil {
				base.Image, err = p.pull(ctx, m.source)
			}
		case m.target != nil && (m.target.draft == nil || r != nil && r.sealedImage(m.target) == nil):
			// The converter follows the triggers of an image that is only copied from, if another stage starts from it.
			return nil, fmt.Errorf("%s is not built before this image; name it in a FROM or a COPY --from that the image needs", m.target.Name)
		case m.target != nil:
			base.Config, base.Lineage = m.target.draft.Config, m.target.Name
			if root := m.target.draft.Root.Origin(); root != nil {
				base.Lineage = root.Lineage
			}
			if r != nil {
				base.Image = r.jobs[m.target].image
				base.Config, base.Digest = base.Image.OCI().Config, base.Image.OCI().Descriptor.Digest.String()
			}
		}
		return base, err
	}
}

// baseAnnotations record what an image was built on. They hold no path, which would make the digest depend on it.
func (p *project) baseAnnotations(pl *plan.Plan) map[string]string {
	base := pl.Root.Origin()
	if base == nil {
		return nil
	}
	annotations, name := map[string]string{ocispec.AnnotationBaseImageDigest: base.Digest}, base.Ref
	s, replaced := p.standIn(base.Ref)
	if replaced {
		annotations["dev.layerproof.base.replaced"], name = base.Ref, s.ref
	}
	if img := p.projectImage(base.Ref); img != nil && len(img.Publish) > 0 {
		name = string(img.Publish[0])
	} else if img != nil {
		annotations[ocispec.AnnotationBaseImageName] = img.Name
		return annotations
	}
	if named, err := reference.ParseNormalizedNamed(name); err == nil && !s.local {
		annotations[ocispec.AnnotationBaseImageName] = named.String()
	}
	return annotations
}

// pinnedLayers answers a base check. It refuses a tag that nothing pins, which could mean anything tomorrow.
func (p *project) pinnedLayers(ctx context.Context, r *run, ref string, platform ocispec.Platform) ([]digest.Digest, error) {
	if img := p.projectImage(ref); img != nil && r == nil {
		return nil, fmt.Errorf("%s is an image of the project, which this command does not build; give the built one as --replace %s=IMAGE", img.Name, ref)
	}
	_, locked := p.pins.Lock.Governing(lockfile.Normalize(ref))
	_, written := pins.WithoutDigest(ref)
	if _, replaced := p.standIn(ref); !locked && !written && !replaced && p.projectImage(ref) == nil {
		return nil, fmt.Errorf("%s is not pinned; run `layerproof pin`, or write it with its @sha256 digest", ref)
	}
	switch m, err := p.resolve(ctx, ref, platform); {
	case err != nil:
		return nil, err
	case m.source != nil:
		return m.source.Image.Config.RootFS.DiffIDs, nil
	case m.target != nil:
		if img := r.sealedImage(m.target); img != nil {
			return img.OCI().Config.RootFS.DiffIDs, nil
		}
		return nil, fmt.Errorf("%s was not built before this image, so it is not its base", ref)
	}
	return nil, fmt.Errorf("%s is replaced by a folder, which has no layers", ref)
}
