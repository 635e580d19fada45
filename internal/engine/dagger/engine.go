package dagger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/buildkit/solver/pb"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/seccomp"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
)

// Dagger makes its mounts before the runtime covers /dev, except for those under /dev/pipes, which it leaves to the
// runtime for the sake of here-documents. Only a whole folder arrives there: a file or a part of a folder comes out empty.
const (
	pipes      = "/dev/pipes/"
	mountRoot  = pipes + ".layerproof"
	helperPath = mountRoot + "/bin/" + helper.Name
)

// Engine replays graphs on a Runtime.
type Engine[D any] struct {
	runtime Runtime[D]
	scratch string
	helper  func() (Mount[D], error)
	depot   *cacheservice.Client
	imports sync.Map // of func() (D, error), by manifest digest
	loaded  sync.Map // the chain IDs of the layers that the engine is known to hold
}

// New gives an engine for one call. It passes files to the runtime through a scratch folder.
func New[D any](ctx context.Context, runtime Runtime[D], scratch string) *Engine[D] {
	e := &Engine[D]{runtime: runtime, scratch: scratch}
	e.helper = sync.OnceValues(func() (Mount[D], error) { return e.uploadSelf(ctx) })
	e.depot = cacheservice.NewClient(func(token string) (string, error) { return e.startDepot(ctx, token) })
	return e
}

// uploadSelf makes this program the helper. Its time is fixed, so that the engine knows it from one call to the next.
func (e *Engine[D]) uploadSelf(ctx context.Context) (m Mount[D], err error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return m, err
	}
	defer self.Close()
	dir := filepath.Join(e.scratch, "helper")
	file, epoch := filepath.Join(dir, helper.Name), time.Unix(0, 0)
	if err := errors.Join(os.Mkdir(dir, 0o755), writeFile(file, self), os.Chmod(file, 0o755), os.Chtimes(file, epoch, epoch)); err != nil {
		return m, err
	}
	d, err := e.runtime.Sync(ctx, e.runtime.Upload(dir, nil, nil))
	return Mount[D]{Dest: path.Dir(helperPath), Source: &d, ReadOnly: true}, err
}

// Traits are those of Dagger.
func Traits() engine.Traits {
	return engine.Traits{Name: "dagger", MountRoot: mountRoot, Refuses: refuses}
}

// Traits implements engine.Engine.
func (*Engine[D]) Traits() engine.Traits { return Traits() }

func refuses(n *plan.Node) string {
	if n.Op.GetSource().GetAttrs()[pb.AttrGitSkipSubmodules] != "" {
		return "Dagger always fetches a git source's submodules"
	}
	exec := n.Op.GetExec()
	switch {
	case exec.GetNetwork() == pb.NetMode_HOST:
		return "Dagger has no way to give a step the host's network"
	case exec.GetNetwork() == pb.NetMode_NONE && exec.GetSecurity() == pb.SecurityMode_INSECURE:
		return "on Dagger, a step with --security=insecure could return to the network that --network=none takes away"
	}
	for _, m := range exec.GetMounts() {
		switch {
		case m.MountType == pb.MountType_CACHE && m.Readonly:
			return "Dagger cannot mount a cache read-only"
		case m.MountType == pb.MountType_SSH && m.SSHOpt.ID != "default" && m.SSHOpt.ID != "":
			return "the Dagger module forwards one SSH agent, whose id is default"
		case m.MountType != pb.MountType_TMPFS && strings.HasPrefix(m.Dest, "/dev/") && m.Dest != pipes && !strings.HasPrefix(m.Dest, mountRoot):
			return "Dagger hides a mount under /dev"
		}
	}
	return ""
}

// Platform implements engine.Engine.
func (e *Engine[D]) Platform(ctx context.Context) (ocispec.Platform, error) {
	text, err := e.runtime.Platform(ctx)
	if err != nil {
		return ocispec.Platform{}, err
	}
	p, err := oci.ParsePlatform(text)
	p.Variant = ""
	return p, err
}

