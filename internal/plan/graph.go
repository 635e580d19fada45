package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
)

// readGraph turns the converter's definition into nodes and steps.
func (p *Plan) readGraph(ctx context.Context, def *llb.Definition, bases *resolver) error {
	nodes := map[string]*Node{}
	lineSet := map[*Node][]int{}
	names := map[*Node]string{}
	for _, raw := range def.Def {
		n := &Node{Op: &pb.Op{}}
		if err := n.Op.UnmarshalVT(raw); err != nil {
			return err
		}
		for _, in := range n.Op.Inputs {
			n.Inputs = append(n.Inputs, nodes[in.Digest])
		}
		if n.Op.Op == nil { // the last operation only points at the result
			p.Root = n.Inputs[0]
			break
		}

		id := digest.FromBytes(raw)
		nodes[id.String()] = n
		names[n] = def.Metadata[id].Description["llb.customname"]
		lineSet[n] = linesOf(def, id)
		if err := p.identifySource(ctx, n, lineSet[n], bases); err != nil {
			return err
		}
	}
	p.Bases = bases.sorted()

	// A trigger's name comes with its variables expanded, those of the base too.
	for _, base := range p.Bases {
		for _, variable := range base.Config.Config.Env {
			name, value, _ := strings.Cut(variable, "=")
			p.source.secrets.learn(name, value)
		}
	}

	p.copyFolderRoots(lineSet)
	p.makeSteps(lineSet, names)
	return nil
}

// linesOf lists, in order, the first lines of the instructions that an operation serves.
func linesOf(def *llb.Definition, op digest.Digest) []int {
	var lines []int
	for _, location := range def.Source.GetLocations()[op.String()].GetLocations() {
		if len(location.Ranges) > 0 {
			lines = append(lines, int(location.Ranges[0].Start.Line))
		}
	}

	slices.Sort(lines)
	return slices.Compact(lines)
}

// identifySource gives a node its Base or its Folder, if it stands for one.
func (p *Plan) identifySource(ctx context.Context, n *Node, lines []int, bases *resolver) error {
	identifier := n.Op.GetSource().GetIdentifier()
	if identifier == "local://"+contextName {
		n.Folder = p.Context
	}
	if !strings.HasPrefix(identifier, imageScheme) {
		return nil
	}

	line := 0 // the converter gives none for an image that is only mounted
	if len(lines) > 0 {
		line = lines[0]
	}
	base, err := bases.baseOf(ctx, n.Op)
	if err != nil {
		return p.Errorf(line, "%v", err)
	}
	if base.Line == 0 || line > 0 && line < base.Line {
		base.Line = line
	}

	if base.Folder != nil {
		n.Folder = base.Folder
	} else {
		n.Base = base
	}
	return nil
}

// copyFolderRoots makes a FROM that names a folder into a copy of it, so that every layer comes of a step.
func (p *Plan) copyFolderRoots(lineSet map[*Node][]int) {
	copies := map[*Node]*Node{}
	copyOf := func(folder *Node) *Node {
		if copies[folder] == nil {
			action := &pb.FileActionCopy{Src: "/", Dest: "/", Mode: -1, Timestamp: -1, DirCopyContents: true, CreateDestPath: true}
			copies[folder] = fileNode(&pb.FileAction{Input: int64(pb.Empty), Action: &pb.FileAction_Copy{Copy: action}}, folder)
			lineSet[copies[folder]] = lineSet[folder]
		}
		return copies[folder]
	}
	for _, n := range p.Nodes() {
		if parent := n.Parent(); parent != nil && parent.Folder != nil {
			n.Inputs[slices.Index(n.Inputs, parent)] = copyOf(parent)
		}
	}
	if p.Root != nil && p.Root.Folder != nil {
		p.Root = copyOf(p.Root)
	}
}

func (p *Plan) makeSteps(lineSet map[*Node][]int, names map[*Node]string) {
	nodes := p.Nodes()
	// COPY --link is a copy onto scratch and then a merge, and its step belongs to the merge.
	linked := map[*Node][]int{}
	for _, n := range nodes {
		if n.Op.GetMerge() != nil {
			layer := n.Inputs[len(n.Inputs)-1]
			linked[layer] = append(linked[layer], lineSet[n]...)
		}
	}

	for _, n := range nodes {
		for _, line := range lineSet[n] {
			if n.Folder != nil || slices.Contains(linked[n], line) {
				continue
			}
			// An image is a step where a stage starts from it, and not where it is copied from.
			stage := p.source.stageAt(line)
			if n.Base != nil && (stage.line != line || stage.ref != n.Base.Ref) {
				continue
			}

			step := &Step{Line: line, Stage: stage.name, Instruction: p.source.instructionAt(line)}
			// A trigger has the line of the FROM that set it off.
			if _, trigger, ok := strings.Cut(names[n], "] ONBUILD "); ok && stage.line == line {
				step.Instruction = p.source.stepName("ONBUILD " + trigger)
			}

			step.Nodes = append(helpers(n, lineSet), n)
			for _, m := range step.Nodes {
				m.Steps = append(m.Steps, step)
			}
			p.Steps = append(p.Steps, step)
		}
	}

	slices.SortStableFunc(p.Steps, func(a, b *Step) int { return a.Line - b.Line })
	for _, n := range nodes {
		slices.SortStableFunc(n.Steps, func(a, b *Step) int { return a.Line - b.Line })
	}
}

// helpers lists the nodes that work for n's step alone: its downloads, its here-documents and its linked layer.
func helpers(n *Node, lineSet map[*Node][]int) []*Node {
	var nodes []*Node
	for i, in := range n.Inputs {
		isLayer := n.Op.GetMerge() != nil && i == len(n.Inputs)-1
		if isLayer || len(lineSet[in]) == 0 && in.Base == nil && in.Folder == nil {
			nodes = append(append(nodes, helpers(in, lineSet)...), in)
		}
	}
	return nodes
}

func fileNode(action *pb.FileAction, inputs ...*Node) *Node {
	if len(inputs) == 0 {
		action.SecondaryInput = int64(pb.Empty)
	}
	return &Node{Op: &pb.Op{Op: &pb.Op_File{File: &pb.FileOp{Actions: []*pb.FileAction{action}}}}, Inputs: inputs}
}

// Copies lists the copy actions of a node that read the input at an index.
func (n *Node) Copies(input int) []*pb.FileActionCopy {
	var copies []*pb.FileActionCopy
	for _, a := range n.Op.GetFile().GetActions() {
		if c := a.GetCopy(); c != nil && a.SecondaryInput == int64(input) {
			copies = append(copies, c)
		}
	}
	return copies
}

// fixCopyTimes keeps a checkout's times out of a build with an epoch. Clamping would let the older ones through.
func (p *Plan) fixCopyTimes() {
	if p.Epoch == nil {
		return
	}
	for _, n := range p.Nodes() {
		for i, in := range n.Inputs {
			for _, c := range n.Copies(i) {
				if in.Folder != nil {
					c.Timestamp = p.Epoch.UnixNano()
				}
			}
		}
	}
}
