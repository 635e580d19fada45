package buildkit

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// The private daemon's folder holds its state, its log, and the lock that its user takes.
func daemonState(dir string) string      { return filepath.Join(dir, "state") }
func daemonLog(dir string) string        { return filepath.Join(dir, "daemon.log") }
func daemonLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "daemon.lock")) }

// StartDaemon starts a buildkitd whose state is in dir. Only one can use that state, so it waits for any other, and
// calls waiting if it must.
func StartDaemon(ctx context.Context, dir string, waiting func()) (*Daemon, error) {
	return startDaemon(ctx, dir, "", waiting)
}

// Clear removes the layers and cache mounts of the private daemon. If Docker is the engine, it removes our containers too.
func (e *Engine) Clear(ctx context.Context) error {
	if err := clearPrivate(e.opts.PrivateDir); err != nil {
		return err
	}

	if choice, _ := e.choose(ctx); !choice.isDocker() { // without an engine, there is no more to clear
		return nil
	}
	return e.opts.Docker.RemoveContainers(ctx)
}

func clearPrivate(dir string) error {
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
