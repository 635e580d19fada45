package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/patternmatcher"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/oci"
)

// Inputs gives a hash for each thing that decides what the plan builds, under a name that a person can act on. Times,
// the checkout's path, comments and files that no step reads have no part in it. It is for a plan that has not been edited.
func (p *Plan) Inputs(ctx context.Context, args map[string]string) (map[string]string, error) {
	inputs := map[string]string{"platform": hash(oci.FormatPlatform(p.Platform))}
	for name, value := range args {
		inputs["argument "+name] = hash(value)
	}
	for _, b := range p.Bases {
		inputs["base "+b.Ref] = hash(inputs["base "+b.Ref], b.Identity)
	}
	nodes := map[*Node]string{}
	files := fileHashes{}
	for _, n := range p.Nodes() {
		op := n.Op.CloneVT()
		// The platform of a copy is that of the machine that builds, and an image's source has a made-up digest.
		if op.Inputs = nil; op.GetExec() == nil {
			op.Platform = nil
		} else {
			op.GetExec().Meta.ProxyEnv = nil
		}
		parts := []any{op}
		if n.Folder != nil {
			parts = nil
		} else if n.Base != nil {
			parts = []any{n.Base.Ref}
		}
		for i, in := range n.Inputs {
			parts = append(parts, nodes[in])
			if in.Folder != nil {
				if err := files.add(ctx, n, i); err != nil {
					return nil, fmt.Errorf("read the build context: %w", err)
				}
			}
		}
		nodes[n] = hash(parts...)
	}
	for name, hashes := range files {
		inputs["file "+name] = hash(slices.Sorted(maps.Keys(hashes)))
	}
	// The history repeats the instructions, and in part those of a base.
	inputs["instructions in "+filepath.Base(p.File)] = hash(nodes[p.Root], p.Config.Config, p.Config.Author, p.Epoch)
	return inputs, nil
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

// fileHashes has a hash for each way in which a file is read.
type fileHashes map[string]map[string]bool

func (h fileHashes) add(ctx context.Context, n *Node, input int) error {
	folder := n.Inputs[input].Folder
	if n.Op.GetExec() != nil {
		return h.addTree(ctx, folder, n.Reads(input), &pb.FileActionCopy{Mode: -1})
	}
	for _, c := range n.Copies(input) {
		if err := h.addTree(ctx, folder, relative(sources(c.Src, c.IncludePatterns)), c); err != nil {
			return err
		}
	}
	return nil
}

func (h fileHashes) addTree(ctx context.Context, folder *Folder, paths []string, c *pb.FileActionCopy) error {
	exclude, err := patternmatcher.New(c.ExcludePatterns)
	if err != nil {
		return err
	}
	src := strings.Trim(c.Src, "/")
	return folder.Walk(ctx, paths, func(name string, d fs.DirEntry) error {
		inner, within := strings.CutPrefix(name, src+"/")
		if excluded, _ := exclude.MatchesOrParentMatches(inner); excluded && (within || src == "") {
			return nil
		}
		// The folders on the way to a source are not copied, and neither is the mode of a source folder.
		if d.IsDir() && len(c.IncludePatterns) == 0 && strings.HasPrefix(src+"/", name+"/") {
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		mode, content := info.Mode(), ""
		if c.Mode != -1 && c.ModeStr == "" {
			mode = mode.Type() // --chmod makes the checkout's umask irrelevant
		}
		if full := filepath.Join(folder.Dir, name); mode.IsRegular() {
			content, err = hashFile(ctx, full)
		} else if mode.Type() == fs.ModeSymlink {
			content, err = os.Readlink(full)
		}
		if h[name] == nil {
			h[name] = map[string]bool{}
		}
		h[name][hash(mode, content)] = true
		return err
	})
}

func hashFile(ctx context.Context, path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := digest.SHA256.Digester()
	_, err = io.Copy(sum.Hash(), oci.Interruptible(ctx, f))
	return sum.Digest().String(), err
}
