package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/checks"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/pin"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/spec"
)

const epochArg = "SOURCE_DATE_EPOCH"

// project is a project file with its settings applied: the images to build, each after its bases.
type project struct {
	*workspace
	opts  Options // those of the workspace, unless this is one side of a comparison
	spec  *spec.Project
	title string
	// scope keeps this project's cache mounts from those of any other.
	scope    string
	pins     pin.Resolver
	standIns map[string]standIn
	builder  ocispec.Platform
	bundle   []byte

	args, labels assignments
	vars         map[string]string
	tags         map[string][]string

	targets  []*target
	problems problem.List
}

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

// newProject reads the project file and the settings. The project is nil only if there is no file to go by.
func (w *workspace) newProject(opts Options) (*project, error) {
	file, err := spec.Load(".", opts.File)
	if file == nil {
		return nil, err
	}
	p := w.projectOf(file, opts)
	p.problems = append(problem.Of(err), p.problems...)
	return p, nil
}

func (w *workspace) projectOf(file *spec.Project, opts Options) *project {
	p := &project{workspace: w, opts: opts, spec: file, title: file.Title(w.host == nil)}
	if p.scope = file.Dir; w.host != nil {
		p.scope = p.title // the module sees every project at the same path
	}
	p.scope = digest.FromString(p.scope).Encoded()[:16]
	p.pins.Locked = opts.Locked
	var err error
	p.pins.Lock, err = pin.Read(file.Abs(pin.File))
	p.problems.Add(err)
	p.args, err = parseAssignments("--build-arg", opts.BuildArgs, file.Names())
	p.problems.Add(err)
	p.labels, err = parseAssignments("--label", opts.Labels, file.Names())
	p.problems.Add(err)
	vars, err := parseAssignments("--var", opts.Vars, nil)
	p.problems.Add(err)
	p.vars = vars[""]
	p.readStandIns()
	return p
}

// load reads a project and plans its images. It finds every mistake that it can before it reports any.
func (w *workspace) load(ctx context.Context, opts Options) (*project, error) {
	p, err := w.newProject(opts)
	if err != nil {
		return nil, err
	}
	return p, p.prepare(ctx)
}

func (p *project) prepare(ctx context.Context) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	p.readTags()
	_, err := p.compression()
	p.problems.Add(err)
	p.bundle, err = p.caBundle()
	p.problems.Add(err)
	// Planning asks registries, which is not worth waiting for in a project that cannot be built.
	if len(p.problems) > 0 {
		return p.problems
	}
	for _, t := range p.targets {
		p.problems.Add(p.makeDraft(ctx, t))
	}
	p.noteUnusedStandIns()
	return p.problems.Err()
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

func (p *project) outline(ctx context.Context, t *target) error {
	if t.Dockerfile.Value == "" {
		return nil // the project file's own mistake
	}
	file := p.spec.Abs(t.Dockerfile.Value)
	text, err := limits.ReadFile(file)
	if err != nil {
		return problem.At(t.Dockerfile.Value, 0, "cannot be read: %v", problem.Cause(err))
	}
	folder, err := plan.OpenFolder(p.spec.Abs(t.Context.Value), p.ownFolders(), file+".dockerignore")
	if err != nil {
		return err
	}
	t.input = plan.Input{
		File: t.Dockerfile.Value, Dockerfile: text, Context: folder, Target: t.Target, Platform: t.platform, BuildPlatform: p.builder,
		Args: p.args.over(t.Name, t.Args), Labels: p.labels.over(t.Name, t.Labels),
	}
	if epoch := os.Getenv(epochArg); epoch != "" {
		t.input.Args = merge(map[string]string{epochArg: epoch}, t.input.Args)
	}
	t.outline, err = plan.Survey(ctx, t.input)
	return err
}

// ownFolders are those that Layerproof writes to, and that no build context should have.
func (p *project) ownFolders() []string {
	var own []string
	if p.cache != nil {
		own = append(own, p.cache.Dir())
	}
	if out, err := filepath.Abs(p.opts.Out); err == nil && p.opts.Out != "" {
		own = append(own, out)
	}
	return own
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
