package dagger

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// storeVolume has no slash, unlike the id of every cache that a Dockerfile can mount. So no step can write to it.
const storeVolume = "layerproof-store"

// Storage keeps the blob cache on the engine, from one call to the next.
func (e *Engine[D]) Storage() blobcache.Storage { return e.cacheService }

// Prestart begins to start what every build needs, so that this overlaps with reading the project. A failure is reported
// to whoever needs it first.
func (e *Engine[D]) Prestart() {
	go e.cacheService.Start() //nolint:errcheck // as above
	go e.platform()           //nolint:errcheck // as above
}

// startCacheService gives the address of a service that takes the token.
func (e *Engine[D]) startCacheService(ctx context.Context, token string) (string, error) {
	ctx, end := e.spans.Hide(ctx, "open Layerproof's cache")
	defer end()

	program, err := e.helperMount()
	if err != nil {
		return "", err
	}

	service := Exec[D]{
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
	d, err := e.importAbove(ctx, img, len(chain))
	if err != nil {
		if _, err := e.importAbove(ctx, img, e.layersHeld(chain)); err != nil {
			return d, err
		}

		d, err = e.importAbove(ctx, img, len(chain))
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
func (e *Engine[D]) importAbove(ctx context.Context, img *oci.Image, omitted int) (d D, err error) {
	archive := filepath.Join(e.scratch, fmt.Sprintf("%s-%d.tar", img.Descriptor.Digest.Encoded(), omitted))
	defer os.Remove(archive)

	if err := oci.WriteAbove(ctx, archive, img, omitted); err != nil {
		return d, err
	}
	return e.runtime.Sync(ctx, e.runtime.Import(archive, oci.FormatPlatform(img.Platform())))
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
