package seal

import (
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/image/index"
)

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

// addDir adds a folder and those above it, short of the root.
func (l *prunedLayer) addDir(n *index.Node) {
	for ; n.Parent() != nil && !l.dirs[n]; n = n.Parent() {
		l.dirs[n] = true
	}
}

// arrange decides which layer gets each path of the final view.
func (p *pruner) arrange(ctx context.Context) error {
	p.layers = make([]prunedLayer, len(p.img.Layers()))
	for i := range p.layers {
		p.layers[i].dirs = map[*index.Node]bool{}
	}

	inodes, byContent := p.collect()
	if err := p.foldChowns(ctx, inodes, byContent); err != nil {
		return err
	}
	for _, in := range inodes {
		p.place(in)
	}

	p.whiteOut(p.img.Tree().Root())
	return nil
}

// collect gives each folder to the layer that last described it, and gathers the other files by their content. The list
// has the inodes that need a new name, and the map has all of them.
func (p *pruner) collect() ([]*inode, map[index.Pos]*inode) {
	var inodes []*inode
	byContent := map[index.Pos]*inode{}

	for f := range p.img.Tree().Root().Files() {
		isKept := f.Layer < p.keep
		if f.Type == index.Dir {
			if !isKept {
				p.layers[f.Layer].addDir(f.Node)
				p.layers[f.Layer].dirs[f.Node] = true // the root too, if that layer had a header for it
			}
			continue
		}

		in := byContent[f.Content]
		if in == nil {
			in = &inode{content: f.Content}
			byContent[f.Content] = in
			inodes = append(inodes, in)
		}

		if isKept {
			in.kept = f.Node
		} else {
			in.names = append(in.names, f)
		}
	}

	return slices.DeleteFunc(inodes, func(in *inode) bool { return len(in.names) == 0 }), byContent
}

// place puts an inode into the layer of its content or, if that one is kept as it is, into the layer of its first name.
func (p *pruner) place(in *inode) {
	home := in.content.Layer
	if home < p.keep {
		home = in.names[0].Layer
	}

	l := &p.layers[home]
	l.inodes = append(l.inodes, in)
	for _, name := range in.names {
		l.addDir(name.Node.Parent())
	}
}

// whiteOut deletes what the kept layers have beneath a visible folder, and the final view lacks.
func (p *pruner) whiteOut(dir *index.Node) {
	for _, n := range dir.Children() {
		kept := n.At(int(p.keep) - 1)
		if kept == nil {
			continue
		}

		switch final := n.Final(); {
		case final == nil:
			l := &p.layers[n.Last().HiddenBy]
			l.whiteouts = append(l.whiteouts, n)
			l.addDir(dir)
		case kept.Type == index.Dir && final.Type == index.Dir:
			p.whiteOut(n)
		}
	}
}

// foldChowns moves a file that a layer only copied up, to change its owner or mode, back to where its content first was.
// An entry can give its content to only one inode, and taken says which have.
func (p *pruner) foldChowns(ctx context.Context, inodes []*inode, taken map[index.Pos]*inode) error {
	originals := map[*inode][]index.Pos{}
	var wanted []index.Pos
	for _, in := range inodes {
		originals[in] = p.originals(in.names[0])
		if len(originals[in]) > 0 && in.kept == nil {
			wanted = append(wanted, in.content)
			wanted = append(wanted, originals[in]...)
		}
	}

	// The same size and time do not prove the same content.
	sums, err := p.hashContents(ctx, wanted)
	if err != nil {
		return err
	}

	for _, in := range inodes {
		sum, wasRead := sums[in.content]
		if !wasRead {
			continue
		}

		for _, at := range slices.Backward(originals[in]) {
			if sums[at] == sum && taken[at] == nil {
				in.content = at
				taken[at] = in
				break
			}
		}
	}
	return nil
}

func (p *pruner) hashContents(ctx context.Context, wanted []index.Pos) (map[index.Pos][sha256.Size]byte, error) {
	var mu sync.Mutex
	sums := map[index.Pos][sha256.Size]byte{}

	err := p.img.Read(ctx, wanted, func(at index.Pos, content io.Reader) error {
		hash := sha256.New()
		if _, err := io.Copy(hash, content); err != nil {
			return err
		}

		mu.Lock()
		defer mu.Unlock()
		sums[at] = [sha256.Size]byte(hash.Sum(nil))
		return nil
	})
	return sums, err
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
