package dagger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
)

// streams is the folder for a job's input and output. They are files, since Dagger's streams carry only text.
const streams = mountRoot + "/streams"

// Run implements engine.Engine.
func (e *Engine[D]) Run(ctx context.Context, j engine.Job) error {
	ctx, end := e.spans.Hide(ctx, j.Title)
	defer end()

	root, err := e.load(ctx, j.Image)
	if err != nil {
		return err
	}

	dir, err := os.MkdirTemp(e.scratch, "job")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	files := e.runtime.Empty()
	redirect := helper.Redirect{In: os.DevNull, Out: streams + "/out", Nonce: rand.Text()}
	if j.Stdin != nil {
		if err := writeFile(filepath.Join(dir, "in"), j.Stdin); err != nil {
			return err
		}
		redirect.In = streams + "/in"
		files = e.runtime.Upload(dir, nil, nil)
	}

	result, err := e.runJob(ctx, j, root, files, redirect)
	if j.Nest && engine.NestingRefused(err) && !needsPrivileges(j.Confinement) {
		j.Nest = false
		result, err = e.runJob(ctx, j, root, files, redirect)
	}
	if err != nil {
		return fmt.Errorf("run the helper: %w", err)
	}

	out := filepath.Join(dir, "out")
	if err := e.runtime.SaveFile(ctx, result, "out", out); err != nil {
		return fmt.Errorf("run the helper: %w", err)
	}
	return copyFile(j.Stdout, out)
}

// needsPrivileges reports whether only a privileged helper can set up the confinement. Dagger itself can neither take
// the network away nor make the root read-only.
func needsPrivileges(c helper.Confinement) bool { return c.NoNetwork || c.ReadOnlyRoot }

// runJob mounts files as the streams folder, and gives that folder as the job left it.
func (e *Engine[D]) runJob(ctx context.Context, j engine.Job, root, files D, redirect helper.Redirect) (result D, err error) {
	exec := Exec[D]{
		Root:       root,
		Mounts:     []Mount[D]{{Dest: streams, Source: &files}},
		Privileged: j.Nest,
		Result:     streams,
	}

	args := j.Args
	switch {
	case j.Nest:
		args = j.NestArgs()
	case needsPrivileges(j.Confinement):
		return result, errors.New("on this processor, Dagger can run a probe only with a network and a writable root")
	default:
		for _, t := range j.Confinement.Tmpfs {
			exec.Mounts = append(exec.Mounts, Mount[D]{Type: pb.MountType_TMPFS, Dest: t.Path, Size: int(t.Size)})
		}
	}
	exec.Args = append([]string{helperPath}, helper.Args(helper.VerbRedirect, redirect, args...)...)

	for _, dest := range slices.Sorted(maps.Keys(j.Caches)) {
		exec.Mounts = append(exec.Mounts, cacheMount[D](&pb.Mount{Dest: dest, CacheOpt: j.Caches[dest]}, nil))
	}

	// The job's output goes to a file, so anything that it prints is an error.
	result, printed, err := e.exec(ctx, exec)
	if err == nil && printed != "" {
		err = errors.New(strings.TrimSpace(printed))
	}
	return result, err
}

func writeFile(path string, content io.Reader) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}

	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

func copyFile(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()

	_, err = io.Copy(w, f)
	return err
}
