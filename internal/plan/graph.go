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
	lines := nodeLines{}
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
		lines[n] = linesOf(def, id)
		if err := p.identifySource(ctx, n, lines[n], bases); err != nil {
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

	p.copyFolderRoots(lines)
	p.makeSteps(lines, names)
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
func (p *Plan) copyFolderRoots(lines nodeLines) {
	copies := map[*Node]*Node{}
	copyOf := func(folder *Node) *Node {
		if copies[folder] == nil {
			action := &pb.FileActionCopy{Src: "/", Dest: "/", Mode: -1, Timestamp: -1, DirCopyContents: true, CreateDestPath: true}
			copies[folder] = fileNode(&pb.FileAction{Input: int64(pb.Empty), Action: &pb.FileAction_Copy{Copy: action}}, folder)
			lines[copies[folder]] = lines[folder]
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
