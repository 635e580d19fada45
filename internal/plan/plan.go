// Package plan turns a Dockerfile into a build graph, with BuildKit's own converter, and edits that graph.
package plan

import (
	"net/url"
	"slices"
	"time"

	"github.com/moby/buildkit/solver/pb"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/secretscan"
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
	Epoch  *time.Time
	Stages []string
	// Warnings are what BuildKit's build checks found, and text that it could not read.
	Warnings problem.List

	source    *dockerfile
	targetEnd int // the last line of the target stage
}

// Node is an operation of the graph. Each has one output, which is all that a Dockerfile can ask for.
type Node struct {
	Op     *pb.Op // its Inputs are not kept up to date
	Inputs []*Node
	// Steps are the lines that it serves. Stages that start alike share their nodes.
	Steps []*Step
	// A source node stands for a Base that is an image, for a Folder, or for a download.
	Base   *Base
	Folder *Folder
	Salt   string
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

// Parent gives the node whose file system n adds a layer to, or nil.
func (n *Node) Parent() *Node {
	input := int64(pb.Empty)
	switch op := n.Op.Op.(type) {
	case *pb.Op_Exec:
		input = op.Exec.Mounts[0].Input
	case *pb.Op_File:
		input = op.File.Actions[0].Input
	case *pb.Op_Merge:
		input = op.Merge.Inputs[0].Input
	}
	return n.Input(input)
}

// Input gives the input at an index of the operation, or nil for the empty file system.
func (n *Node) Input(index int64) *Node {
	if index < 0 || int(index) >= len(n.Inputs) {
		return nil
	}
	return n.Inputs[index]
}

// Line is the first line that the node serves, or 0.
func (n *Node) Line() int {
	if len(n.Steps) == 0 {
		return 0
	}
	return n.Steps[0].Line
}

// URL gives the address that a node downloads, or "". It leaves out the user, the password and the query, where a
// token may be.
func (n *Node) URL() string {
	address, err := url.Parse(n.Op.GetSource().GetIdentifier())
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return ""
	}

	shown := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
	return secretscan.Redact(shown.String())
}

// Origin gives the base image that the node's layers stand on, or nil for scratch.
func (n *Node) Origin() *Base {
	for ; n != nil; n = n.Parent() {
		if n.Base != nil {
			return n.Base
		}
	}
	return nil
}

// Nodes lists the graph, each node after its inputs.
func (p *Plan) Nodes() []*Node { return p.Root.Closure() }

// Closure lists n and all that it needs, each node after its inputs.
func (n *Node) Closure() []*Node {
	var nodes []*Node
	seen := map[*Node]bool{nil: true}
	var visit func(*Node)
	visit = func(m *Node) {
		if seen[m] {
			return
		}
		seen[m] = true
		for _, in := range m.Inputs {
			visit(in)
		}
		nodes = append(nodes, m)
	}
	visit(n)
	return nodes
}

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
	before.Config.History = before.Config.History[:len(before.Config.History):len(before.Config.History)]
	for _, s := range before.Shipping() {
		before.Steps = append(before.Steps, s)
		if s.Node().Base == nil {
			before.Config.History = append(before.Config.History, ocispec.History{CreatedBy: s.Instruction})
		}
	}
	if meta := step.Node().Op.GetExec().GetMeta(); meta != nil {
		before.Config.Config.Env, before.Config.Config.User, before.Config.Config.WorkingDir = meta.Env, meta.User, meta.Cwd
	}
	return before
}