// Connect implements engine.Engine. A module runs only once its engine does.
func (*Engine[D]) Connect(context.Context) error { return nil }

// Close implements engine.Engine.
func (*Engine[D]) Close() error { return nil }

// exec mounts the helper too. That and our caches stand under pipes, where only a here-document can cover them.
func (e *Engine[D]) exec(ctx context.Context, exec Exec[D]) (d D, output string, err error) {
	program, err := e.helper()
	if err != nil {
		return d, "", err
	}
	all := slices.Concat(exec.Mounts, []Mount[D]{program})
	// Dagger drops the mounts beneath a new one, so the outer must come first.
	slices.SortStableFunc(all, func(a, b Mount[D]) int { return strings.Compare(a.Dest, b.Dest) })
	covered := slices.ContainsFunc(all, func(m Mount[D]) bool { return strings.HasPrefix(mountRoot, path.Clean(m.Dest)+"/") })
	exec.Mounts = nil
	for _, m := range all {
		if !covered && (m == program || m.Type == pb.MountType_CACHE && strings.HasPrefix(m.Dest, mountRoot+"/")) {
			exec.Standing = append(exec.Standing, m)
		} else {
			exec.Mounts = append(exec.Mounts, m)
		}
	}
	return e.runtime.Exec(ctx, exec)
}

// withoutNetwork gives the helper's arguments that take the network from a step, which must start privileged.
func withoutNetwork() ([]string, error) {
	filter, err := seccomp.Compile(runtime.GOARCH, helper.DefaultCapabilities) // a module runs on its engine's processor
	return helper.Args(helper.VerbConfine, helper.Offline{Filter: filter}), err
}

// Run implements engine.Engine.
func (e *Engine[D]) Run(ctx context.Context, j engine.Job) error {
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
	// Only a privileged helper can take the network away, or make the root read-only.
	if j.Nest && engine.NestingRefused(err) && !j.Confinement.NoNetwork && !j.Confinement.ReadOnlyRoot {
		j.Nest = false
		result, err = e.runJob(ctx, j, root, files, redirect)
	}

	out := filepath.Join(dir, "out")
	if err == nil {
		err = e.runtime.SaveFile(ctx, result, "out", out)
	}
	if err != nil {
		return fmt.Errorf("run the helper: %w", err)
	}
	f, err := os.Open(out)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(j.Stdout, f)
	return err
}

// streams is the folder for a job's input and output.
const streams = mountRoot + "/streams"

// runJob gives that folder as the job left it.
func (e *Engine[D]) runJob(ctx context.Context, j engine.Job, root, files D, redirect helper.Redirect) (result D, err error) {
	exec := Exec[D]{Title: j.Title, Root: root, Mounts: []Mount[D]{{Dest: streams, Source: &files}}, Privileged: j.Nest, Result: streams}
	args := j.Args
	switch {
	case j.Nest:
		args = j.NestArgs()
	case j.Confinement.NoNetwork || j.Confinement.ReadOnlyRoot:
		return result, errors.New("on this processor, Dagger can run a probe only with a network and a writable root")
	default:
		for _, t := range j.Confinement.Tmpfs {
			exec.Mounts = append(exec.Mounts, Mount[D]{Type: pb.MountType_TMPFS, Dest: t.Path, Size: int(t.Size)})
		}
	}
	exec.Args = append([]string{helperPath}, helper.Args(helper.VerbRedirect, redirect, args...)...)

	for _, dest := range slices.Sorted(maps.Keys(j.Caches)) {
		exec.Mounts = append(exec.Mounts, cacheMount(&pb.Mount{Dest: dest, CacheOpt: j.Caches[dest]}, (*D)(nil)))
	}

	result, complaint, err := e.exec(ctx, exec)
	if err == nil && complaint != "" {
		err = errors.New(strings.TrimSpace(complaint))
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
