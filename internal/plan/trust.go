package plan

import (
	"path"

	"github.com/layerproof/layerproof/internal/helper"
)

// NeedsHelper reports whether a node is a RUN that the helper wraps, to measure it or to give it certificates.
func (n *Node) NeedsHelper() bool {
	return n.Op.GetExec() != nil && n.Salt != "" || n.trusting()
}

func (n *Node) trusting() bool {
	args := n.Op.GetExec().GetMeta().GetArgs()
	return len(args) > 2 && args[1] == helper.VerbTrust && path.Base(args[0]) == helper.Name
}
