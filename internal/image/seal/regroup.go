package seal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/grouping"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// RegroupOptions are the options of Regroup.
type RegroupOptions struct {
	// Keep is how many of the first layers stay as they are.
	Keep int
	// Room is the most layers that may follow those. It is at least one.
	Room        int
	Compression Compression
	// Since is the release that users have, or nil. Its grouping is kept, and its blobs are used again.
	Since *oci.Image
	// Private keeps layers from being taken from the store, so that a comparison times the same work on each run.
	Private bool
}

// Regroup gives an image stable layers, and says how many hidden bytes each layer lost. The image must be in the store.
//
// As in pruning, each visible path is written once, and whiteouts remain only for what the kept layers have. No new
// layer can undo another, so they may be divided and ordered freely. It goes in four stages:
//
//  1. The files are sorted into parts, by package or else by step (regroup_parts.go).
//  2. Package grouping puts the parts into groups.
//  3. Each group is written with nothing that depends on when it was built (regroup_layer.go, regroup_times.go).
//  4. The history gets a note for each layer, of its parts and of the step that wrote each file (regroup_history.go).
func Regroup(ctx context.Context, cache *blobcache.Store, img *image.Image, opts RegroupOptions) (*image.Image, []report.Pruned, error) {
	if opts.Compression == Gzip {
		opts.Compression = smallGzip
	}

	dir, err := cache.TempDir()
	if err != nil {
		return nil, nil, err
	}
	seekable, files := img.Seekable(dir)

	r := &regrouper{cache: cache, img: seekable, opts: opts}
	regrouped, err := r.regroup(ctx)
	if err := errors.Join(err, files.Close(), os.RemoveAll(dir)); err != nil {
		return nil, nil, fmt.Errorf("regroup: %w", err)
	}
	return regrouped, r.savings(), nil
}

type regrouper struct {
	cache *blobcache.Store
	img   *image.Image
	opts  RegroupOptions

	parts   map[*grouping.Part]*part
	times   *fileTimes
	diffIDs sync.Map // by recipe
	stored  []int64  // the bytes that are left of each of the image's layers
}

func (r *regrouper) regroup(ctx context.Context) (*image.Image, error) {
	items, err := r.listItems(ctx)
	if err != nil {
		return nil, err
	}
	r.times, err = settleTimes(ctx, r.img, r.opts.Keep)
	if err != nil {
		return nil, err
	}

	steady, volatile, err := r.sortIntoParts(ctx, items)
	if err != nil {
		return nil, err
	}
	groups, err := r.group(ctx, steady, volatile)
	if err != nil {
		return nil, err
	}

	written := make([]notedLayer, len(groups))
	err = eachGroup(ctx, groups, func(ctx context.Context, i int) (err error) {
		written[i], err = r.write(ctx, groups[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return r.assemble(written)
}

// group gives the parts of each new layer. What differs in every build gets the last one, unless layers are very few.
func (r *regrouper) group(ctx context.Context, steady, volatile grouping.Group) ([]grouping.Group, error) {
	const fewestRoom = 3

	room := r.opts.Room
	var last []grouping.Group
	if len(volatile) > 0 && room >= fewestRoom {
		last = []grouping.Group{volatile}
		room--
	} else {
		steady = append(steady, volatile...)
	}

	unchanged, err := r.unchangedGroups(ctx, steady)
	if err != nil {
		return nil, err
	}

	// With nothing to keep, the first grouping is better: a build without --since would give the same.
	if len(unchanged) == 0 {
		return append(grouping.First(steady, room), last...), nil
	}
	return append(grouping.Next(steady, unchanged, room), last...), nil
}

func (r *regrouper) savings() []report.Pruned {
	savings := []report.Pruned{}
	for i, before := range r.img.LayerSizes() {
		if saved := before.Stored - r.stored[i]; i >= r.opts.Keep && saved != 0 {
			savings = append(savings, report.Pruned{Origin: before.Origin, Bytes: saved})
		}
	}
	return savings
}
