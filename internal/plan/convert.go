package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerfile/dockerfile2llb"
	"github.com/moby/buildkit/frontend/dockerui"
	"github.com/moby/buildkit/solver/pb"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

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
	Network       pb.NetMode // of a RUN that names none
}

// Build makes the plan.
func Build(ctx context.Context, in Input, resolve Resolver) (*Plan, error) {
	d, err := read(in)
	if err != nil {
		return nil, err
	}

	bases := newResolver(d, resolve)
	converted, err := d.convert(ctx, bases)
	if err != nil {
		return nil, d.locate(err)
	}
	def, err := converted.result.State.Marshal(ctx)
	if err != nil {
		// Such an error has no line. Its usual cause is text that the graph's format cannot hold.
		return nil, cmp.Or(d.badText(), d.locate(err))
	}

	p := &Plan{
		Input:     in,
		Config:    *converted.result.Image,
		Epoch:     converted.result.Epoch,
		Stages:    d.stageNames(),
		source:    d,
		targetEnd: d.lastLineOf(d.target()),
	}
	if err := p.readGraph(ctx, def, bases); err != nil {
		return nil, err
	}
	if base := p.Root.Origin(); base != nil {
		base.Parent = true
	}
	p.fixCopyTimes()
	p.respellPorts()

	warnings, err := converted.checks.result()
	p.Warnings = slices.Concat(warnings, d.garbledText())

	var mistakes problem.List
	mistakes.Add(err)
	mistakes.Add(p.checkDepth())
	mistakes.Add(p.checkSources())
	return p, mistakes.Err()
}

// contextName is what the graph calls the image's own build context.
const contextName = "context"

// conversion is what BuildKit's converter made of a Dockerfile.
type conversion struct {
	result *dockerfile2llb.Result
	checks *buildChecks
}

func (d *dockerfile) convert(ctx context.Context, bases *resolver) (converted conversion, err error) {
	converted.checks, err = newBuildChecks(d)
	if err != nil {
		return converted, err
	}

	// The converter is written for a daemon that survives its panics, and it reads strangers' ONBUILD triggers.
	defer func() {
		if cause := recover(); cause != nil {
			err = d.errorf(0, "BuildKit's converter crashed on this Dockerfile or its base's triggers: %v; please report it", cause)
		}
	}()

	in := d.input
	converted.result, err = dockerfile2llb.Dockerfile2LLB(ctx, converted.checks.converterInput(), dockerfile2llb.ConvertOpt{
		Config: dockerui.Config{
			BuildArgs:      maps.Clone(in.Args),
			Labels:         in.Labels,
			Target:         in.Target,
			NetworkMode:    in.Network,
			BuildPlatforms: []ocispec.Platform{in.BuildPlatform},
		},
		MainContext:    new(llb.Local(contextName)),
		SourceMap:      llb.NewSourceMap(nil, in.File, "Dockerfile", in.Dockerfile),
		TargetPlatform: &in.Platform,
		MetaResolver:   bases,
		LLBCaps:        new(pb.Caps.CapSet(pb.Caps.All())),
		Warn:           converted.checks.note,
	})
	return converted, err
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
