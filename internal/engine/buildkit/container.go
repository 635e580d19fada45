package buildkit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/util/entitlements"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
)

// containerMount is a mount, and the node whose files it shows or starts with, if any.
type containerMount struct {
	mount  gateway.Mount
	source *plan.Node
}

func containerMounts(j engine.Job, root, helperFolder *plan.Node) []containerMount {
	mounts := []containerMount{
		{mount: gateway.Mount{Dest: "/"}, source: root},
		{mount: gateway.Mount{Dest: helperPath, Selector: helper.Name, Readonly: true}, source: helperFolder},
	}

	// What a cache starts as is part of its identity, so ours need the seed that builds give them.
	seed, selector := plan.CacheSeed()
	for dest, cache := range j.Caches {
		m := containerMount{mount: gateway.Mount{Dest: dest, MountType: pb.MountType_CACHE, CacheOpt: cache}}
		if strings.HasPrefix(cache.ID, plan.OwnCache) {
			m.source = seed
			m.mount.Selector = selector
		}
		mounts = append(mounts, m)
	}

	for _, t := range j.Confinement.Tmpfs {
		mounts = append(mounts, containerMount{mount: gateway.Mount{Dest: t.Path, MountType: pb.MountType_TMPFS}})
	}
	return mounts
}

// runInContainer uses a gateway container, which has no place in the daemon's cache, so that nothing is reused or left.
func (e *Engine) runInContainer(ctx context.Context, j engine.Job, mounts []containerMount) error {
	g := e.newGraph()
	defs := map[*plan.Node]*pb.Definition{}
	for _, m := range mounts {
		if m.source == nil {
			continue
		}

		def, err := g.marshal(m.source)
		if err != nil {
			return err
		}
		defs[m.source] = def
	}

	opt := e.internalSolveOpt(g)
	if j.Nest {
		opt.AllowedEntitlements = []string{entitlements.EntitlementSecurityInsecure.String()}
	}

	_, err := e.client.Build(ctx, opt, product, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		solved, err := solveMounts(ctx, c, mounts, defs)
		if err != nil {
			return nil, err
		}
		return gateway.NewResult(), runHelper(ctx, c, solved, j)
	}, nil)
	return err
}

// solveMounts gives each mount that has a source the daemon's reference to it.
func solveMounts(ctx context.Context, c gateway.Client, mounts []containerMount, defs map[*plan.Node]*pb.Definition) ([]gateway.Mount, error) {
	refs := map[*plan.Node]gateway.Reference{}
	for source, def := range defs {
		result, err := c.Solve(ctx, gateway.SolveRequest{Definition: def})
		if err != nil {
			return nil, err
		}
		refs[source] = result.Ref
	}

	solved := make([]gateway.Mount, len(mounts))
	for i, m := range mounts {
		solved[i] = m.mount
		solved[i].Ref = refs[m.source]
	}
	return solved, nil
}

func runHelper(ctx context.Context, c gateway.Client, mounts []gateway.Mount, j engine.Job) error {
	request := gateway.NewContainerRequest{Mounts: mounts}
	if j.Confinement.NoNetwork {
		request.NetMode = pb.NetMode_NONE
	}
	container, err := c.NewContainer(ctx, request)
	if err != nil {
		return err
	}
	defer container.Release(context.WithoutCancel(ctx)) //nolint:errcheck // the end of the build releases it too

	var stderr bytes.Buffer
	start := gateway.StartRequest{
		Args:   helperCommand(j.Args),
		Cwd:    "/",
		Stdout: nopWriteCloser{j.Stdout},
		Stderr: nopWriteCloser{&stderr},
	}
	if j.Nest {
		start.SecurityMode = pb.SecurityMode_INSECURE
	}
	if j.Stdin != nil {
		start.Stdin = io.NopCloser(j.Stdin)
	}

	process, err := container.Start(ctx, start)
	if err == nil {
		err = process.Wait()
	}
	if err != nil {
		return fmt.Errorf("run the helper: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }
