// Package image is the one read-only model of an image, behind sizes, checks and diffs. It joins an image's envelope
// (its manifest and config, from package oci) with the list of each layer's entries (from package index).
//
// Nothing is unpacked to disk. A file's content is read from its layer when it is asked for.
package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// Image is an indexed image.
type Image struct {
	name    string
	oci     *oci.Image
	layers  [][]index.Entry
	authors []authorship // by layer
	tree    *index.Tree
	usage   func() usage
	seeker  *seeker // nil unless the image came from Seekable
}

// New stacks the indexes of an image's layers.
func New(name string, envelope *oci.Image, layers [][]index.Entry) (*Image, error) {
	tree := index.NewTree()
	for i, entries := range layers {
		if err := tree.Apply(entries); err != nil {
			return nil, fmt.Errorf("layer %d (%s): %w", i+1, envelope.Manifest.Layers[i].Digest, err)
		}
	}

	img := &Image{name: name, oci: envelope, layers: layers, tree: tree}
	img.readAuthorship()
	img.usage = sync.OnceValue(img.measure)
	return img, nil
}

// Scan reads each distinct layer once, verifying it as it goes.
func Scan(ctx context.Context, name string, envelope *oci.Image, opts index.Options) (*Image, error) {
	opts.Tally = &index.Tally{}
	layers := make([][]index.Entry, len(envelope.Manifest.Layers))
	first := firstCopies(envelope)

	isFirst := func(i int) bool { return first[i] == i }
	err := EachLayer(ctx, envelope, isFirst, func(ctx context.Context, i int) error {
		return envelope.ReadLayer(ctx, i, func(r io.Reader) (err error) {
			layers[i], err = index.Scan(r, opts)
			return err
		})
	})
	if err != nil {
		return nil, err
	}

	for i := range layers {
		layers[i] = layers[first[i]]
	}
	return New(name, envelope, layers)
}

// firstCopies gives, for each layer, the number of the first one that is the same.
func firstCopies(envelope *oci.Image) []int {
	type identity struct{ blob, diffID digest.Digest }
	seen := map[identity]int{}

	first := make([]int, len(envelope.Manifest.Layers))
	for i, layer := range envelope.Manifest.Layers {
		id := identity{blob: layer.Digest, diffID: envelope.Config.RootFS.DiffIDs[i]}
		if _, ok := seen[id]; !ok {
			seen[id] = i
		}
		first[i] = seen[id]
	}
	return first
}

// EachLayer works on the wanted layers in parallel, largest first, since the largest decides when the work ends.
func EachLayer(ctx context.Context, envelope *oci.Image, wanted func(i int) bool, work func(ctx context.Context, i int) error) error {
	const mostAtOnce = 8

	layers := envelope.Manifest.Layers
	var order []int
	for i := range layers {
		if wanted(i) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(layers[b].Size, layers[a].Size) })

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for _, i := range order {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

// Name is what the user called the image.
func (img *Image) Name() string { return img.name }

// OCI gives the manifest, the config and the blobs.
func (img *Image) OCI() *oci.Image { return img.oci }

// Tree gives the stacked layers.
func (img *Image) Tree() *index.Tree { return img.tree }

// Layers gives the index of each layer.
func (img *Image) Layers() [][]index.Entry { return img.layers }
