package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/layerproof/layerproof/internal/app/progress"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/buildkit"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/publish/registry"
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

	cache    *blobcache.Store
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
		err = w.explainFullDisk(err)
	}()
	if err := w.openRegistry(); err != nil {
		return result, err
	}
	return work(w)
}

// explainFullDisk gives a full disk its way out. Clearing the cache is one only if the cache is what could not be written.
func (w *workspace) explainFullDisk(err error) error {
	failure, hasPath := errors.AsType[*fs.PathError](err)
	if !hasPath || !errors.Is(err, syscall.ENOSPC) || isOutputFault(err) {
		return explainFullDisk(err)
	}

	if w.cache != nil && strings.HasPrefix(failure.Path, w.cache.Dir()+"/") {
		return explainFullDisk(err)
	}
	return fmt.Errorf("%w; free some space on the disk that holds %s", err, filepath.Dir(failure.Path))
}

// explainFullDisk is for work that writes only to the cache and to the output folder, whose faults explain themselves.
func explainFullDisk(err error) error {
	if errors.Is(err, syscall.ENOSPC) && !isOutputFault(err) {
		return fmt.Errorf("%w; free some space, for example with `layerproof cache clear`", err)
	}
	return err
}

func isOutputFault(err error) bool {
	_, ok := errors.AsType[*outdir.Error](err)
	return ok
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
	limit := int64(blobcache.DefaultLimit)
	if text := cmp.Or(w.opts.CacheLimit, os.Getenv("LAYERPROOF_CACHE_LIMIT")); text != "" {
		if limit, err = units.ParseBytes(text); err != nil {
			return fmt.Errorf("the cache's limit: %w", err)
		}
	}
	if w.cache, err = blobcache.Open(w.opts.CacheDir, limit); err != nil {
		return err
	}
	w.own(w.cache)
	if w.host != nil {
		w.engine, w.cache.Storage = w.host.Engine, w.host.Storage
	} else if w.engine, err = buildkit.New(w.cache, buildkit.Options{
		Host: w.opts.BuildKit, TLSDir: w.opts.TLSDir, SSH: w.opts.SSH, CacheFrom: w.opts.CacheFrom, CacheTo: w.opts.CacheTo, Allow: w.opts.Allow,
		Notify: func(message string) { w.display.Notef("%s", message) },
	}); err != nil {
		return err
	}
	w.own(w.engine)
	return w.openRegistry()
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
