// Package plan turns a Dockerfile into a build graph, with BuildKit's own converter, and edits that graph. It needs
// no engine.
//
// Survey tells which images a Dockerfile uses, before any is fetched. Build then makes the Plan: a graph of Nodes, and
// the Steps that tie them to the Dockerfile's lines. A plan knows which files of its build contexts it reads, and so
// its fingerprint. Proxy, Trust, Salt and package caches edit the graph before an engine gets it.
package plan

import (
	"slices"
	"time"

	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Plan is how to build one image for one platform.
type Plan struct {
	Input
	// Root makes the image's file system. It is nil for an image with no layers.
	Root *Node
	// Steps are in the order of their lines.
	Steps []*Step
	// Bases are the images and folders that the Dockerfile names, in the order of their lines.
	Bases []*Base
	// Config lacks the diff IDs and the times of the image's own layers.
	Config dockerspec.DockerOCIImage
	// Epoch is SOURCE_DATE_EPOCH, or nil.
	Epoch *time.Time
	// Stages are the names of all the Dockerfile's stages.
	Stages []string
	// Warnings are what BuildKit's build checks found, and text that it could not read.
	Warnings problem.List

	source    *dockerfile
	targetEnd int // the last line of the target stage
}

// Step is an instruction that gives the engine work.
type Step struct {
	Line        int
	Stage       string
	Instruction string
	// Nodes do the work, and the last of them gives the result.
	Nodes []*Node
}

// Node gives the step's result.
func (s *Step) Node() *Node { return s.Nodes[len(s.Nodes)-1] }

// Base is what a reference in the Dockerfile stands for on one platform.
type Base struct {
	report.Base
	Config dockerspec.DockerOCIImage
	Folder *Folder
	// Lineage is the same for images that go back to the same outside root, and so to the same C library.
	Lineage string
	// Identity changes whenever the base's content may have.
	Identity string
	// Image must be set before the plan is built.
	Image *image.Image
}

// Nodes lists the graph, each node after its inputs.
func (p *Plan) Nodes() []*Node { return p.Root.Closure() }

// Shipping lists, from the bottom, the steps whose layers the image has. The FROM of its base is among them.
func (p *Plan) Shipping() []*Step {
	var steps []*Step
	bound := p.targetEnd
	for n := p.Root; n != nil; n = n.Parent() {
		// Of the lines that share a node, the one meant is the nearest above the step that follows it.
		step := n.Steps[0]
		for _, s := range n.Steps {
			if s.Line <= bound {
				step = s
			}
		}
		bound = step.Line
		steps = append(steps, step)
	}

	slices.Reverse(steps)
	return steps
}

// Errorf gives a mistake on a line of the Dockerfile, with the text around it.
func (in Input) Errorf(line int, format string, args ...any) problem.List {
	d, _ := parse(in) // a Dockerfile with a mistake is quoted too
	return d.errorf(line, format, args...)
}

// Errorf is that of the plan's Input, without reading the Dockerfile again.
func (p *Plan) Errorf(line int, format string, args ...any) problem.List {
	return p.source.errorf(line, format, args...)
}

// Before gives the plan of the file system that a step starts from. Its config has that step's environment, so that
// the step can be tried by hand.
func (p *Plan) Before(step *Step) *Plan {
	before := &Plan{Input: p.Input, Root: step.Node().Parent(), Bases: p.Bases, Epoch: p.Epoch, source: p.source, targetEnd: step.Line}
	if base := before.Root.Origin(); base != nil {
		before.Config = base.Config
	} else {
		before.Config.Platform = p.Platform
	}

	before.Config.History = slices.Clip(before.Config.History) // so that appending leaves the base's alone
	for _, s := range before.Shipping() {
		before.Steps = append(before.Steps, s)
		if s.Node().Base == nil {
			before.Config.History = append(before.Config.History, ocispec.History{CreatedBy: s.Instruction})
		}
	}

	if meta := step.Node().Op.GetExec().GetMeta(); meta != nil {
		before.Config.Config.Env = meta.Env
		before.Config.Config.User = meta.User
		before.Config.Config.WorkingDir = meta.Cwd
	}
	return before
}
