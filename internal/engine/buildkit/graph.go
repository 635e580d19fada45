package buildkit

import (
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/tonistiigi/fsutil"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
)

// storeID is the name under which the daemon reads base images from our blob cache.
const storeID = "layerproof"

// graph turns a plan's nodes into definitions, the form that the daemon takes. It keeps what a build of them needs.
type graph struct {
	engine *Engine
	// reads gives the paths of a folder that the plan uses, so that no others are sent. Nil stands for all.
	reads func(*plan.Folder) []string
	// helper is the folder of the program that wraps some RUNs.
	helper *plan.Folder

	// folders are those that the daemon may fetch, by the name of their source.
	folders map[string]fsutil.FS
	// nodes leads from a vertex in the daemon's progress back to the plan.
	nodes map[digest.Digest][]*plan.Node
}

func (e *Engine) newGraph() *graph {
	return &graph{
		engine:  e,
		reads:   func(*plan.Folder) []string { return nil },
		folders: map[string]fsutil.FS{},
		nodes:   map[digest.Digest][]*plan.Node{},
	}
}

// marshal gives the definition of a node and all that it depends on.
func (g *graph) marshal(root *plan.Node) (*pb.Definition, error) {
	def := &pb.Definition{Metadata: map[string]*pb.OpMetadata{}}
	vertices := map[*plan.Node]digest.Digest{}

	for _, n := range root.Closure() {
		var inputs []digest.Digest
		for _, in := range n.Inputs {
			inputs = append(inputs, vertices[in])
		}

		vertex, err := g.addNode(def, n, inputs)
		if err != nil {
			return nil, err
		}
		vertices[n] = vertex
		g.nodes[vertex] = append(g.nodes[vertex], n)

		if len(n.Steps) > 0 {
			def.Metadata[vertex.String()].Description = map[string]string{"llb.customname": n.Steps[0].Instruction}
		}
	}

	// A definition ends with an empty operation, whose input is the result.
	_, err := addOp(def, &pb.Op{}, vertices[root])
	return def, err
}

func (g *graph) addNode(def *pb.Definition, n *plan.Node, inputs []digest.Digest) (digest.Digest, error) {
	op, err := g.operation(n)
	if err != nil {
		return "", err
	}
	if !n.NeedsHelper() {
		return addOp(def, op, inputs...)
	}

	source, err := g.folderSource(g.helper, nil)
	if err != nil {
		return "", err
	}
	helperVertex, err := addOp(def, source)
	if err != nil {
		return "", err
	}

	exec := op.GetExec()
	exec.Mounts = append(exec.Mounts, &pb.Mount{
		Input:    int64(len(inputs)),
		Selector: helper.Name,
		Dest:     helperPath,
		Readonly: true,
		Output:   int64(pb.SkipOutput),
	})
	if n.Salt != "" {
		exec.Meta.Args = helperCommand(helper.Args(helper.VerbStep, helper.Step{Salt: n.Salt}, exec.Meta.Args...))
	}
	return addOp(def, op, append(inputs, helperVertex)...)
}

// addOp adds an operation to a definition, unless that has it already, and gives its digest.
func addOp(def *pb.Definition, op *pb.Op, inputs ...digest.Digest) (digest.Digest, error) {
	op.Inputs = nil
	for _, in := range inputs {
		op.Inputs = append(op.Inputs, &pb.Input{Digest: in.String()})
	}
	raw, err := op.Marshal()
	if err != nil {
		return "", err
	}

	vertex := digest.FromBytes(raw)
	if def.Metadata[vertex.String()] == nil {
		def.Def = append(def.Def, raw)
		def.Metadata[vertex.String()] = &pb.OpMetadata{}
	}
	return vertex, nil
}

// operation gives a node's operation, which the caller may change.
func (g *graph) operation(n *plan.Node) (*pb.Op, error) {
	switch {
	case n.Folder != nil:
		return g.folderSource(n.Folder, g.reads(n.Folder))
	case n.Base != nil:
		return g.engine.imageSource(n.Base.Image.OCI())
	default:
		return n.Op.CloneVT(), nil
	}
}

// imageSource gives the source that has the daemon read an image's layers from our blob cache.
func (e *Engine) imageSource(img *oci.Image) (*pb.Op, error) {
	bare, err := img.Bare()
	if err != nil {
		return nil, err
	}
	for _, document := range [][]byte{bare.RawManifest, bare.RawConfig} {
		if err := e.store.PutBytes(document); err != nil {
			return nil, err
		}
	}

	// The syntax calls for a name, but only the digest is looked up.
	source := &pb.SourceOp{
		Identifier: "oci-layout://layerproof.invalid/base@" + bare.Descriptor.Digest.String(),
		Attrs:      map[string]string{pb.AttrOCILayoutStoreID: storeID},
	}
	return &pb.Op{Op: &pb.Op_Source{Source: source}, Platform: pb.PlatformFromSpec(bare.Platform())}, nil
}

// helperCommand is the command line that runs the mounted helper.
func helperCommand(args []string) []string { return append([]string{helperPath}, args...) }
