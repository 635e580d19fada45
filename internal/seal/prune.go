package seal

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/store"
	"github.com/layerproof/layerproof/report"
)

// Prune writes an image's layers again from its final view, all but the first keep. The image must be in the store.
//
// Each visible path is written once, into the layer that holds its content, and whiteouts remain only for what the kept
// layers have. So no new layer can undo another, and the final view is the same by construction.
func Prune(ctx context.Context, cache *store.Store, img *image.Image, keep int, c Compression) (*image.Image, []report.Pruned, error) {
	if c == Gzip {
		c = smallGzip
	}
	layers := layersOf(img)
	key := func(i int) string {
		return fmt.Sprint("pruned ", digest.FromString(fmt.Sprint(img.OCI().Config.RootFS.DiffIDs)), keep, i, c, c.level())
	}
	p := pruner{img: img, keep: int32(keep)}
	arrange := sync.OnceValue(func() error { return p.arrange(ctx) })
	err := image.EachLayer(ctx, img.OCI(), func(i int) bool { return i >= keep }, func(ctx context.Context, i int) (err error) {
		var ok bool
		if layers[i], ok = loadLayer(cache, key(i)); ok {
			return nil
		}
		if err := arrange(); err != nil {
			return err
		}
		stream := produce(func(tw *tar.Writer) error { return p.write(ctx, tw, &p.layers[i]) })
		defer stream.Close()
		if layers[i], err = putLayer(cache, c, stream, index.Options{}); err != nil {
			return err
		}
		return cache.Save(key(i), layers[i])
	})
	if err != nil {
		return nil, nil, fmt.Errorf("prune: %w", err)
	}
	// Every other field of the config stays as it is, known to us or not.
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(img.OCI().RawConfig, &fields); err != nil {
		return nil, nil, err
	}
	if fields["rootfs"], err = json.Marshal(rootFS(layers)); err != nil {
		return nil, nil, err
	}
	config, err := json.Marshal(fields)
	if err != nil {
		return nil, nil, err
	}
	pruned, err := assemble(cache, img.Name(), config, layers, img.OCI().Manifest.Annotations)
	if err != nil {
		return nil, nil, err
	}
	savings, after := []report.Pruned{}, pruned.LayerSizes()
	for i, before := range img.LayerSizes() {
		pruned.Attribute(i, before.Origin)
		if saved := before.Stored - after[i].Stored; saved != 0 {
			savings = append(savings, report.Pruned{Origin: before.Origin, Bytes: saved})
		}
	}
	return pruned, savings, nil
}

type pruner struct {
	img    *image.Image
	keep   int32
	layers []prunedLayer
}

// prunedLayer is what a new layer gets.
type prunedLayer struct {
	dirs      map[*index.Node]bool
	whiteouts []*index.Node
	inodes    []*inode
}

// inode is anything but a folder, under all of its new names.
type inode struct {
	names   []*index.File
	content index.Pos
	kept    *index.Node // a visible name in a kept layer, which the new names then link to
}

func (l *prunedLayer) addDir(n *index.Node) {
	for ; n.Parent() != nil && !l.dirs[n]; n = n.Parent() {
		l.dirs[n] = true
	}
}

func (p *pruner) arrange(ctx context.Context) error {
	p.layers = make([]prunedLayer, len(p.img.Layers()))
	for i := range p.layers {
		p.layers[i].dirs = map[*index.Node]bool{}
	}
	root := p.img.Tree().Root()
	byContent := map[index.Pos]*inode{}
	var inodes []*inode
	for f := range root.Files() {
		if f.Type == index.Dir {
			if f.Layer >= p.keep {
				p.layers[f.Layer].addDir(f.Node)
				p.layers[f.Layer].dirs[f.Node] = true
			}
			continue
		}
		in := byContent[f.Content]
		if in == nil {
			in = &inode{content: f.Content}
			byContent[f.Content], inodes = in, append(inodes, in)
		}
		if f.Layer >= p.keep {
			in.names = append(in.names, f)
		} else {
			in.kept = f.Node
		}
	}
	inodes = slices.DeleteFunc(inodes, func(in *inode) bool { return len(in.names) == 0 })
	if err := p.fold(ctx, inodes, byContent); err != nil {
		return err
	}
	for _, in := range inodes {
		home := in.content.Layer
		if home < p.keep {
			home = in.names[0].Layer
		}
		p.layers[home].inodes = append(p.layers[home].inodes, in)
		for _, name := range in.names {
			p.layers[home].addDir(name.Node.Parent())
		}
	}
	p.whiteOut(root)
	return nil
}

