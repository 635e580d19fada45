// Package workspace holds what one command works with: the environment that its front door gave it, and the cache, the
// engine, the registry client, the outside images and the output folder that it opens there.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/layerproof/layerproof/internal/app/progress"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/internal/units"
)

// Workspace is what one command has open. Each part is opened when it is first needed, so that reading an image needs
// neither an engine nor a cache.
type Workspace struct {
	Options  Options
	Env      *Environment
	Started  time.Time
	Display  *progress.Display
	Registry *registry.Client

	// Cache and Engine are nil until OpenCacheAndEngine.
	Cache  *blobcache.Store
	Engine engine.Engine
	// Out is nil until OpenOut, and stays so if there is no output folder.
	Out *outdir.Dir

	probeSlots chan struct{} // limits how many probes run at once
	sources    Memo[*Source]
	pulled     Memo[*image.Image]
	namesakes  Memo[*DockerImage] // what Docker has under a registry's name
	warned     sync.Map           // the names for which Docker's other image was pointed out

	mu      sync.Mutex
	closers []io.Closer
}

// Use runs a command in a new workspace, and closes all that it opened. The options must have an environment.
func Use[T any](ctx context.Context, opts Options, command func(*Workspace) (T, error)) (result T, err error) {
	env := opts.Environment
	opts.Out = env.Path(opts.Out)
	opts.CacheDir = cmp.Or(env.Path(opts.CacheDir), env.CacheDir)

	w := &Workspace{
		Options:    opts,
		Env:        env,
		Started:    env.Now(),
		Display:    progress.New(opts.Progress),
		probeSlots: make(chan struct{}, max(2, runtime.GOMAXPROCS(0))),
	}
	w.CloseLater(w.Display)
	defer func() { err = w.close(ctx, err) }()

	if err := w.openRegistry(); err != nil {
		return result, err
	}
	return command(w)
}

// CloseLater has something closed when the command ends, before all that was opened earlier.
func (w *Workspace) CloseLater(c io.Closer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closers = append(w.closers, c)
}

// close takes the command's error, and gives the one to report.
func (w *Workspace) close(ctx context.Context, err error) error {
	// After an interrupt, any other error is only its consequence.
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}

	// What the command made of a file that could not be fetched does not count.
	if missing := w.Env.Source.Err(); missing != nil && ctx.Err() == nil {
		err = missing
	}

	for _, c := range slices.Backward(w.closers) {
		closeErr := c.Close()
		if err == nil {
			err = closeErr
		}
	}
	return w.ExplainFullDisk(err)
}

// Seconds gives the time since the command started.
func (w *Workspace) Seconds() float64 { return w.Env.Now().Sub(w.Started).Seconds() }

// OpenCacheAndEngine may be called more than once. The engine starts nothing until it is used.
func (w *Workspace) OpenCacheAndEngine() error {
	if w.Cache != nil {
		return nil
	}

	if err := w.openCache(); err != nil {
		return err
	}
	if err := w.openEngine(); err != nil {
		return err
	}
	return w.openRegistry() // once more, so that it keeps manifests in the cache
}

func (w *Workspace) openCache() error {
	limit, err := w.cacheLimit()
	if err != nil {
		return fmt.Errorf("the cache's limit: %w", err)
	}

	w.Cache, err = blobcache.Open(w.Options.CacheDir, limit)
	if err != nil {
		return err
	}
	w.CloseLater(w.Cache)

	if w.Env.LastingCache != nil {
		w.Cache.Storage = w.Env.LastingCache
	}
	return nil
}

func (w *Workspace) cacheLimit() (int64, error) {
	text := cmp.Or(w.Options.CacheLimit, w.Env.Getenv("LAYERPROOF_CACHE_LIMIT"))
	if text == "" {
		return blobcache.DefaultLimit, nil
	}
	return units.ParseBytes(text)
}

func (w *Workspace) openRegistry() error {
	settings, err := registry.ReadSettings(w.Env.DockerDirs, w.Env.Path(w.Options.BuildKitConfig))
	if err != nil {
		return err
	}

	w.Registry = registry.New(registry.Options{
		Keychain:  w.Env.Keychain,
		Transport: w.Env.Transport,
		Settings:  settings,
		Cache:     w.Cache,
		Notify:    func(message string) { w.Display.Notef("%s", message) },
	})
	return nil
}
