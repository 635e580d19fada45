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
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/report"
)

// savedSuffix follows a mount's key in the name of the file that it is saved to.
const savedSuffix = ".mount.tar"

// Mounts are the cache mounts that Layerproof adds to a project's steps.
type Mounts struct {
	ws *workspace.Workspace
	// keys names each of caches. Unlike a cache's id, a key is the same on any machine.
	keys   []string
	caches []*pb.CacheOpt
}

// Mounts gives the cache mounts of a prepared project.
func (p *Project) Mounts(ctx context.Context) (*Mounts, error) {
	byKey := map[string]*pb.CacheOpt{}
	for _, t := range p.Targets {
		added, err := p.addCaches(ctx, t, t.Draft, p.mountScope)
		if err != nil {
			return nil, err
		}
		for _, m := range added.Mounts {
			byKey[m.Key] = m.Cache
		}
	}

	mounts := &Mounts{ws: p.ws, keys: slices.Sorted(maps.Keys(byKey))}
	for _, key := range mounts.keys {
		mounts.caches = append(mounts.caches, byKey[key])
	}
	return mounts, nil
}

// Save writes each mount that holds anything to a file in dir, and gives their bytes.
func (m *Mounts) Save(ctx context.Context, dir string) (int64, error) {
	dir = m.ws.Env.Path(dir)
	sizes, err := mountSizes(ctx, m.ws.Engine, m.caches)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return 0, err
	}

	var total int64
	for i, key := range m.keys {
		if sizes[i] == 0 {
			continue
		}

		pack := func(out io.Writer) error {
			return runMountJob(ctx, m.ws.Engine, helper.Pack, m.caches[i:i+1], nil, out)
		}
		if err := workspace.ReplaceFile(filepath.Join(dir, key+savedSuffix), pack); err != nil {
			return 0, fmt.Errorf("save the cache mount %s: %w", key, err)
		}
		total += sizes[i]
	}
	return total, m.removeUnused(dir)
}

// removeUnused removes the saved mounts that the project no longer has.
func (m *Mounts) removeUnused(dir string) error {
	files, err := os.ReadDir(dir)
	if m.ws.Options.Images != nil {
		return err // the other files may be those of images that were not selected
	}

	for _, file := range files {
		key, ours := strings.CutSuffix(file.Name(), savedSuffix)
		if ours && !slices.Contains(m.keys, key) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, file.Name())))
		}
	}
	return err
}

// Restore fills the mounts from the files in dir, and gives the bytes that it read. A damaged file is only a warning.
func (m *Mounts) Restore(ctx context.Context, dir string) (int64, error) {
	if err := m.ws.Engine.Connect(ctx); err != nil {
		return 0, err
	}

	var total int64
	for i, key := range m.keys {
		read, err := m.restoreOne(ctx, filepath.Join(dir, key+savedSuffix), m.caches[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			m.ws.Display.Notef("warning: %s was not restored whole: %v", key+savedSuffix, err)
		}
		total += read
	}
	return total, ctx.Err()
}

func (m *Mounts) restoreOne(ctx context.Context, name string, mount *pb.CacheOpt) (int64, error) {
	f, err := os.Open(m.ws.Env.Path(name))
	if err != nil {
		return 0, err
	}
	defer f.Close()

	if err := runMountJob(ctx, m.ws.Engine, helper.Unpack, []*pb.CacheOpt{mount}, f, io.Discard); err != nil {
		return 0, err
	}
	return f.Seek(0, io.SeekEnd)
}

// Discard empties the mounts, and gives the bytes that they held.
func (m *Mounts) Discard(ctx context.Context) (int64, error) {
	sizes, err := mountSizes(ctx, m.ws.Engine, m.caches)
	if err != nil {
		return 0, err
	}

	var total int64
	for _, held := range sizes {
		total += held
	}
	if total == 0 {
		return 0, nil
	}
	return total, runMountJob(ctx, m.ws.Engine, helper.Clear, m.caches, nil, io.Discard)
}

// measureMounts reports what a job's cache mounts hold after its build.
func (r *Run) measureMounts(ctx context.Context, j *job) {
	// On Dagger that takes a good part of a call in which nothing runs, and whose report is not kept.
	ran := func(step report.Step) bool { return step.Status == report.Ran }
	if r.ws.Env.InDagger && r.ws.Out == nil && !slices.ContainsFunc(j.result.Steps, ran) {
		return
	}

	var mounts []*pb.CacheOpt
	for _, m := range j.mounts.Mounts {
		mounts = append(mounts, m.Cache)
	}

	sizes, err := mountSizes(ctx, r.ws.Engine, mounts)
	if err != nil {
		j.warn(report.Problem{Message: "the cache mounts could not be measured: " + err.Error()})
	}
	for i := range sizes {
		j.result.Mounts[i].Bytes = &sizes[i]
	}
}

func mountSizes(ctx context.Context, e engine.Engine, mounts []*pb.CacheOpt) ([]int64, error) {
	if len(mounts) == 0 {
		return nil, nil
	}

	var out bytes.Buffer
	if err := runMountJob(ctx, e, helper.Measure, mounts, nil, &out); err != nil {
		return nil, err
	}

	var sizes []int64
	err := json.Unmarshal(out.Bytes(), &sizes)
	return sizes, err
}

// runMountJob runs the helper in a container that has some cache mounts, which is the only way to reach them.
func runMountJob(ctx context.Context, e engine.Engine, do helper.MountJob, mounts []*pb.CacheOpt, stdin io.Reader, stdout io.Writer) error {
	script := helper.Mounts{Do: do}
	byDir := map[string]*pb.CacheOpt{}
	for i, m := range mounts {
		dir := "/mounts/" + strconv.Itoa(i)
		byDir[dir] = m
		script.Dirs = append(script.Dirs, dir)
	}

	return e.Run(ctx, engine.Job{
		Title:  string(do) + " cache mounts",
		Args:   helper.Args(helper.VerbMounts, script),
		Caches: byDir,
		Stdin:  stdin,
		Stdout: stdout,
	})
}
