package plan

import (
	"github.com/moby/buildkit/solver/pb"
)

// Salt gives each step's nodes a cache key of their own, without changing what they make. Engines wrap a salted RUN in
// the helper, which also measures it. A salted COPY, ADD or WORKDIR removes a file that is not there.
func (p *Plan) Salt(salt func(*Node) string) {
	for _, n := range p.Nodes() {
		switch {
		case n.Op.GetExec() != nil:
			n.Salt = salt(n)
		case n.isFileStep():
			n.Salt = salt(n)
			n.removeIfThere("/.layerproof-" + n.Salt)
		}
	}
}

// isFileStep reports whether a node does the work of a COPY, ADD or WORKDIR. A here-document does not, and neither does
// what a cache mount starts as: with a salt, that would be a new and empty cache.
func (n *Node) isFileStep() bool {
	if n.Op.GetFile() == nil || len(n.Steps) == 0 {
		return false
	}
	return len(n.Inputs) > 0 || n.Steps[0].Node() == n
}

// removeIfThere adds a last action to a file operation.
func (n *Node) removeIfThere(name string) {
	file := n.Op.GetFile()
	last := len(file.Actions) - 1
	file.Actions[last].Output = int64(pb.SkipOutput)

	file.Actions = append(file.Actions, &pb.FileAction{
		// The actions' results are numbered after the node's inputs.
		Input:          int64(len(n.Inputs) + last),
		SecondaryInput: int64(pb.Empty),
		Action:         &pb.FileAction_Rm{Rm: &pb.FileActionRm{Path: name, AllowNotFound: true}},
	})
}
