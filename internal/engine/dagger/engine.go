package dagger

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/moby/buildkit/solver/pb"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/engine/dagger/spans"
	"github.com/layerproof/layerproof/internal/helper"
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

// Engine builds graphs and runs jobs on a Runtime.
type Engine[D any] struct {
	runtime Runtime[D]
	scratch string
	spans   spans.Tracer

	// These ask the engine on their first call only.
	platform     func() (string, error)
	helperMount  func() (Mount[D], error)
	cacheService *cacheservice.Client

	imports sync.Map // of func() (D, error), by manifest digest
	loaded  sync.Map // the chain IDs of the layers that the engine is known to hold
}

// New gives an engine for one call. It passes files to the runtime through a scratch folder.
func New[D any](ctx context.Context, runtime Runtime[D], tracer spans.Tracer, scratch string) *Engine[D] {
	e := &Engine[D]{runtime: runtime, spans: tracer, scratch: scratch}
	e.platform = sync.OnceValues(func() (string, error) {
		ctx, end := tracer.Hide(ctx, "ask for the platform")
		defer end()
		return runtime.Platform(ctx)
	})
	e.helperMount = sync.OnceValues(func() (Mount[D], error) { return e.provideHelper(ctx) })
	e.cacheService = cacheservice.NewClient(func(token string) (string, error) { return e.startCacheService(ctx, token) })
	return e
}

// Traits are those of Dagger.
func Traits() engine.Traits {
	return engine.Traits{Name: "dagger", MountRoot: mountRoot, Refuses: refuses}
}

// Traits implements engine.Engine.
func (*Engine[D]) Traits() engine.Traits { return Traits() }

// refuses says why Dagger cannot do what a node means, or gives "".
func refuses(n *plan.Node) string {
	exec := n.Op.GetExec()
	switch {
	case n.Op.GetSource().GetAttrs()[pb.AttrGitSkipSubmodules] != "":
		return "Dagger always fetches a git source's submodules"
	case exec.GetNetwork() == pb.NetMode_HOST:
		return "Dagger has no way to give a step the host's network"
	case exec.GetNetwork() == pb.NetMode_NONE && exec.GetSecurity() == pb.SecurityMode_INSECURE:
		return "on Dagger, a step with --security=insecure could return to the network that --network=none takes away"
	}

	for _, m := range exec.GetMounts() {
		hidden := strings.HasPrefix(m.Dest, "/dev/") && m.Dest != pipes && !strings.HasPrefix(m.Dest, mountRoot)
		switch {
		case m.MountType == pb.MountType_CACHE && m.Readonly:
			return "Dagger cannot mount a cache read-only"
		case m.MountType == pb.MountType_SSH && m.SSHOpt.ID != "default" && m.SSHOpt.ID != "":
			return "the Dagger module forwards one SSH agent, whose id is default"
		case m.MountType != pb.MountType_TMPFS && hidden:
			return "Dagger hides a mount under /dev"
		}
	}
	return ""
}

// Platform implements engine.Engine.
func (e *Engine[D]) Platform(context.Context) (ocispec.Platform, error) {
	text, err := e.platform()
	if err != nil {
		return ocispec.Platform{}, err
	}

	p, err := oci.ParsePlatform(text)
	p.Variant = ""
	return p, err
}

// Connect implements engine.Engine. A module runs only once its engine does, but on a new engine the helper must be
// uploaded, which is not to be timed as a part of the first step.
func (e *Engine[D]) Connect(context.Context) error {
	_, err := e.helperMount()
	return err
}

// Close implements engine.Engine.
func (*Engine[D]) Close() error { return nil }

// exec runs a command with the helper mounted.
//
// The helper and our caches are alike for many steps, so they become standing mounts, which are made first. That will
// not do if another mount covers their folder, as that of a script in a here-document does.
func (e *Engine[D]) exec(ctx context.Context, exec Exec[D]) (d D, output string, err error) {
	program, err := e.helperMount()
	if err != nil {
		return d, "", err
	}

	// Dagger drops the mounts beneath a new one, so the outer must come first.
	all := slices.Concat(exec.Mounts, []Mount[D]{program})
	slices.SortStableFunc(all, func(a, b Mount[D]) int { return strings.Compare(a.Dest, b.Dest) })
	covered := slices.ContainsFunc(all, func(m Mount[D]) bool { return strings.HasPrefix(mountRoot, path.Clean(m.Dest)+"/") })

	exec.Mounts = nil
	for _, m := range all {
		isOurCache := m.Type == pb.MountType_CACHE && strings.HasPrefix(m.Dest, mountRoot+"/")
		if !covered && (m == program || isOurCache) {
			exec.Standing = append(exec.Standing, m)
		} else {
			exec.Mounts = append(exec.Mounts, m)
		}
	}
	return e.runtime.Exec(ctx, exec)
}
