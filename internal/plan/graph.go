package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
)

// readGraph turns the converter's definition into nodes and steps.
func (p *Plan) readGraph(def *llb.Definition, bases map[digest.Digest]*Base, text *lines) error {
	nodes := map[string]*Node{}
	lineSet, names := map[*Node][]int{}, map[*Node]string{}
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
		d := digest.FromBytes(raw)
		nodes[d.String()], names[n] = n, def.Metadata[d].Description["llb.customname"]
		for _, l := range def.Source.GetLocations()[d.String()].GetLocations() {
			if len(l.Ranges) > 0 {
				lineSet[n] = append(lineSet[n], int(l.Ranges[0].Start.Line))
			}
		}
		slices.Sort(lineSet[n])
		lineSet[n] = slices.Compact(lineSet[n])
		switch id := n.Op.GetSource().GetIdentifier(); {
		case id == "local://"+contextName:
			n.Folder = p.Context
		case strings.HasPrefix(id, "docker-image://"):
			base := bases[digest.Digest(id[strings.LastIndex(id, "@")+1:])]
			if len(lineSet[n]) > 0 {
				base.Line = lineSet[n][0]
			}
			if n.Folder = base.Folder; n.Folder == nil {
				n.Base = base
			}
		}
	}
	p.copyFolderRoots(lineSet)
	p.makeSteps(lineSet, names, text)
	p.Bases = slices.SortedFunc(maps.Values(bases), func(a, b *Base) int {
		return cmp.Or(a.Line-b.Line, strings.Compare(a.Ref, b.Ref), strings.Compare(a.Platform, b.Platform))
	})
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

func (p *Plan) makeSteps(lineSet map[*Node][]int, names map[*Node]string, text *lines) {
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
			stage := text.stageAt(line)
			if n.Folder != nil || slices.Contains(linked[n], line) || n.Base != nil && stage.from != line {
				continue
			}
			step := &Step{Line: line, Stage: stage.name, Instruction: text.text[line]}
			// A trigger has the line of the FROM that set it off.
			if _, trigger, ok := strings.Cut(names[n], "] ONBUILD "); ok && stage.from == line {
				step.Instruction = "ONBUILD " + trigger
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
