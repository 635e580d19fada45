package build

import (
	"context"
	"fmt"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/report"
)

// triggerSource gives the ONBUILD triggers of a target's base that is not an image of the project.
type triggerSource func(ctx context.Context, t *Target, base plan.Use) []string

// triggersUnder reads the triggers of the images that some pins select. It gives none for an image that cannot be
// read, which is reported when the target is planned.
func (p *Project) triggersUnder(resolver pins.Resolver) triggerSource {
	return func(ctx context.Context, t *Target, base plan.Use) []string {
		s, replaced := p.standInFor(t.Spec, base.Ref)
		if s.folder {
			return nil
		}

		ref := base.Ref
		if replaced {
			ref = s.ref
		}

		source, err := p.ws.OpenImage(ctx, ref, &base.Platform, resolver)
		if err != nil {
			return nil
		}
		return source.Image.Config.Config.OnBuild
	}
}

// survey finds the targets, and puts each after its bases. Its error is for what stops it; mistakes are added to the
// project's.
func (p *Project) survey(ctx context.Context, outside triggerSource) error {
	defer func() { p.problems.Add(p.ws.Env.Source.Err()) }()

	if err := p.ws.OpenCacheAndEngine(); err != nil {
		return err
	}
	platforms, err := p.opts.ParsePlatforms()
	if err != nil {
		return err
	}

	p.enginePlatform, err = p.ws.Engine.Platform(ctx)
	if err != nil {
		p.problems.Add(err)
		return p.problems
	}

	for _, name := range p.opts.Images {
		if p.Spec.Image(name) == nil {
			p.problems.Add(fmt.Errorf("the project has no image %q (%s)", name, problem.Hint(name, p.Spec.Names())))
		}
	}

	// The first pass asks no registry, which is not worth waiting for in a project that cannot be built.
	earlier := slices.Clone(p.problems)
	var questions []func() []string
	offline := func(ctx context.Context, t *Target, base plan.Use) []string {
		questions = append(questions, func() []string { return outside(ctx, t, base) })
		return nil
	}
	surveyor{project: p, outside: offline}.findTargets(ctx, platforms)

	hasTriggers := func(ask func() []string) bool { return len(ask()) > 0 }
	if slices.ContainsFunc(p.problems, outlastsTriggers) || !slices.ContainsFunc(questions, hasTriggers) {
		return nil
	}

	// A trigger may need more stages, and they more images, which must then be built first.
	p.Targets = nil
	p.problems = earlier
	surveyor{project: p, outside: outside}.findTargets(ctx, platforms)
	return nil
}

// outlastsTriggers is false for the one mistake that a trigger can mend, by bringing in a stage with more arguments.
func outlastsTriggers(mistake report.Problem) bool {
	return !strings.Contains(mistake.Message, contract.UnknownVariable)
}

// surveyor is one pass over a project's Dockerfiles.
type surveyor struct {
	project *Project
	outside triggerSource
}

func (s surveyor) findTargets(ctx context.Context, platforms []ocispec.Platform) {
	p := s.project
	for _, img := range p.Spec.Images {
		if len(p.opts.Images) > 0 && !slices.Contains(p.opts.Images, img.Name) {
			continue
		}

		wanted := platforms
		if wanted == nil {
			wanted = listedPlatforms(img)
		}
		if wanted == nil {
			wanted = []ocispec.Platform{p.enginePlatform}
		}
		for _, platform := range wanted {
			t := s.visit(ctx, img, platform, nil)
			t.selected = true
		}
	}
}

func listedPlatforms(img *project.Image) []ocispec.Platform {
	var platforms []ocispec.Platform
	for _, listed := range img.Platforms {
		platforms = append(platforms, listed.Platform)
	}
	return platforms
}

// visit adds a target after those that it needs. The chain is the images that are waiting for it.
func (s surveyor) visit(ctx context.Context, img *project.Image, platform ocispec.Platform, chain []string) *Target {
	p := s.project
	if t := p.Target(img.Name, platform); t != nil {
		return t
	}

	t := &Target{Name: img.Name, Platform: platform, Spec: img}
	err := p.readDockerfile(ctx, t)
	p.problems.Add(err)

	chain = append(slices.Clip(chain), img.Name)
	s.addNeeds(ctx, t, chain)
	t.outline = t.outline.WithTriggers(func(base plan.Use) []string {
		if p.baseImage(t.Spec, base.Ref) == nil {
			return s.outside(ctx, t, base)
		}
		if need := s.visitBase(ctx, t, base, chain); need != nil {
			return need.outline.Triggers
		}
		return nil
	})
	s.addNeeds(ctx, t, chain) // those of the triggers

	p.loadContract(t, t.input.Dockerfile != nil && err == nil)
	p.Targets = append(p.Targets, t)
	return t
}

func (s surveyor) addNeeds(ctx context.Context, t *Target, chain []string) {
	for _, use := range t.outline.Uses {
		if need := s.visitBase(ctx, t, use, chain); need != nil && !slices.Contains(t.needs, need) {
			need.needed = true
			t.needs = append(t.needs, need)
		}
	}
}

// visitBase gives the target that a use means. It gives nil for an outside image, and after a mistake.
func (s surveyor) visitBase(ctx context.Context, t *Target, use plan.Use, chain []string) *Target {
	p := s.project
	base := p.baseImage(t.Spec, use.Ref)
	if base == nil {
		return nil
	}

	if at := slices.Index(chain, base.Name); at >= 0 {
		cycle := strings.Join(slices.Concat(chain[at:], []string{base.Name}), " → ")
		p.problems.Add(t.input.Errorf(use.Line, "the images are built on each other in a cycle: %s; if %q means an outside image here, rename the project's", cycle, use.Ref))
		return nil
	}

	platform, built := p.basePlatform(base, use.Platform)
	if !built {
		p.problems.Add(t.input.Errorf(use.Line, "%s is not built for %s; add that to its `platforms`", base.Name, oci.FormatPlatform(use.Platform)))
		return nil
	}
	return s.visit(ctx, base, platform, chain)
}

// loadContract reports an unknown variable only if the image's arguments are known, which takes its Dockerfile.
func (p *Project) loadContract(t *Target, knowsArgs bool) {
	if t.Spec.Contract.Value == "" {
		return
	}

	var mistakes error
	t.contract, mistakes = contract.LoadFrom(p.ws.Env.Source, p.Spec.Dir, t.Spec.Contract.Value, p.variables(t))
	for _, mistake := range problem.Of(mistakes) {
		if knowsArgs || !strings.Contains(mistake.Message, contract.UnknownVariable) {
			p.problems.Add(problem.List{mistake})
		}
	}
}
