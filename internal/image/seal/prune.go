package seal

import (
	"archive/tar"
	"context"
	"fmt"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/report"
)

// Prune drops an image's hidden bytes, and says how many each layer lost. It writes the layers again from the final
// view, all but the first keep. The image must be in the store.
//
// Each visible path is written once, into the layer that holds its content, and whiteouts remain only for what the kept
// layers have. So no new layer can undo another, and the final view is the same by construction.
func Prune(ctx context.Context, cache *blobcache.Store, img *image.Image, keep int, c Compression) (*image.Image, []report.Pruned, error) {
	layers, err := pruneLayers(ctx, cache, img, keep, c)
	if err != nil {
		return nil, nil, fmt.Errorf("prune: %w", err)
	}

	config, err := withFields(img.OCI().RawConfig, map[string]any{"rootfs": rootFS(layers)})
	if err != nil {
		return nil, nil, err
	}
	pruned, err := assemble(cache, img.Name(), config, layers, img.OCI().Manifest.Annotations)
	if err != nil {
		return nil, nil, err
	}

	savings := []report.Pruned{}
	after := pruned.LayerSizes()
	for i, before := range img.LayerSizes() {
		pruned.Attribute(i, before.Origin)
		if saved := before.Stored - after[i].Stored; saved != 0 {
			savings = append(savings, report.Pruned{Origin: before.Origin, Bytes: saved})
		}
	}
	return pruned, savings, nil
}

func pruneLayers(ctx context.Context, cache *blobcache.Store, img *image.Image, keep int, c Compression) ([]*layer, error) {
	if c == Gzip {
		c = smallGzip
	}

	p := &pruner{cache: cache, img: img, keep: int32(keep), compression: c}
	p.arrangeOnce = sync.OnceValue(func() error { return p.arrange(ctx) })

	layers := layersOf(img)
	isRewritten := func(i int) bool { return i >= keep }
	err := image.EachLayer(ctx, img.OCI(), isRewritten, func(ctx context.Context, i int) (err error) {
		layers[i], err = p.layer(ctx, i)
		return err
	})
	return layers, err
}

type pruner struct {
	cache       *blobcache.Store
	img         *image.Image
	keep        int32 // how many of the first layers stay as they are
	compression Compression

	arrangeOnce func() error // fills layers
	layers      []prunedLayer
}

// layer gives the pruned form of a layer, and writes it only if the store does not have it.
func (p *pruner) layer(ctx context.Context, i int) (*layer, error) {
	// For an image that was pruned before, this key spares the arranging too, which may have to read files.
	whole := digest.FromString(fmt.Sprint(p.img.OCI().Config.RootFS.DiffIDs))
	key := fmt.Sprintf("pruned image %s %d %d %s %d", whole, p.keep, i, p.compression, p.compression.level())

	return cachedLayer(p.cache, key, func() (*layer, error) {
		if err := p.arrangeOnce(); err != nil {
			return nil, err
		}
		return p.layerFrom(ctx, p.layers[i].recipe(i))
	})
}

// layerFrom makes the layer of a recipe. After an edit, most of an image's layers still have the recipe that they had.
func (p *pruner) layerFrom(ctx context.Context, r *recipe) (*layer, error) {
	key := fmt.Sprintf("pruned layer %s %s %d", r.digest(p.img), p.compression, p.compression.level())

	return cachedLayer(p.cache, key, func() (*layer, error) {
		return writeLayer(p.cache, p.compression, func(tw *tar.Writer) error { return r.write(ctx, tw, p.img) })
	})
}
