package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/checks"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/spec"
)

// target is one image on one platform.
type target struct {
	*spec.Image
	platform ocispec.Platform
	selected bool
	input    plan.Input
	outline  plan.Outline
	needs    []*target
	needed   bool // by another target
	contract *checks.Contract

	// draft is the plan as the Dockerfile has it, made before any base was built. It is nil if there is a mistake.
	draft   *plan.Plan
	secrets map[string][]byte
	inputs  memo[map[string]string]
}

// survey finds the targets. Its error is for what stops it; mistakes are added to the project's.
func (p *project) survey(ctx context.Context) error {
	if err := p.openStore(); err != nil {
		return err
	}
	platforms, err := p.opts.platforms()
	if err != nil {
		return err
	}
	if p.builder, err = p.engine.Platform(ctx); err != nil {
		p.problems.Add(err)
		return p.problems
	}
	for _, name := range p.opts.Images {
		if p.spec.Image(name) == nil {
			p.problems.Add(fmt.Errorf("the project has no image %q (%s)", name, problem.Hint(name, p.spec.Names())))
		}
	}
	for _, img := range p.spec.Images {
		if len(p.opts.Images) > 0 && !slices.Contains(p.opts.Images, img.Name) {
			continue
		}
		wanted := platforms
		for i := 0; platforms == nil && i < len(img.Platforms); i++ {
			wanted = append(wanted, img.Platforms[i].Platform)
		}
		if wanted == nil {
			wanted = []ocispec.Platform{p.builder}
		}
		for _, platform := range wanted {
			p.visit(ctx, img, platform, nil).selected = true
		}
	}
	return nil
}

func (p *project) target(name string, platform ocispec.Platform) *target {
	for _, t := range p.targets {
		if t.Name == name && oci.SamePlatform(t.platform, platform) {
			return t
		}
	}
	return nil
}

// visit adds a target after those that it needs. The chain is the images that are waiting for it.
func (p *project) visit(ctx context.Context, img *spec.Image, platform ocispec.Platform, chain []string) *target {
	if t := p.target(img.Name, platform); t != nil {
		return t
	}
	t := &target{Image: img, platform: platform}
	err := p.outline(ctx, t)
	p.problems.Add(err)
	chain = append(slices.Clip(chain), img.Name)
	for _, use := range t.outline.Uses {
		base := p.projectImage(use.Ref)
		if base == nil {
			continue
		}
		if at := slices.Index(chain, base.Name); at >= 0 {
			p.problems.Add(t.input.Errorf(use.Line, "the images are built on each other in a cycle: %s; if %q means an outside image here, rename the project's",
				strings.Join(slices.Concat(chain[at:], []string{base.Name}), " → "), use.Ref))
			continue
		}
		builds := func(listed spec.Platform) bool { return oci.SamePlatform(listed.Platform, use.Platform) }
		if p.opts.Platforms == nil && base.Platforms != nil && !slices.ContainsFunc(base.Platforms, builds) {
			p.problems.Add(t.input.Errorf(use.Line, "%s is not built for %s; add that to its `platforms`", base.Name, oci.FormatPlatform(use.Platform)))
			continue
		}
		need := p.visit(ctx, base, use.Platform, chain)
		need.needed, t.needs = true, append(t.needs, need)
	}
	if img.Contract.Value != "" {
		var mistakes error
		t.contract, mistakes = checks.Load(p.spec.Dir, img.Contract.Value, p.variables(t))
		for _, mistake := range problem.Of(mistakes) {
			// Without its Dockerfile, an image's arguments are not known.
			if t.input.Dockerfile != nil && err == nil || !strings.Contains(mistake.Message, checks.UnknownVariable) {
				p.problems.Add(problem.List{mistake})
			}
		}
	}
	p.targets = append(p.targets, t)
	return t
}

// variables are those of a target's contract: the build arguments of its bases, its own, and --var.
func (p *project) variables(t *target) map[string]string {
	var all []map[string]string
	for _, need := range t.needs {
		all = append(all, p.variables(need))
	}
	return merge(append(all, t.outline.Args, platformVariables(t.platform), p.vars)...)
}

// label names a target in progress lines and file names. It has the platform only if the image has several.
func (p *project) label(t *target) string {
	if slices.ContainsFunc(p.targets, func(other *target) bool { return other.Name == t.Name && other != t }) {
		return t.Name + "+" + t.architecture()
	}
	return t.Name
}

func (t *target) architecture() string {
	return strings.ReplaceAll(strings.TrimPrefix(oci.FormatPlatform(t.platform), "linux/"), "/", "-")
}
