package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/layerproof/layerproof/internal/buildkit"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/outdir"
	"github.com/layerproof/layerproof/internal/progress"
	"github.com/layerproof/layerproof/internal/registry"
	"github.com/layerproof/layerproof/internal/seal"
	"github.com/layerproof/layerproof/internal/store"
	"github.com/layerproof/layerproof/internal/units"
)

// workspace is what one call works with. Each part is opened when it is first needed, so that reading an image needs
// neither an engine nor a cache.
type workspace struct {
	opts    Options
	host    *engine.Host // nil on the command line
	started time.Time
	display *progress.Display
	probes  chan struct{}

	cache    *store.Store
	engine   engine.Engine
	registry *registry.Client
	out      *outdir.Dir // nil if there is no output folder

	outside memo[*source]
	imports memo[*image.Image]

	mu      sync.Mutex
	closers []io.Closer
}

// within runs work in a workspace, and cleans up after it.
func within[T any](ctx context.Context, opts Options, work func(*workspace) (T, error)) (result T, err error) {
	w := &workspace{
		opts: opts, host: engine.HostOf(ctx), started: time.Now(), display: progress.New(opts.Progress),
		probes: make(chan struct{}, max(2, runtime.GOMAXPROCS(0))),
	}
	w.own(w.display)
	defer func() {
		if ctx.Err() != nil && err != nil {
			err = context.Cause(ctx)
		}
		for _, c := range slices.Backward(w.closers) {
			if failure := c.Close(); err == nil {
				err = failure
			}
		}
		err = explainFullDisk(err)
	}()
	if err := w.openRegistry(); err != nil {
		return result, err
	}
	return work(w)
}

func explainFullDisk(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; free some space, for example with `layerproof cache clear`", err)
	}
	return err
}

func (w *workspace) own(c io.Closer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closers = append(w.closers, c)
}

func (w *workspace) openRegistry() (err error) {
	host := cmp.Or(w.host, &engine.Host{})
	w.registry, err = registry.New(host.Keychain, host.Transport, w.cache)
	return err
}

// openStore opens the cache and the engine, which starts nothing until it is used.
func (w *workspace) openStore() (err error) {
	if w.cache != nil {
		return nil
	}
	limit := int64(store.DefaultLimit)
	if text := cmp.Or(w.opts.CacheLimit, os.Getenv("LAYERPROOF_CACHE_LIMIT")); text != "" {
		if limit, err = units.ParseBytes(text); err != nil {
			return fmt.Errorf("the cache's limit: %w", err)
		}
	}
	if w.cache, err = store.Open(w.opts.CacheDir, limit); err != nil {
		return err
	}
	w.own(w.cache)
	if w.host != nil {
		w.engine, w.cache.Shelf = w.host.Engine, w.host.Shelf
	} else if w.engine, err = buildkit.New(w.cache, buildkit.Options{
		Host: w.opts.BuildKit, TLSDir: w.opts.TLSDir, SSH: w.opts.SSH, CacheFrom: w.opts.CacheFrom, CacheTo: w.opts.CacheTo, Allow: w.opts.Allow,
		Notify: func(message string) { w.display.Notef("%s", message) },
	}); err != nil {
		return err
	}
	w.own(w.engine)
	return w.openRegistry()
}

func (w *workspace) openOut(ctx context.Context) (err error) {
	if w.opts.Out == "" {
		return nil
	}
	w.out, err = outdir.Open(ctx, w.opts.Out, w.noteWaiting)
	if err == nil {
		w.own(w.out)
	}
	return err
}

func (w *workspace) noteWaiting() {
	w.display.Notef("waiting for another run, which is writing to %s", w.opts.Out)
}

func (w *workspace) compression() (seal.Compression, error) {
	c := cmp.Or(seal.Compression(w.opts.Compression), seal.Gzip)
	if c != seal.Gzip && c != seal.Zstd {
		return c, fmt.Errorf("--compression takes gzip or zstd, not %q", c)
	}
	return c, nil
}

// memo does the work for each key once, however many ask at a time.
type memo[T any] struct{ results sync.Map }

func (m *memo[T]) do(key string, work func() (T, error)) (T, error) {
	once, _ := m.results.LoadOrStore(key, sync.OnceValues(work))
	return once.(func() (T, error))()
}

func since(t time.Time) *float64 { return new(time.Since(t).Seconds()) }
