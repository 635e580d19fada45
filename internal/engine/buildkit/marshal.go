package buildkit

import (
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/tonistiigi/fsutil"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
)

const (
	storeID    = "layerproof"
	helperPath = mountRoot + "/bin/" + helper.Name
)

// definition is a graph in the form that the daemon takes.
type definition struct {
	engine  *Engine
	folders map[string]fsutil.FS
	nodes   map[digest.Digest][]*plan.Node
	// reads narrows the transfer of a folder.
	reads func(*plan.Folder) []string
	// helper is the folder of the program that wraps some RUNs.
	helper *plan.Folder
}

func (e *Engine) newDefinition() *definition {
	return &definition{engine: e, folders: map[string]fsutil.FS{}, nodes: map[digest.Digest][]*plan.Node{}, reads: func(*plan.Folder) []string { return nil }}
}

func (d *definition) marshal(root *plan.Node) (*pb.Definition, error) {
	def := &pb.Definition{Metadata: map[string]*pb.OpMetadata{}}
	add := func(op *pb.Op, inputs ...digest.Digest) (digest.Digest, error) {
		op.Inputs = nil
		for _, in := range inputs {
			op.Inputs = append(op.Inputs, &pb.Input{Digest: in.String()})
		}
		raw, err := op.Marshal()
		id := digest.FromBytes(raw)
		if def.Metadata[id.String()] == nil {
			def.Def, def.Metadata[id.String()] = append(def.Def, raw), &pb.OpMetadata{}
		}
		return id, err
	}
	ids := map[*plan.Node]digest.Digest{}
	for _, n := range root.Closure() {
		op, err := d.lower(n)
		if err != nil {
			return nil, err
		}
		var inputs []digest.Digest
		for _, in := range n.Inputs {
			inputs = append(inputs, ids[in])
		}
		if exec := op.GetExec(); n.NeedsHelper() {
			source, err := d.folderSource(d.helper, nil)
			if err != nil {
				return nil, err
			}
			id, err := add(source)
			if err != nil {
				return nil, err
			}
			exec.Mounts = append(exec.Mounts, &pb.Mount{Input: int64(len(inputs)), Selector: helper.Name, Dest: helperPath, Readonly: true, Output: int64(pb.SkipOutput)})
			if n.Salt != "" {
				exec.Meta.Args = append([]string{helperPath}, helper.Args(helper.VerbStep, helper.Step{Salt: n.Salt}, exec.Meta.Args...)...)
			}
			inputs = append(inputs, id)
		}
		if ids[n], err = add(op, inputs...); err != nil {
			return nil, err
		}
		d.nodes[ids[n]] = append(d.nodes[ids[n]], n)
		if len(n.Steps) > 0 {
			def.Metadata[ids[n].String()].Description = map[string]string{"llb.customname": n.Steps[0].Instruction}
		}
	}
	_, err := add(&pb.Op{}, ids[root])
	return def, err
}

func (d *definition) lower(n *plan.Node) (*pb.Op, error) {
	switch {
	case n.Folder != nil:
		return d.folderSource(n.Folder, d.reads(n.Folder))
	case n.Base != nil:
		return d.engine.imageSource(n.Base.Image.OCI())
	}
	return n.Op.CloneVT(), nil
}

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
	source := &pb.SourceOp{
		Identifier: "oci-layout://layerproof.invalid/base@" + bare.Descriptor.Digest.String(),
		Attrs:      map[string]string{pb.AttrOCILayoutStoreID: storeID},
	}
	return &pb.Op{Op: &pb.Op_Source{Source: source}, Platform: pb.PlatformFromSpec(bare.Platform())}, nil
}
