package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// FilePrefix starts the name of each input and source that is a file of a build context.
const FilePrefix = "file "

// Inputs gives a hash for each thing that decides what the plan builds, under a name that a person can act on. Times,
// the checkout's path, comments and files that no step reads have no part in it. It is for a plan that has not been edited.
//
// Published images carry these hashes, so a change to how one is made has every base built once more.
func (p *Plan) Inputs(ctx context.Context, args map[string]string) (map[string]string, error) {
	inputs, err := p.fileInputs(ctx)
	if err != nil {
		return nil, err
	}

	inputs["platform"] = hash(oci.FormatPlatform(p.Platform))
	for name, value := range args {
		inputs["argument "+name] = hash(value)
	}
	for _, b := range p.Bases {
		inputs["base "+b.Ref] = hash(inputs["base "+b.Ref], b.Identity)
	}

	// The history repeats the instructions, and in part those of a base.
	inputs["instructions in "+filepath.Base(p.File)] = hash(p.graphHash(), p.Config.Config, p.Config.Author, p.Epoch)
	return inputs, nil
}

// fileInputs gives each file one hash, of all the ways in which it is read.
func (p *Plan) fileInputs(ctx context.Context) (map[string]string, error) {
	reads, err := p.reads(ctx)
	if err != nil {
		return nil, err
	}

	ways := map[string][]string{}
	for _, r := range reads {
		ref := p.folderRef(r.folder)
		for _, file := range r.files {
			mode := file.Mode
			if !r.keepsModes {
				mode = mode.Type() // --chmod makes the checkout's umask irrelevant
			}

			name := FilePrefix + p.describe(r.folder, file.Name)
			ways[name] = append(ways[name], hash(mode, file.Content)+ref)
		}
	}

	inputs := make(map[string]string, len(ways))
	for name, hashes := range ways {
		slices.Sort(hashes)
		inputs[name] = hash(slices.Compact(hashes))
	}
	return inputs, nil
}

func (p *Plan) graphHash() string {
	hashes := map[*Node]string{}
	for _, n := range p.Nodes() {
		parts := p.nodeParts(n)
		for _, in := range n.Inputs {
			parts = append(parts, hashes[in])
		}
		hashes[n] = hash(parts...)
	}
	return hashes[p.Root]
}

// nodeParts gives what a node does, less all that depends on the machine that builds.
func (p *Plan) nodeParts(n *Node) []any {
	switch {
	case n.Base != nil:
		return []any{n.Base.Ref} // its operation has a made-up digest
	case n.Folder == p.Context && n.Folder != nil:
		return nil
	case n.Folder != nil:
		return []any{"context", p.folderRef(n.Folder)}
	}

	op := n.Op.CloneVT()
	op.Inputs = nil
	if exec := op.GetExec(); exec != nil {
		exec.Meta.ProxyEnv = nil
	} else {
		op.Platform = nil
	}
	return []any{op}
}

// Sources gives a hash for each thing that the user gave the plan, and that is the same whichever platform and machine
// it is built on: the Dockerfile, its target, the arguments that it mentions and the files that it reads.
func (p *Plan) Sources(ctx context.Context) (map[string]string, error) {
	reads, err := p.reads(ctx)
	if err != nil {
		return nil, err
	}

	sources := map[string]string{"the Dockerfile": hash(p.Dockerfile), "the target": hash(p.Target)}
	for name, value := range p.Args {
		// Which arguments a build uses can depend on its platform, and the text does not.
		if bytes.Contains(p.Dockerfile, []byte(name)) {
			sources["argument "+name] = hash(value)
		}
	}

	// Of a file's permissions, only this one is kept by git. The others come of the machine's umask.
	const executable fs.FileMode = 0o100
	for _, r := range reads {
		for _, file := range r.files {
			if !file.Mode.IsDir() {
				sources[FilePrefix+p.describe(r.folder, file.Name)] = hash(file.Mode&(fs.ModeType|executable), file.Content)
			}
		}
	}
	return sources, nil
}

var commitRef = regexp.MustCompile(`#(?:[0-9a-f]{40}|[0-9a-f]{64})(?::|$)`)

// UncheckedDownload gives the line of an ADD whose bytes may change while the Dockerfile stays the same, if there is one.
func (p *Plan) UncheckedDownload() (line int, found bool) {
	for _, n := range p.Nodes() {
		if n.isUncheckedDownload() {
			return n.Line(), true
		}
	}
	return 0, false
}

// Fingerprint is one hash for all the inputs.
func Fingerprint(inputs map[string]string) string {
	data, _ := json.Marshal(inputs) // a map of strings cannot fail, and its keys come out sorted
	return digest.FromBytes(data).String()
}

func hash(parts ...any) string {
	data, _ := json.Marshal(parts) // plain data cannot fail
	return digest.FromBytes(data).Encoded()[:32]
}
