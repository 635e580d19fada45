package dagger

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
)

// storeVolume has no slash, unlike the id of every cache that a Dockerfile can mount. So no step can write to it.
const storeVolume = "layerproof-store"

// Storage keeps the blob cache on the engine, from one call to the next.
func (e *Engine[D]) Storage() blobcache.Storage { return e.cacheService }

// startCacheService gives the address of a service that takes the token.
func (e *Engine[D]) startCacheService(ctx context.Context, token string) (string, error) {
	program, err := e.helperMount()
	if err != nil {
		return "", err
	}

	service := Exec[D]{
		Title:     "open Layerproof's cache",
		Root:      e.runtime.Empty(),
		Args:      []string{helperPath, cacheservice.Verb},
		Standing:  []Mount[D]{program},
		Mounts:    []Mount[D]{{Type: pb.MountType_CACHE, Dest: cacheservice.Dir, ID: storeVolume}},
		SecretEnv: []Variable{{Name: cacheservice.TokenVariable, Value: token, ID: "cache-service-" + rand.Text()}},
	}
	return e.runtime.Serve(ctx, service, cacheservice.Port)
}

// load brings an image's layers into the engine, once.
func (e *Engine[D]) load(ctx context.Context, img *oci.Image) (d D, err error) {
	if img == nil || len(img.Manifest.Layers) == 0 {
		return e.runtime.Empty(), nil
	}
	bare, err := img.Bare()
	if err != nil {
		return d, err
	}

	// Others may be waiting for the same image, so one caller's failure must not end the import.
	ctx = context.WithoutCancel(ctx)
	once, _ := e.imports.LoadOrStore(bare.Descriptor.Digest, sync.OnceValues(func() (D, error) { return e.importMissing(ctx, bare) }))
	return once.(func() (D, error))()
}

// importMissing sends only the layers that the engine lacks. It counts on Dagger not to look for the blob of a layer
// that it has unpacked before.
//
// The result is always that of the archive without any layers, since an archive's bytes are part of the cache key of
// all that is built on it.
func (e *Engine[D]) importMissing(ctx context.Context, img *oci.Image) (D, error) {
	chain := identity.ChainIDs(slices.Clone(img.Config.RootFS.DiffIDs))

	// The engine may have them all, from an earlier call.
	d, err := e.importAbove(ctx, img, len(chain), e.runtime.Try)
	if err != nil {
		if _, err := e.importAbove(ctx, img, e.layersHeld(chain), e.runtime.Sync); err != nil {
			return d, err
		}

		d, err = e.importAbove(ctx, img, len(chain), e.runtime.Sync)
		if err != nil {
			return d, err
		}
	}

	for _, id := range chain {
		e.loaded.Store(id, true)
	}
	return d, nil
}

// importAbove imports an archive of the image that leaves out the blobs of its lowest layers.
func (e *Engine[D]) importAbove(ctx context.Context, img *oci.Image, omitted int, evaluate func(context.Context, D) (D, error)) (d D, err error) {
	archive := filepath.Join(e.scratch, fmt.Sprintf("%s-%d.tar", img.Descriptor.Digest.Encoded(), omitted))
	defer os.Remove(archive)

	if err := oci.WriteAbove(ctx, archive, img, omitted); err != nil {
		return d, err
	}
	return evaluate(ctx, e.runtime.Import(archive, oci.FormatPlatform(img.Platform())))
}

// layersHeld counts the lowest layers that need not be sent, after an import without any has failed.
func (e *Engine[D]) layersHeld(chain []digest.Digest) int {
	for i, id := range chain {
		if _, loaded := e.loaded.Load(id); !loaded {
			return i
		}
	}
	return 0 // by our record that import should have worked, so the record is wrong
}

// export pushes the result once to learn its layers, and again for those that the sink wants. Dagger's other ways out
// would write every layer, the base's too.
func (b *build[D]) export(ctx context.Context, export *engine.Export) error {
	blobs, err := b.push(ctx, b.request.Plan.Root, &cacheservice.Receiver{})
	if err != nil {
		return err
	}
	if err := b.restoreBase(ctx, blobs); err != nil {
		return err
	}
	export.Blobs = blobs
	export.DiffIDs = blobs // they are not compressed

	wanted := map[digest.Digest]bool{}
	for _, blob := range blobs {
		if b.request.Sink.Wants(blob) {
			wanted[blob] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}

	take := func(blob digest.Digest, content io.Reader) error { return b.request.Sink.Take(ctx, blob, content) }
	_, err = b.push(ctx, b.request.Plan.Root, &cacheservice.Receiver{Wanted: wanted, Take: take})
	return err
}

// restoreBase checks that blobs starts with the base's layers, and gives those their true digests.
//
// Dagger forgets the blobs of an image that it has imported, and packs their files again in its own way. So the base
// is pushed as well, without any content, to learn what Dagger calls its layers.
func (b *build[D]) restoreBase(ctx context.Context, blobs []digest.Digest) error {
	bottom := b.request.Plan.Root
	for bottom.Parent() != nil {
		bottom = bottom.Parent()
	}
	if bottom.Base == nil || len(bottom.Base.Image.Layers()) == 0 {
		return nil
	}
	base := bottom.Base.Image
	diffIDs := base.OCI().Config.RootFS.DiffIDs

	repacked, err := b.push(ctx, bottom, &cacheservice.Receiver{})
	if err != nil {
		return err
	}
	if len(repacked) != len(diffIDs) {
		return fmt.Errorf("the engine holds %d layers for %s, which has %d", len(repacked), base.Name(), len(diffIDs))
	}
	if len(blobs) < len(repacked) || !slices.Equal(blobs[:len(repacked)], repacked) {
		return fmt.Errorf("the engine's result does not start with the layers of %s", base.Name())
	}

	copy(blobs, diffIDs)
	return nil
}

// push sends a node's result to a receiver, and lists its layers.
func (b *build[D]) push(ctx context.Context, n *plan.Node, receiver *cacheservice.Receiver) ([]digest.Digest, error) {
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
