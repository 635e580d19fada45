package seal

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/image/grouping"
	"github.com/layerproof/layerproof/internal/image/index"
)

// member is one entry of a stable layer.
type member struct {
	path  string
	entry index.Entry
	// written is the entry of the step that answers for it.
	written index.Pos

	// These are for a regular file.
	content index.Pos
	patch   pycPatch
}

// membersOf spells out a group's layer. The entries are in path order, so that the bytes depend on nothing but the files.
func (r *regrouper) membersOf(g grouping.Group) []member {
	var members []member
	folders := map[*index.Node]bool{}

	for _, p := range g {
		for _, it := range r.parts[p].items {
			switch {
			case it.whiteout:
				members = append(members, member{path: it.path, entry: index.Entry{Type: index.Whiteout}, written: it.written})
			case it.inode != nil:
				members = append(members, r.inodeMembers(it)...)
			default:
				folders[it.node] = true
			}

			for _, n := range it.nodes() {
				addParents(folders, n)
			}
		}
	}

	// An unpacker may give each layer its own copy of a folder, so each layer has the folder's final owner and mode.
	for n := range folders {
		f := n.Final()
		folder := member{path: n.Path(), entry: *f.Entry, written: f.Pos()}
		folder.entry.ModTime = stableTime
		members = append(members, folder)
	}

	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.path, b.path) })
	return members
}

// inodeMembers writes an inode under its first name, unless a kept layer has it, and links the other names to that.
func (r *regrouper) inodeMembers(it *item) []member {
	in := it.inode

	var members []member
	for _, name := range in.names {
		m := member{path: name.Node.Path(), entry: *name.Entry, written: it.written}
		if name.Content == in.content {
			m.written = name.Pos() // another step may have made this name
		}
		m.entry.ModTime = r.times.of(name)
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.path, b.path) })

	target, links := members[0].path, members[1:]
	if in.kept != nil {
		target, links = in.kept.Path(), members
	} else if members[0].entry.Type == index.Regular {
		members[0].written = it.written
		members[0].content = in.content
		members[0].patch = r.times.patchFor(in)
	}

	for i := range links {
		e := &links[i].entry
		e.Type = index.HardLink
		e.Size = 0
		e.Extra = &index.Extra{Link: target[1:], Xattrs: e.More().Xattrs}
	}
	return members
}

// write gives the layer of a group. It compresses only what neither the release nor the store has.
func (r *regrouper) write(ctx context.Context, g grouping.Group) (notedLayer, error) {
	members := r.membersOf(g)
	diffID, err := r.diffID(ctx, members)
	if err != nil {
		return notedLayer{}, err
	}

	l, err := r.releasedLayer(ctx, diffID)
	if l == nil && err == nil {
		l, err = r.compress(ctx, members, diffID)
	}
	return notedLayer{layer: l, note: r.noteOf(g, members)}, err
}

func (r *regrouper) compress(ctx context.Context, members []member, diffID digest.Digest) (*layer, error) {
	makeLayer := func() (*layer, error) {
		stream := pipeTar(func(tw *tar.Writer) error { return r.writeMembers(ctx, tw, members) })
		defer stream.Close()
		return putLayer(r.cache, r.opts.Compression, stream, diffID, index.Options{})
	}

	if r.opts.Private {
		return makeLayer()
	}
	return cachedLayer(r.cache, r.layerKey(diffID), makeLayer)
}

func (r *regrouper) layerKey(diffID digest.Digest) string {
	return fmt.Sprintf("stable layer %s %s %d", diffID, r.opts.Compression, r.opts.Compression.level())
}

// diffID gives the digest of a layer's tar stream. It reads the files only if the store has not seen these very entries.
func (r *regrouper) diffID(ctx context.Context, members []member) (digest.Digest, error) {
	recipe := r.recipeOf(members)
	if known, ok := r.diffIDs.Load(recipe); ok {
		return known.(digest.Digest), nil
	}

	key := fmt.Sprint("stable diff ID ", recipe)
	var diffID digest.Digest
	if !r.opts.Private && r.cache.Load(key, &diffID) {
		return diffID, nil
	}

	digester := digest.SHA256.Digester()
	if err := writeTar(digester.Hash(), func(tw *tar.Writer) error { return r.writeMembers(ctx, tw, members) }); err != nil {
		return "", err
	}

	r.diffIDs.Store(recipe, digester.Digest())
	return digester.Digest(), r.cache.Save(key, digester.Digest())
}

// recipeOf is the same for members that are written from the same entries in the same way.
func (r *regrouper) recipeOf(members []member) digest.Digest {
	sources := r.img.OCI().Config.RootFS.DiffIDs
	digester := digest.SHA256.Digester()

	for _, m := range members {
		hashHeader(digester.Hash(), m.entry.Header(m.path))
		if m.entry.Type == index.Regular {
			fmt.Fprintln(digester.Hash(), sources[m.content.Layer], m.content.Ordinal, m.patch)
		}
	}
	return digester.Digest()
}

func (r *regrouper) writeMembers(ctx context.Context, tw *tar.Writer, members []member) error {
	buf := make([]byte, 128<<10)

	for _, m := range members {
		if err := tw.WriteHeader(m.entry.Header(m.path)); err != nil {
			return fmt.Errorf("%s: %w", m.path, err)
		}
		if m.entry.Size == 0 {
			continue
		}

		err := r.img.Read(ctx, []index.Pos{m.content}, func(_ index.Pos, content io.Reader) error {
			head := buf[:min(int64(len(buf)), m.entry.Size)]
			if _, err := io.ReadFull(content, head); err != nil {
				return err
			}

			m.patch.apply(head)
			if _, err := tw.Write(head); err != nil {
				return err
			}
			_, err := io.CopyBuffer(tw, content, buf)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", m.path, err)
		}
	}
	return nil
}

// eachGroup works on groups in parallel, the heaviest first, since that one decides when the work ends.
func eachGroup(ctx context.Context, groups []grouping.Group, work func(ctx context.Context, i int) error) error {
	// Each has a compressor, which is parallel itself and holds some megabytes for each core.
	const mostAtOnce = 4

	order := make([]int, len(groups))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(groups[b].Weight(), groups[a].Weight()) })

	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for _, i := range order {
		running.Go(func() error { return work(ctx, i) })
	}
	return running.Wait()
}
