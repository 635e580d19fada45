package seal

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
)

// withMountPoints gives the layer of a RUN the empty /dev, /proc and /sys that a stock build leaves on a file system
// without them. An engine takes /dev for a leftover of our mounts, and removes it.
func (s *Sealer) withMountPoints(ctx context.Context, l *layer, below []*layer, n *plan.Node) (*layer, error) {
	exec := n.Op.GetExec()
	if exec == nil {
		return l, nil
	}

	var missing []string
	for _, dir := range []string{"/dev", "/proc", "/sys"} {
		// A stock build removes the folder as well when the Dockerfile has a mount in it.
		if !anyHas(below, dir) && !l.has(dir) && !s.hasUsersMount(exec, dir) {
			missing = append(missing, dir)
		}
	}
	if len(missing) == 0 {
		return l, nil
	}

	key := fmt.Sprint("completed ", l.Descriptor.Digest, missing)
	return cachedLayer(s.cache, key, func() (*layer, error) {
		return writeLayer(s.cache, s.opts.Compression, func(tw *tar.Writer) error {
			if err := writeEmptyFolders(tw, missing); err != nil {
				return err
			}
			return s.copyLayer(ctx, tw, l)
		})
	})
}

// hasUsersMount reports whether a RUN has a mount beneath dir that is the Dockerfile's, and not one that we added.
func (s *Sealer) hasUsersMount(exec *pb.ExecOp, dir string) bool {
	return slices.ContainsFunc(exec.Mounts, func(m *pb.Mount) bool {
		return strings.HasPrefix(m.Dest, dir+"/") && !strings.HasPrefix(m.Dest, s.opts.MountRoot)
	})
}

func anyHas(layers []*layer, dir string) bool {
	return slices.ContainsFunc(layers, func(l *layer) bool { return l.has(dir) })
}

// has reports whether a layer has an entry for a folder, or for anything beneath it.
func (l *layer) has(dir string) bool {
	return slices.ContainsFunc(l.Entries, func(e index.Entry) bool {
		rest, ok := strings.CutPrefix(e.Path, dir)
		return ok && (rest == "" || rest[0] == '/')
	})
}

func writeEmptyFolders(tw *tar.Writer, dirs []string) error {
	folder := index.Entry{Type: index.Dir, Mode: 0o755}
	for _, dir := range dirs {
		if err := tw.WriteHeader(folder.Header(dir)); err != nil {
			return err
		}
	}
	return nil
}

// copyLayer writes the entries of a layer that is in the store.
func (s *Sealer) copyLayer(ctx context.Context, tw *tar.Writer, l *layer) error {
	blob, err := s.cache.Blobs(ctx, l.Descriptor)
	if err != nil {
		return err
	}
	defer blob.Close()

	stream, _, err := oci.Decompress(blob)
	if err != nil {
		return err
	}
	err = copyEntries(tw, stream, func(*tar.Header) {})
	return errors.Join(err, stream.Close())
}
