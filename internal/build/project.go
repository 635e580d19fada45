package build

import (
	"context"
	"os"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
	pin "github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	spec "github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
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

	folders memo[*plan.Folder]
	noted   memo[bool] // the output folders that the user was told of
	// outIsRead is set if steps read files that the user keeps in the output folder.
	outIsRead bool

	targets  []*target
	problems problem.List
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
	p.pins.Lock, err = lockfile.Read(file.Abs(lockfile.File))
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
		p.problems.Add(p.readContexts(ctx, t))
	}
	p.noteUnusedStandIns()
	return p.problems.Err()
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
	folder, err := p.openContext(p.spec.Abs(t.Context.Value), file)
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
