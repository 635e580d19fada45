package seal

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// Prune writes an image's layers again from its final view, all but the first keep. The image must be in the store.
//
// Each visible path is written once, into the layer that holds its content, and whiteouts remain only for what the kept
// layers have. So no new layer can undo another, and the final view is the same by construction.
func Prune(ctx context.Context, cache *blobcache.Store, img *image.Image, keep int, c Compression) (*image.Image, []report.Pruned, error) {
	if c == Gzip {
		c = smallGzip
	}

	p := &pruner{cache: cache, img: img, keep: int32(keep), compression: c}
	p.arranged = sync.OnceValue(func() error { return p.arrange(ctx) })

	layers := layersOf(img)
	err := image.EachLayer(ctx, img.OCI(), func(i int) bool { return i >= keep }, func(ctx context.Context, i int) (err error) {
		layers[i], err = p.layer(ctx, i)
		return err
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
	cache       *blobcache.Store
	img         *image.Image
	keep        int32
	compression Compression

	arranged func() error // fills layers, once
	layers   []prunedLayer
}

// layer gives the pruned form of a layer, and writes it only if the store does not have it.
func (p *pruner) layer(ctx context.Context, i int) (*layer, error) {
	// For an image that was pruned before, this key spares the arranging too, which may have to read files.
	whole := digest.FromString(fmt.Sprint(p.img.OCI().Config.RootFS.DiffIDs))
	imageKey := fmt.Sprintf("pruned image %s %d %d %s %d", whole, p.keep, i, p.compression, p.compression.level())
	if l, ok := loadLayer(p.cache, imageKey); ok {
		return l, nil
	}

	if err := p.arranged(); err != nil {
		return nil, err
	}
	l, err := p.follow(ctx, p.layers[i].recipe(i))
	if err != nil {
		return nil, err
	}
	return l, p.cache.Save(imageKey, l)
}

// follow makes the layer of a recipe. After an edit, most of an image's layers still have the recipe that they had.
func (p *pruner) follow(ctx context.Context, r *recipe) (*layer, error) {
	key := fmt.Sprintf("pruned layer %s %s %d", r.digest(p.img), p.compression, p.compression.level())
	if l, ok := loadLayer(p.cache, key); ok {
		return l, nil
	}

	stream := produce(func(tw *tar.Writer) error { return r.write(ctx, tw, p.img) })
	defer stream.Close()

	l, err := putLayer(p.cache, p.compression, stream, index.Options{})
	if err != nil {
		return nil, err
	}
	return l, p.cache.Save(key, l)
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
		earlier[in] = p.originals(in.names[0])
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

// originals lists the earlier files at a path of which f may be a copy with another owner or mode, the latest first.
//
// A file that was simply written again is not one, even with the same content. It costs no more in its own layer, and
// in an earlier one each edit or checkout of it would give that layer a new digest.
func (p *pruner) originals(f *index.File) []index.Pos {
	if f.Type != index.Regular {
		return nil
	}

	var found []index.Pos
	for old := f.Previous; old != nil && old.Content.Layer >= p.keep; old = old.Previous {
		if old.Type != index.Regular || old.Size != f.Size || old.ModTime != f.ModTime {
			break
		}
		if old.UID != f.UID || old.GID != f.GID || old.Mode != f.Mode || !maps.Equal(old.More().Xattrs, f.More().Xattrs) {
			found = append(found, old.Content)
		}
	}
	return found
}