// whiteOut deletes what the kept layers have beneath a visible folder, and the final view lacks.
func (p *pruner) whiteOut(dir *index.Node) {
	for _, n := range dir.Children() {
		switch kept, final := n.At(int(p.keep)-1), n.Final(); {
		case kept == nil:
		case final == nil:
			l := &p.layers[n.Last().HiddenBy]
			l.whiteouts = append(l.whiteouts, n)
			l.addDir(dir)
		case kept.Type == index.Dir && final.Type == index.Dir:
			p.whiteOut(n)
		}
	}
}

// fold moves a file that a layer only copied up, to change its owner or mode, back to where its content first was.
func (p *pruner) fold(ctx context.Context, inodes []*inode, taken map[index.Pos]*inode) error {
	earlier := map[*inode][]index.Pos{}
	var wanted []index.Pos
	for _, in := range inodes {
		f := in.names[0]
		for old := f.Previous; old != nil && old.Content.Layer >= p.keep && old.Type == index.Regular && f.Type == index.Regular && old.Size == f.Size; old = old.Previous {
			earlier[in] = append(earlier[in], old.Content)
		}
		if len(earlier[in]) > 0 && in.kept == nil {
			wanted = append(append(wanted, in.content), earlier[in]...)
		}
	}
	var mu sync.Mutex
	sums := map[index.Pos][sha256.Size]byte{}
	err := p.img.Read(ctx, wanted, func(at index.Pos, content io.Reader) error {
		hash := sha256.New()
		_, err := io.Copy(hash, content)
		mu.Lock()
		defer mu.Unlock()
		sums[at] = [sha256.Size]byte(hash.Sum(nil))
		return err
	})
	for _, in := range inodes {
		sum, read := sums[in.content]
		for _, at := range slices.Backward(earlier[in]) {
			if read && sums[at] == sum && taken[at] == nil {
				in.content, taken[at] = at, in
				break
			}
		}
	}
	return err
}

func (p *pruner) write(ctx context.Context, tw *tar.Writer, l *prunedLayer) error {
	var headers []*tar.Header
	for n := range l.dirs {
		headers = append(headers, n.Final().Header(n.Path()))
	}
	for _, n := range l.whiteouts {
		headers = append(headers, (&index.Entry{Type: index.Whiteout}).Header(n.Path()))
	}
	slices.SortFunc(headers, func(a, b *tar.Header) int {
		return strings.Compare(strings.TrimPrefix(a.Name, "./"), strings.TrimPrefix(b.Name, "./"))
	})
	var links []*tar.Header
	files, byLayer := map[index.Pos]*tar.Header{}, map[int32][]index.Pos{}
	for _, in := range l.inodes {
		names, target := in.names, in.kept
		if target == nil {
			first := names[0]
			if names, target = names[1:], first.Node; first.Type == index.Regular {
				files[in.content], byLayer[in.content.Layer] = first.Header(target.Path()), append(byLayer[in.content.Layer], in.content)
			} else {
				headers = append(headers, first.Header(target.Path()))
			}
		}
		for _, name := range names {
			h := name.Header(name.Node.Path())
			h.Typeflag, h.Linkname, h.Size = tar.TypeLink, target.Path()[1:], 0
			links = append(links, h)
		}
	}
	if err := writeHeaders(tw, headers); err != nil {
		return err
	}
	buf := make([]byte, 128<<10)
	for _, source := range slices.SortedFunc(maps.Keys(byLayer), cmp.Compare) {
		err := p.img.Read(ctx, byLayer[source], func(at index.Pos, content io.Reader) error {
			if err := tw.WriteHeader(files[at]); err != nil {
				return err
			}
			_, err := io.CopyBuffer(tw, content, buf)
			return err
		})
		if err != nil {
			return err
		}
	}
	return writeHeaders(tw, links)
}

func writeHeaders(tw *tar.Writer, headers []*tar.Header) error {
	for _, h := range headers {
		if err := tw.WriteHeader(h); err != nil {
			return err
		}
	}
	return nil
}
