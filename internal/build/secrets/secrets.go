// Package secrets keeps the values of build secrets out of what a build leaves behind. It works out which steps could
// see a secret, decides when such a step must run again, and redacts text.
package secrets

import (
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/plan"
)

// Flow says where the secrets of a plan can go.
type Flow struct {
	plan    *plan.Plan
	readers []*reader
}

// reader is a RUN that mounts secrets.
type reader struct {
	node *plan.Node
	ids  []string

	// sees has the reader, and each node that reads a file system or a cache mount in which it may have left a secret.
	sees map[*plan.Node]bool
	// holds has those, and each node that adds a layer on top of one.
	holds map[*plan.Node]bool
}

// Trace follows each secret from the steps that mount it.
func Trace(p *plan.Plan) *Flow {
	flow := &Flow{plan: p}
	nodes := p.Nodes()

	for _, n := range nodes {
		if ids := mountedSecrets(n); len(ids) > 0 {
			r := &reader{node: n, ids: ids}
			r.follow(nodes)
			flow.readers = append(flow.readers, r)
		}
	}
	return flow
}

// Sees reports whether a node could have read a secret: it mounts it, or copies from a step that did.
//
// A step that only comes later in the same stage does not count. It could find the secret nowhere but in a layer
// beneath its own, and the step that made that layer is the one to blame.
func (f *Flow) Sees(n *plan.Node, id string) bool {
	return slices.ContainsFunc(f.readers, func(r *reader) bool { return r.shows(n, id) })
}

func (r *reader) shows(n *plan.Node, id string) bool {
	return r.sees[n] && slices.Contains(r.ids, id)
}

// follow takes the nodes with each after its inputs.
func (r *reader) follow(nodes []*plan.Node) {
	r.sees = map[*plan.Node]bool{r.node: true}
	r.holds = map[*plan.Node]bool{}

	written := map[string]bool{}
	isWritten := func(cache string) bool { return written[cache] }
	holds := func(n *plan.Node) bool { return r.holds[n] }

	// A cache mount links steps in any order, so each one that is found calls for another pass.
	for known := -1; known != len(written); {
		known = len(written)

		for _, n := range nodes {
			caches := cacheMounts(n)
			if r.sees[n] || slices.ContainsFunc(sources(n), holds) || slices.ContainsFunc(caches, isWritten) {
				r.sees[n] = true
				for _, cache := range caches {
					written[cache] = true
				}
			}

			r.holds[n] = r.sees[n] || r.holds[n.Parent()]
		}
	}
}

// mountedSecrets gives the ids of the secrets that a node has as files or as variables.
func mountedSecrets(n *plan.Node) []string {
	var ids []string
	exec := n.Op.GetExec()

	for _, variable := range exec.GetSecretenv() {
		ids = append(ids, variable.ID)
	}
	for _, m := range exec.GetMounts() {
		if m.SecretOpt != nil {
			ids = append(ids, m.SecretOpt.ID)
		}
	}

	slices.Sort(ids)
	return slices.Compact(ids)
}

// cacheMounts gives the ids of the Dockerfile's own cache mounts. Layerproof's are on every RUN, and so link none.
func cacheMounts(n *plan.Node) []string {
	var ids []string
	for _, m := range n.Op.GetExec().GetMounts() {
		if m.CacheOpt != nil && !strings.HasPrefix(m.CacheOpt.ID, plan.OwnCache) {
			ids = append(ids, m.CacheOpt.ID)
		}
	}
	return ids
}

// sources gives the file systems that a node copies from or mounts.
func sources(n *plan.Node) []*plan.Node {
	var nodes []*plan.Node

	switch op := n.Op.Op.(type) {
	case *pb.Op_Exec:
		for _, m := range op.Exec.Mounts[1:] {
			if m.MountType == pb.MountType_BIND || m.MountType == pb.MountType_CACHE {
				nodes = append(nodes, n.Input(m.Input))
			}
		}
	case *pb.Op_File:
		for i, in := range n.Inputs {
			if len(n.Copies(i)) > 0 {
				nodes = append(nodes, in)
			}
		}
	case *pb.Op_Merge:
		for _, layer := range op.Merge.Inputs[1:] {
			nodes = append(nodes, n.Input(layer.Input))
		}
	}
	return nodes
}
