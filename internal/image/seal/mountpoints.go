package seal

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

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
	missing := slices.DeleteFunc([]string{"/dev", "/proc", "/sys"}, func(dir string) bool {
		// A stock build removes it as well when the Dockerfile has a mount there.
		return slices.ContainsFunc(append(slices.Clip(below), l), func(l *layer) bool { return l.has(dir) }) ||
			slices.ContainsFunc(exec.Mounts, func(m *pb.Mount) bool {
				return strings.HasPrefix(m.Dest, dir+"/") && !strings.HasPrefix(m.Dest, s.opts.MountRoot)
			})
	})
	if len(missing) == 0 {
		return l, nil
	}
	key := fmt.Sprint("completed ", l.Descriptor.Digest, missing)
	if completed, ok := loadLayer(s.cache, key); ok {
		return completed, nil
	}
	stream := produce(func(tw *tar.Writer) error {
		for _, dir := range missing {
			if err := tw.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir[1:] + "/", Mode: 0o755, ModTime: time.Unix(0, 0)}); err != nil {
				return err
			}
		}
		blob, err := s.cache.Blobs(ctx, l.Descriptor)
		if err != nil {
			return err
		}
		defer blob.Close()
		rest, _, err := oci.Decompress(blob)
		if err != nil {
			return err
		}
		return errors.Join(copyEntries(tw, rest, func(*tar.Header) {}), rest.Close())
	})
	defer stream.Close()
	completed, err := putLayer(s.cache, s.opts.Compression, stream, index.Options{})
	if err != nil {
		return nil, err
	}
	return completed, s.cache.Save(key, completed)
}

func (l *layer) has(dir string) bool {
	return slices.ContainsFunc(l.Entries, func(e index.Entry) bool {
		return strings.HasPrefix(e.Path, dir) && (len(e.Path) == len(dir) || e.Path[len(dir)] == '/')
	})
}

// copyEntries copies a tar stream, and lets edit change each header.
func copyEntries(tw *tar.Writer, stream io.Reader, edit func(*tar.Header)) error {
	buf := make([]byte, 128<<10)
	for tr := tar.NewReader(stream); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream)
			return err
		}
		if err != nil {
			return err
		}
		edit(h)
		if err := tw.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.CopyBuffer(tw, tr, buf); err != nil {
			return err
		}
	}
}
