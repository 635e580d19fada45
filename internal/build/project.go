package build

import (
	"context"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/why"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/internal/publish/cosign"
	"github.com/layerproof/layerproof/report"
)

// Project is a project file with the options applied.
type Project struct {
	Spec  *project.Project
	Title string
	// Targets are the images to build, each after its bases. Prepare finds them.
	Targets []*Target

	ws   *workspace.Workspace
	opts workspace.Options // those of the workspace, unless the command changes some for this project

	// mountScope keeps this project's cache mounts from those of any other.
	mountScope     string
	pins           pins.Resolver
	standIns       map[string]standIn // by the reference that each replaces
	enginePlatform ocispec.Platform
	compression    seal.Compression
	caBundle       []byte
	baseline       *why.Baseline    // nil without --baseline
	checkout       report.Checkout  // read when a build starts
	verifier       *cosign.Verifier // nil unless a base must be signed to be reused

	args, labels assignments
	annotations  assignments
	vars         map[string]string
	tags         map[string][]string // those of --tag, by image
	since        map[string]string   // the IMAGE of --since, by image

	children workspace.Memo[map[string][]*project.Image]
	folders  workspace.Memo[*plan.Folder]
	noted    workspace.Memo[bool] // the output folders that the user was told of
	// outIsRead is set if steps read files that the user keeps in the output folder.
	outIsRead bool

	// problems gathers the user's mistakes, so that they are all reported at once.
	problems problem.List
}

// ReadProject reads the project file and the options. It fails only if there is no file to go by. Mistakes in either
// are kept for Prepare to report.
func ReadProject(ctx context.Context, ws *workspace.Workspace, opts workspace.Options) (*Project, error) {
	spec, err := ws.Env.LoadProject(ctx, opts.File)
	if spec == nil {
		return nil, err
	}

	for _, note := range spec.Notes {
		ws.Display.Notef("%s", note)
	}

	p := newProject(ws, spec, opts)
	p.problems = append(problem.Of(err), p.problems...)
	return p, nil
}

// LoadProject is ReadProject and Prepare in one.
func LoadProject(ctx context.Context, ws *workspace.Workspace, opts workspace.Options) (*Project, error) {
	p, err := ReadProject(ctx, ws, opts)
	if err != nil {
		return nil, err
	}
	return p, p.Prepare(ctx)
}

func newProject(ws *workspace.Workspace, spec *project.Project, opts workspace.Options) *Project {
	p := &Project{Spec: spec, Title: spec.Title(!ws.Env.InDagger), ws: ws, opts: opts}

	p.mountScope = digest.FromString(p.identity()).Encoded()[:16]

	ws.Env.Source.File(spec.Abs(lockfile.File))
	lock, err := lockfile.Read(spec.Abs(lockfile.File))
	p.problems.Add(err)
	p.pins = pins.Resolver{Lock: lock, Locked: opts.Locked}

	p.args, err = parseAssignments(ws.Env, "--build-arg", opts.BuildArgs, spec.Names())
	p.problems.Add(err)
	p.labels, err = parseAssignments(ws.Env, "--label", opts.Labels, spec.Names())
	p.problems.Add(err)
	p.annotations, err = parseAnnotations(ws.Env, opts.Annotations, spec.Names())
	p.problems.Add(err)
	p.verifier, err = ws.Verifier()
	p.problems.Add(err)
	p.vars, err = parseVars(ws.Env, opts.Vars)
	p.problems.Add(err)

	p.readStandIns()
	p.readBaseline()
	return p
}

// Prepare finds the targets and plans each. It finds every mistake that it can before it reports any.
func (p *Project) Prepare(ctx context.Context) error {
	if err := p.survey(ctx, p.triggersUnder(p.pins)); err != nil {
		return err
	}

	var err error
	p.tags, err = ParseTags(p.opts.Tags, p.selectedNames())
	p.problems.Add(err)
	p.addImportedTags()
	p.since, err = p.readSince()
	p.problems.Add(err)
	p.compression, err = p.opts.ParseCompression()
	p.problems.Add(err)
	p.caBundle, err = readCABundle(p.ws.Env, p.opts.CABundle)
	p.problems.Add(err)

	// Planning asks registries, which is not worth waiting for in a project that cannot be built.
	if len(p.problems) > 0 {
		return p.problems
	}

	for _, t := range p.Targets {
		p.problems.Add(p.makeDraft(ctx, t))
		p.problems.Add(p.readContexts(ctx, t))
	}
	p.problems.Add(p.checkSince(ctx))
	p.problems.Add(p.ws.Env.Source.Err())
	p.noteUnusedStandIns()
	return p.problems.Err()
}

// readDockerfile gives a target its input for the planner, and the outline of what it needs.
func (p *Project) readDockerfile(ctx context.Context, t *Target) error {
	name := t.Spec.Dockerfile.Value
	if name == "" {
		return nil // the project file's own mistake
	}

	path := p.Spec.Abs(name)
	p.ws.Env.Source.File(path)
	text, err := dockerfileText(t.Spec, path)
	if err != nil {
		return problem.At(name, 0, "cannot be read: %v", problem.Cause(err))
	}
	folder, err := p.openContext(p.Spec.Abs(t.Spec.Context.Value), path)
	if err != nil {
		return err
	}

	args := p.args.forImage(t.Name, t.Spec.Args)
	if epoch := p.ws.Env.Getenv(epochArg); epoch != "" {
		args = merge(map[string]string{epochArg: epoch}, args)
	}

	t.input = plan.Input{
		File:          name,
		Dockerfile:    text,
		Context:       folder,
		Target:        t.Spec.Target,
		Platform:      t.Platform,
		BuildPlatform: p.enginePlatform,
		Args:          args,
		Labels:        p.labels.forImage(t.Name, t.Spec.Labels),
		Network:       networkModes[t.Spec.Imported.Network],
	}
	t.outline, err = plan.Survey(ctx, t.input)
	return err
}
