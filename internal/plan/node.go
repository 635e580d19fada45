package plan

import (
	"net/url"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/image/secretscan"
)

// Node is an operation of the graph. Each has one output, which is all that a Dockerfile can ask for.
type Node struct {
	Op     *pb.Op // its Inputs are not kept up to date
	Inputs []*Node
	// Steps are the lines that it serves. Stages that start alike share their nodes.
	Steps []*Step
	// A source node stands for a Base that is an image, for a Folder, or for a download.
	Base   *Base
	Folder *Folder
	// Salt is set by Plan.Salt.
	Salt string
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

// fileNode makes a node that does one thing to files. A copy reads the first of the inputs.
func fileNode(action *pb.FileAction, inputs ...*Node) *Node {
	if len(inputs) == 0 {
		action.SecondaryInput = int64(pb.Empty)
	}

	file := &pb.FileOp{Actions: []*pb.FileAction{action}}
	return &Node{Op: &pb.Op{Op: &pb.Op_File{File: file}}, Inputs: inputs}
}
