package plan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/frontend/dockerfile/dockerfile2llb"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerui"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/problem"
)

// Input is a Dockerfile and its settings.
type Input struct {
	File          string // for messages
	Dockerfile    []byte
	Context       *Folder
	Target        string
	Args, Labels  map[string]string
	Platform      ocispec.Platform
	BuildPlatform ocispec.Platform
}

// Resolver says what a reference stands for. The reference is in its short form, with a tag or a digest. It is called
// from several goroutines.
type Resolver func(ctx context.Context, ref string, platform ocispec.Platform) (*Base, error)

// Build makes the plan.
func Build(ctx context.Context, in Input, resolve Resolver) (*Plan, error) {
	lines, err := readLines(in)
	if err != nil {
		return nil, err
	}
	r := &resolver{resolve: resolve, bases: map[digest.Digest]*Base{}}
	result, err := dockerfile2llb.Dockerfile2LLB(ctx, in.Dockerfile, in.options(r))
	if err != nil {
		return nil, in.locate(err)
	}
	def, err := result.State.Marshal(ctx)
	if err != nil {
		return nil, in.locate(err)
	}
	p := &Plan{Input: in, Config: *result.Image, Epoch: result.Epoch, Stages: lines.stageNames(), targetEnd: lines.end(in.Target)}
	if err := p.readGraph(def, r.bases, lines); err != nil {
		return nil, err
	}
	if base := p.Root.Origin(); base != nil {
		base.Parent = true
	}
	p.fixCopyTimes()
	p.respellPorts()
	return p, p.checkSources()
}

// respellPorts drops the brackets that this converter puts round ports in the history, and that later ones do not.
func (p *Plan) respellPorts() {
	own := p.Config.History
	if base := p.Root.Origin(); base != nil {
		own = own[len(base.Config.History):]
	}
	for i, h := range own {
		if ports, ok := strings.CutPrefix(h.CreatedBy, "EXPOSE ["); ok {
			own[i].CreatedBy = "EXPOSE " + strings.TrimSuffix(ports, "]")
		}
	}
}

// Use is a reference that a Dockerfile needs.
type Use struct {
	Ref      string
	Platform ocispec.Platform
	Line     int
}

// Outline is what can be told of a Dockerfile without knowing its bases.
type Outline struct {
	Uses []Use
	// Declared has the value of each ARG, and Args also the given arguments that no ARG declares.
	Declared, Args map[string]string
}

// Survey outlines a Dockerfile. It ignores the mistakes that the right base might mend, and Build reports those.
func Survey(ctx context.Context, in Input) (Outline, error) {
	outline := Outline{Args: maps.Clone(in.Args)}
	if _, err := readLines(in); err != nil {
		return outline, err
	}
	var mu sync.Mutex
	errMarked := errors.New("marked")
	pretend := func(mark string) *resolver {
		return &resolver{bases: map[digest.Digest]*Base{}, resolve: func(_ context.Context, ref string, platform ocispec.Platform) (*Base, error) {
			mu.Lock()
			defer mu.Unlock()
			switch mark {
			case "":
				outline.Uses = append(outline.Uses, Use{Ref: ref, Platform: platform})
			case ref:
				return nil, errMarked
			}
			base := &Base{}
			base.Config.Platform = platform
			return base, nil
		}}
	}
	result, err := dockerfile2llb.Dockerfile2Outline(ctx, in.Dockerfile, in.options(pretend("")))
	if err != nil && len(outline.Uses) == 0 {
		return outline, in.locate(err)
	}
	if err == nil {
		outline.Declared = map[string]string{}
		for _, arg := range result.Args {
			outline.Declared[arg.Name] = cmp.Or(in.Args[arg.Name], arg.Value)
		}
		outline.Args = maps.Clone(outline.Declared)
		maps.Copy(outline.Args, in.Args)
	}
	// The converter tells the resolver no line, but puts one on the resolver's error.
	lines := map[string]int{}
	for i, use := range outline.Uses {
		if _, known := lines[use.Ref]; !known {
			_, err := dockerfile2llb.Dockerfile2Outline(ctx, in.Dockerfile, in.options(pretend(use.Ref)))
			lines[use.Ref] = lineOf(err)
		}
		outline.Uses[i].Line = lines[use.Ref]
	}
	slices.SortFunc(outline.Uses, func(a, b Use) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Ref, b.Ref)) })
	return outline, nil
}

const contextName = "context"

func (in Input) options(r *resolver) dockerfile2llb.ConvertOpt {
	return dockerfile2llb.ConvertOpt{
		Config: dockerui.Config{
			BuildArgs: maps.Clone(in.Args), Labels: in.Labels, Target: in.Target, BuildPlatforms: []ocispec.Platform{in.BuildPlatform},
		},
		MainContext: new(llb.Local(contextName)), SourceMap: llb.NewSourceMap(nil, in.File, "Dockerfile", in.Dockerfile),
		TargetPlatform: &in.Platform, MetaResolver: r, LLBCaps: new(pb.Caps.CapSet(pb.Caps.All())),
	}
}

func (in Input) locate(err error) error {
	if l, ok := errors.AsType[problem.List](err); ok {
		return l
	}
	if e, ok := errors.AsType[resolveError](err); ok {
		return in.Errorf(lineOf(err), "%v", e.error)
	}
	return in.Errorf(lineOf(err), "%v", err)
}

func lineOf(err error) int {
	if e, ok := errors.AsType[*parser.LocationError](err); ok && len(e.Locations) > 0 && len(e.Locations[0]) > 0 {
		return e.Locations[0][0].Start.Line
	}
	return 0
}

// resolveError lets a resolver's message through without the converter's guesses at what was meant.
type resolveError struct{ error }

func (e resolveError) Unwrap() error { return e.error }

// resolver gives each base a made-up digest, by which its source node is recognised afterwards.
type resolver struct {
	resolve Resolver
	mu      sync.Mutex
	bases   map[digest.Digest]*Base
}

func (r *resolver) ResolveImageConfig(ctx context.Context, ref string, opt sourceresolver.Opt) (string, digest.Digest, []byte, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return "", "", nil, err
	}
	short, platform := reference.FamiliarString(named), *opt.ImageOpt.Platform
	base, err := r.resolve(ctx, short, platform)
	if err != nil {
		return "", "", nil, resolveError{err}
	}
	base.Ref, base.Platform = short, oci.FormatPlatform(platform)
	config := base.Config
	if base.Folder != nil {
		config.Platform, config.History = platform, []ocispec.History{{CreatedBy: "FROM " + short}}
	}
	key := digest.FromString(base.Ref + " " + base.Platform)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bases[key] = base
	data, err := json.Marshal(config)
	return ref, key, data, err
}

var standardFrontends = []string{"docker/dockerfile", "docker/dockerfile-upstream"}

func checkSyntax(in Input) error {
	syntax, _, where, ok := parser.DetectSyntax(in.Dockerfile)
	if !ok {
		return nil
	}
	if named, err := reference.ParseNormalizedNamed(syntax); err == nil && slices.Contains(standardFrontends, reference.FamiliarName(named)) {
		return nil
	}
	line := 1
	if len(where) > 0 {
		line = where[0].Start.Line
	}
	return in.Errorf(line, "the frontend %q cannot be used: Layerproof converts Dockerfiles with the standard one; name docker/dockerfile, or remove the line", syntax)
}

func checkEncoding(in Input) error {
	if bytes.IndexByte(in.Dockerfile, 0) >= 0 {
		return in.Errorf(0, "is UTF-16 or binary, which no builder reads; save it as UTF-8")
	}
	return nil
}
