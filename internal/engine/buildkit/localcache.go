package buildkit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/buildkit/client/ociindex"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// localExport is one build's export to a cache folder that other builds write to at the same time.
//
// BuildKit's client expects to have the folder to itself: it gives up if the index is locked, and two exports of one
// layer write to the same partial file. So each export gets a staging folder, which shares only the finished blobs.
type localExport struct {
	dir, staging, tag string
}

func stageLocalExport(dir, tag string) (*localExport, error) {
	if err := os.MkdirAll(filepath.Join(dir, ocispec.ImageBlobsDir), 0o755); err != nil {
		return nil, err
	}
	staging, err := os.MkdirTemp(dir, ".export-")
	if err != nil {
		return nil, err
	}

	export := &localExport{dir: dir, staging: staging, tag: tag}
	if err := os.Symlink(filepath.Join("..", ocispec.ImageBlobsDir), filepath.Join(staging, ocispec.ImageBlobsDir)); err != nil {
		export.close()
		return nil, err
	}
	return export, nil
}

// commit enters what was exported into the folder's index.
func (e *localExport) commit(ctx context.Context) error {
	manifest, err := ociindex.NewStoreIndex(e.staging).GetSingle()
	if errors.Is(err, fs.ErrNotExist) {
		return nil // nothing was exported, as after a failure under ignore-error=true
	}
	if err != nil {
		return err
	}

	unlock, err := lockFolder(ctx, e.dir)
	if err != nil {
		return err
	}
	defer unlock()

	return ociindex.NewStoreIndex(e.dir).Put(*manifest, ociindex.Tag(e.tag))
}

func (e *localExport) close() {
	_ = os.RemoveAll(e.staging) // what is left costs only space
}

// findLocalCache gives the digest that a tag has in a cache folder, or "" if it has none. A folder that is missing or
// damaged costs only time, as on a CI job's first run.
func findLocalCache(ctx context.Context, dir, tag string) digest.Digest {
	unlock, err := lockFolder(ctx, dir)
	if err != nil {
		return ""
	}
	defer unlock()

	manifest, err := ociindex.NewStoreIndex(dir).Get(tag)
	if err != nil || manifest == nil {
		return ""
	}
	return manifest.Digest
}

// lockFolder waits until no other build, of this process or another, is using a cache folder's index.
func lockFolder(ctx context.Context, dir string) (unlock func(), err error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() { _ = lock.Unlock() }, nil
}
