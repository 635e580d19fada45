package buildkit

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/layerproof/layerproof/internal/image/blobcache"
)

// daemonDir is the private daemon's folder. It holds the daemon's state, its log, and the lock that its user takes.
func daemonDir(cache *blobcache.Store) string { return filepath.Join(cache.Dir(), "buildkit") }

func daemonState(dir string) string      { return filepath.Join(dir, "state") }
func daemonLog(dir string) string        { return filepath.Join(dir, "daemon.log") }
func daemonLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "daemon.lock")) }

// ClearPrivate removes the private daemon's layers and cache mounts.
func ClearPrivate(cache *blobcache.Store) error {
	dir := daemonDir(cache)
	lock := daemonLock(dir)

	locked, err := lock.TryLock()
	if errors.Is(err, os.ErrNotExist) {
		return nil // no private daemon has run here
	}
	if !locked {
		return errors.Join(err, errors.New("another run is using the private buildkitd; try again when it has ended"))
	}
	return errors.Join(os.RemoveAll(daemonState(dir)), lock.Unlock())
}
