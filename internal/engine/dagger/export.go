package dagger

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/plan"
)

// export lists the result's layers, and hands the sink those that it wants. They leave by a push, since Dagger's other
// ways out would write every layer, the base's too. There is no push if an earlier call has exported the same result.
func (b *build[D]) export(ctx context.Context, export *engine.Export) error {
	ctx, end := b.engine.spans.Hide(ctx, "export the layers")
	defer end()

	key := b.resultKey()
	blobs, known := b.engine.recall(key)
	isStep := !b.results[b.request.Plan.Root].ended.IsZero() // or else the key says nothing of the content
	if !known || !isStep || slices.ContainsFunc(blobs, b.request.Sink.Wants) {
		var err error
		blobs, err = b.pushResult(ctx)
		if err != nil {
			return err
		}
		if err := b.engine.remember(key, blobs); err != nil {
			return err
		}
	}

	export.Blobs = blobs
	export.DiffIDs = blobs // they are not compressed
	return nil
}

// resultKey names the result by its base, and by the moments at which its steps ended. Those come out of Dagger's cache
// with the steps' layers, and so stand for one execution of each.
func (b *build[D]) resultKey() string {
	key := "layers of " + b.request.Name
	for n := b.request.Plan.Root; n != nil; n = n.Parent() {
		if n.Base != nil {
			key += fmt.Sprint(" on ", n.Base.Image.OCI().Config.RootFS.DiffIDs)
		} else {
			key += fmt.Sprint(" ", b.results[n].ended.UnixNano())
		}
	}
	return key
}

// pushResult gives the digests of the result's layers.
//
// Dagger forgets the blobs of an image that it has imported, and packs their files again in its own way. So the base is
// pushed first, without any content, to learn what Dagger calls its layers. Those are not sent, and get their true digests.
func (b *build[D]) pushResult(ctx context.Context) ([]digest.Digest, error) {
	bottom := b.request.Plan.Root
	for bottom.Parent() != nil {
		bottom = bottom.Parent()
	}

	var diffIDs []digest.Digest
	if bottom.Base != nil {
		diffIDs = bottom.Base.Image.OCI().Config.RootFS.DiffIDs
	}
	repacked, err := b.repackedBase(ctx, bottom, diffIDs, true)
	if err != nil {
		return nil, err
	}

	blobs, err := b.push(ctx, b.request.Plan.Root, func(blob digest.Digest) bool {
		return !slices.Contains(repacked, blob) && b.request.Sink.Wants(blob)
	})
	if err != nil {
		return nil, err
	}

	if !startsWith(blobs, repacked) {
		// The engine may have dropped the base since its layers were recorded, and have packed it otherwise this time.
		if repacked, err = b.repackedBase(ctx, bottom, diffIDs, false); err != nil {
			return nil, err
		}
	}
	if !startsWith(blobs, repacked) {
		return nil, fmt.Errorf("the engine's result does not start with the layers of %s", bottom.Base.Image.Name())
	}
	copy(blobs, diffIDs)

	// A step can make the very layer that the base was packed into, such as an empty one.
	if slices.ContainsFunc(blobs, b.request.Sink.Wants) {
		own := blobs[len(diffIDs):]
		_, err = b.push(ctx, b.request.Plan.Root, func(blob digest.Digest) bool {
			return slices.Contains(own, blob) && b.request.Sink.Wants(blob)
		})
	}
	return blobs, err
}

func startsWith(blobs, prefix []digest.Digest) bool {
	return len(blobs) >= len(prefix) && slices.Equal(blobs[:len(prefix)], prefix)
}

// repackedBase gives Dagger's digests for the layers of a base.
func (b *build[D]) repackedBase(ctx context.Context, from *plan.Node, diffIDs []digest.Digest, mayRecall bool) ([]digest.Digest, error) {
	if len(diffIDs) == 0 {
		return nil, nil
	}

	key := fmt.Sprint("repacked ", diffIDs)
	if mayRecall {
		if repacked, known := b.engine.recall(key); known {
			return repacked, nil
		}
	}

	repacked, err := b.push(ctx, from, nil)
	if err != nil {
		return nil, err
	}
	if len(repacked) != len(diffIDs) {
		return nil, fmt.Errorf("the engine holds %d layers for %s, which has %d", len(repacked), from.Base.Image.Name(), len(diffIDs))
	}
	return repacked, b.engine.remember(key, repacked)
}

// push lists the layers of a node's result, and hands the wanted ones to the sink.
func (b *build[D]) push(ctx context.Context, n *plan.Node, wanted func(digest.Digest) bool) ([]digest.Digest, error) {
	receiver := &cacheservice.Receiver{
		Wants: wanted,
		Take:  func(blob digest.Digest, content io.Reader) error { return b.request.Sink.Take(ctx, blob, content) },
	}

	manifest, err := b.engine.cacheService.Receive(ctx, receiver, func(ctx context.Context, repository string) error {
		// Only to localhost does the engine speak plain HTTP.
		return b.engine.runtime.Push(ctx, b.results[n].dir, fmt.Sprintf("localhost:%d/%s", cacheservice.Port, repository))
	})
	if err != nil {
		return nil, err
	}

	var blobs []digest.Digest
	for _, layer := range manifest.Layers {
		blobs = append(blobs, layer.Digest)
	}
	return blobs, nil
}

// remember keeps a list of layers for later calls.
func (e *Engine[D]) remember(key string, blobs []digest.Digest) error {
	data, err := json.Marshal(blobs)
	if err != nil {
		return err
	}
	return e.cacheService.PutRecord(recordName(key), data)
}

func (e *Engine[D]) recall(key string) (blobs []digest.Digest, known bool) {
	data, ok := e.cacheService.Record(recordName(key))
	known = ok && json.Unmarshal(data, &blobs) == nil
	return blobs, known
}

func recordName(key string) digest.Digest { return digest.FromString("dagger " + key) }
