package seal

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
)

// recipe decides every byte of a pruned layer. Its three parts are written in their order here.
type recipe struct {
	// bare are the entries without content: folders, whiteouts, symlinks and devices.
	bare []*tar.Header
	// files are the regular files, by the layer and the entry that their content comes from.
	files map[int32]map[index.Pos]*tar.Header
	links []*tar.Header
}

// recipe spells out the layer's headers. It is given the layer's number in the image.
func (l *prunedLayer) recipe(layer int) *recipe {
	r := &recipe{files: map[int32]map[index.Pos]*tar.Header{}}

	for n := range l.dirs {
		r.bare = append(r.bare, folderHeader(n, layer))
	}
	for _, n := range l.whiteouts {
		r.bare = append(r.bare, (&index.Entry{Type: index.Whiteout}).Header(n.Path()))
	}
	slices.SortFunc(r.bare, func(a, b *tar.Header) int {
		return strings.Compare(strings.TrimPrefix(a.Name, "./"), strings.TrimPrefix(b.Name, "./"))
	})

	for _, in := range l.inodes {
		r.addInode(in)
	}
	return r
}

// folderHeader describes a folder as it was at a layer. Its final time would change the layer whenever a later step
// writes into the folder, and the last layer that has the folder gives it its final state in any case.
func folderHeader(n *index.Node, layer int) *tar.Header {
	then := n.At(layer)
	if then == n.Final() {
		return then.Header(n.Path())
	}

	// Extended attributes are left to that last layer, since not every unpacker would remove an earlier one's.
	entry := index.Entry{Type: index.Dir, Mode: 0o755}
	if then != nil && then.Type == index.Dir {
		entry = *then.Entry
		entry.Extra = nil
	}
	return entry.Header(n.Path())
}

// addInode writes an inode under its first name, unless a kept layer has it, and links the other names to that.
func (r *recipe) addInode(in *inode) {
	names, target := in.names, in.kept
	if target == nil {
		r.addOriginal(names[0], in.content)
		target = names[0].Node
		names = names[1:]
	}

	for _, name := range names {
		h := name.Header(name.Node.Path())
		h.Typeflag = tar.TypeLink
		h.Linkname = target.Path()[1:]
		h.Size = 0
		r.links = append(r.links, h)
	}
}

func (r *recipe) addOriginal(f *index.File, content index.Pos) {
	header := f.Header(f.Node.Path())
	if f.Type != index.Regular {
		r.bare = append(r.bare, header)
		return
	}

	if r.files[content.Layer] == nil {
		r.files[content.Layer] = map[index.Pos]*tar.Header{}
	}
	r.files[content.Layer][content] = header
}

// sources lists where content comes from, in the order in which it is written: a list of entries for each layer.
func (r *recipe) sources() [][]index.Pos {
	byOrdinal := func(a, b index.Pos) int { return int(a.Ordinal - b.Ordinal) }

	var sources [][]index.Pos
	for _, layer := range slices.Sorted(maps.Keys(r.files)) {
		sources = append(sources, slices.SortedFunc(maps.Keys(r.files[layer]), byOrdinal))
	}
	return sources
}

// digest is the same for recipes that give the same bytes, whichever image they belong to.
func (r *recipe) digest(img *image.Image) digest.Digest {
	digester := digest.SHA256.Digester()

	for _, h := range slices.Concat(r.bare, r.links) {
		hashHeader(digester.Hash(), h)
	}
	for _, source := range r.sources() {
		for _, at := range source {
			fmt.Fprintln(digester.Hash(), img.OCI().Config.RootFS.DiffIDs[at.Layer], at.Ordinal)
			hashHeader(digester.Hash(), r.files[at.Layer][at])
		}
	}
	return digester.Digest()
}

func hashHeader(hash io.Writer, h *tar.Header) {
	fmt.Fprintf(hash, "%d %q %q %d %d %d %d %d %d %d %q\n",
		h.Typeflag, h.Name, h.Linkname, h.Size, h.Mode, h.Uid, h.Gid, h.ModTime.Unix(), h.Devmajor, h.Devminor, h.PAXRecords)
}

func (r *recipe) write(ctx context.Context, tw *tar.Writer, img *image.Image) error {
	if err := writeHeaders(tw, r.bare); err != nil {
		return err
	}

	buf := make([]byte, 128<<10)
	writeFile := func(at index.Pos, content io.Reader) error {
		if err := tw.WriteHeader(r.files[at.Layer][at]); err != nil {
			return err
		}
		_, err := io.CopyBuffer(tw, content, buf)
		return err
	}

	// One layer is read at a time, which keeps the files in order.
	for _, source := range r.sources() {
		if err := img.Read(ctx, source, writeFile); err != nil {
			return err
		}
	}
	return writeHeaders(tw, r.links)
}

func writeHeaders(tw *tar.Writer, headers []*tar.Header) error {
	for _, h := range headers {
		if err := tw.WriteHeader(h); err != nil {
			return err
		}
	}
	return nil
}
