package build

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/buildkit"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/report"
)

// tend has the helper do a job on some cache mounts.
func (w *workspace) tend(ctx context.Context, do helper.MountJob, mounts []*pb.CacheOpt, stdin io.Reader, stdout io.Writer) error {
	job := engine.Job{Title: string(do) + " cache mounts", Caches: map[string]*pb.CacheOpt{}, Stdin: stdin, Stdout: stdout}
	script := helper.Mounts{Do: do}
	for i, m := range mounts {
		dir := path.Join("/mounts", strconv.Itoa(i))
		job.Caches[dir], script.Dirs = m, append(script.Dirs, dir)
	}
	job.Args = helper.Args(helper.VerbMounts, script)
	return w.engine.Run(ctx, job)
}

func (w *workspace) measure(ctx context.Context, mounts []*pb.CacheOpt) (sizes []int64, err error) {
	if len(mounts) == 0 {
		return nil, nil
	}
	var out bytes.Buffer
	if err := w.tend(ctx, helper.Measure, mounts, nil, &out); err != nil {
		return nil, err
	}
	err = json.Unmarshal(out.Bytes(), &sizes)
	return sizes, err
}

func (r *run) measureMounts(ctx context.Context, j *job) {
	var mounts []*pb.CacheOpt
	for _, m := range j.mounts.Mounts {
		mounts = append(mounts, m.Cache)
	}
	sizes, err := r.measure(ctx, mounts)
	if err != nil {
		j.result.Warnings = append(j.result.Warnings, report.Problem{Message: "the cache mounts could not be measured: " + err.Error()})
	}
	for i := range sizes {
		j.result.Mounts[i].Bytes = &sizes[i]
	}
}

// withMounts plans a project to learn its cache mounts. Their keys are the same on any machine.
func withMounts(ctx context.Context, opts Options, work func(w *workspace, keys []string, mounts []*pb.CacheOpt) (int64, error)) (int64, error) {
	return within(ctx, opts, func(w *workspace) (int64, error) {
		p, err := w.load(ctx, opts)
		if err != nil {
			return 0, err
		}
		byKey := map[string]*pb.CacheOpt{}
		for _, t := range p.targets {
			added, err := p.addCaches(ctx, t, t.draft, p.scope)
			if err != nil {
				return 0, err
			}
			for _, m := range added.Mounts {
				byKey[m.Key] = m.Cache
			}
		}
		keys := slices.Sorted(maps.Keys(byKey))
		mounts := make([]*pb.CacheOpt, len(keys))
		for i, key := range keys {
			mounts[i] = byKey[key]
		}
		return work(w, keys, mounts)
	})
}

const savedSuffix = ".mount.tar"

// SaveMounts writes what the project's cache mounts hold into a folder, and gives the bytes. It removes the mounts that
// an earlier save left there and the project no longer has.
func SaveMounts(ctx context.Context, dir string, opts Options) (int64, error) {
	return withMounts(ctx, opts, func(w *workspace, keys []string, mounts []*pb.CacheOpt) (total int64, err error) {
		sizes, err := w.measure(ctx, mounts)
		if err != nil {
			return 0, err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return 0, err
		}
		for i, key := range keys {
			if total += sizes[i]; sizes[i] == 0 {
				continue
			}
			err := replaceFile(filepath.Join(dir, key+savedSuffix), func(out io.Writer) error { return w.tend(ctx, helper.Pack, mounts[i:i+1], nil, out) })
			if err != nil {
				return 0, fmt.Errorf("save the cache mount %s: %w", key, err)
			}
		}
		saved, err := os.ReadDir(dir)
		for _, file := range saved {
			if key, ours := strings.CutSuffix(file.Name(), savedSuffix); ours && opts.Images == nil && !slices.Contains(keys, key) {
				err = errors.Join(err, os.Remove(filepath.Join(dir, file.Name())))
			}
		}
		return total, err
	})
}

// replaceFile makes a file appear whole or not at all.
func replaceFile(name string, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(name), ".layerproof-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(write(f), f.Chmod(0o644), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

// RestoreMounts fills the project's cache mounts from a folder that SaveMounts wrote, and gives the bytes that it read.
// A folder that is missing or damaged costs only time, as on a CI job's first run.
func RestoreMounts(ctx context.Context, dir string, opts Options) (int64, error) {
	return withMounts(ctx, opts, func(w *workspace, keys []string, mounts []*pb.CacheOpt) (total int64, err error) {
		if err := w.engine.Connect(ctx); err != nil {
			return 0, err
		}
		for i, key := range keys {
			size, err := w.restore(ctx, filepath.Join(dir, key+savedSuffix), mounts[i])
			if total += size; err != nil && !errors.Is(err, fs.ErrNotExist) {
				w.display.Notef("warning: %s was not restored whole: %v", key+savedSuffix, err)
			}
		}
		return total, ctx.Err()
	})
}

func (w *workspace) restore(ctx context.Context, name string, mount *pb.CacheOpt) (int64, error) {
	f, err := os.Open(name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	if err := w.tend(ctx, helper.Unpack, []*pb.CacheOpt{mount}, f, io.Discard); err != nil {
		return 0, err
	}
	return f.Seek(0, io.SeekEnd)
}

// DiscardMounts empties the project's cache mounts, and gives the bytes that they held.
func DiscardMounts(ctx context.Context, opts Options) (int64, error) {
	return withMounts(ctx, opts, func(w *workspace, _ []string, mounts []*pb.CacheOpt) (total int64, err error) {
		sizes, err := w.measure(ctx, mounts)
		for _, size := range sizes {
			total += size
		}
		if err != nil || total == 0 {
			return 0, err
		}
		return total, w.tend(ctx, helper.Clear, mounts, nil, io.Discard)
	})
}

// ClearCache empties Layerproof's own cache and that of its private daemon, and gives the bytes of the former.
func ClearCache(ctx context.Context, opts Options) (int64, error) {
	return within(ctx, opts, func(w *workspace) (int64, error) {
		if err := w.openStore(); err != nil {
			return 0, err
		}
		freed, err := w.cache.Clear()
		if err != nil {
			return 0, err
		}
		return freed, buildkit.ClearPrivate(w.cache)
	})
}
