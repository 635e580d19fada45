package buildkit

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/util/entitlements"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
)

// Run implements engine.Engine. It watches the daemon meanwhile, since the client waits for ever on a process whose
// daemon has died.
func (e *Engine) Run(ctx context.Context, j engine.Job) error {
	if err := e.Connect(ctx); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- e.runNestedIfAllowed(ctx, j) }()
	for {
		select {
		case err := <-ended:
			return e.explain(ctx, err)
		case <-time.After(2 * time.Second):
			if _, err := e.client.ListWorkers(ctx); err != nil {
				return e.explain(ctx, err)
			}
		}
	}
}

// runNestedIfAllowed tries, since a daemon has no way to ask what it grants. A refusal comes before any work.
func (e *Engine) runNestedIfAllowed(ctx context.Context, j engine.Job) error {
	if !j.Nest {
		return e.run(ctx, j)
	}
	script, err := io.ReadAll(j.Stdin)
	if err != nil {
		return err
	}

	nested := engine.Job{Title: j.Title, Image: j.Image, Args: j.NestArgs(), Nest: true, Stdin: bytes.NewReader(script), Stdout: j.Stdout}
	if err := e.run(ctx, nested); !engine.NestingRefused(err) {
		return err
	}

	j.Nest = false
	j.Stdin = bytes.NewReader(script)
	return e.run(ctx, j)
}

// run uses a gateway container, which has no place in the daemon's cache, so that nothing is reused or left.
func (e *Engine) run(ctx context.Context, j engine.Job) error {
	folder, err := e.helperFolder(ctx)
	if err != nil {
		return err
	}
	seed, selector := plan.CacheSeed()
	root := seed
	if j.Image != nil && len(j.Image.Manifest.Layers) > 0 {
		source, err := e.imageSource(j.Image)
		if err != nil {
			return err
		}
		root = &plan.Node{Op: source}
	}
	if j.ReadOnlyRoot {
		return e.runReadOnly(ctx, j, root, &plan.Node{Folder: folder})
	}
	mounts := []gateway.Mount{{Dest: "/"}, {Dest: helperPath, Selector: helper.Name, Readonly: true}}
	sources := []*plan.Node{root, {Folder: folder}}
	var unseeded []gateway.Mount
	for dest, cache := range j.Caches {
		m := gateway.Mount{Dest: dest, MountType: pb.MountType_CACHE, CacheOpt: cache}
		if !strings.HasPrefix(cache.ID, plan.OwnCache) {
			unseeded = append(unseeded, m)
			continue
		}
		m.Selector = selector
		mounts, sources = append(mounts, m), append(sources, seed)
	}
	mounts = append(mounts, unseeded...)
	for _, t := range j.Tmpfs {
		mounts = append(mounts, gateway.Mount{Dest: t.Path, MountType: pb.MountType_TMPFS})
	}

	d, defs := e.newDefinition(), map[*plan.Node]*pb.Definition{}
	for _, source := range sources {
		if defs[source], err = d.marshal(source); err != nil {
			return err
		}
	}
	opt := e.solveOpt(d)
	opt.Internal = true
	if j.Nest {
		opt.AllowedEntitlements = []string{entitlements.EntitlementSecurityInsecure.String()}
	}
	_, err = e.client.Build(ctx, opt, "layerproof", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		refs := map[*plan.Node]gateway.Reference{}
		for source, def := range defs {
			result, err := c.Solve(ctx, gateway.SolveRequest{Definition: def})
			if err != nil {
				return nil, err
			}
			refs[source] = result.Ref
		}
		for i, source := range sources {
			mounts[i].Ref = refs[source]
		}
		return gateway.NewResult(), runContainer(ctx, c, mounts, j)
	}, nil)
	return err
}

// runReadOnly makes the job a build step, since a gateway container takes a read-only root and ignores it.
func (e *Engine) runReadOnly(ctx context.Context, j engine.Job, root, helperFolder *plan.Node) error {
	script, err := io.ReadAll(j.Stdin)
	if err != nil {
		return err
	}
	redirect := helper.Redirect{In: mountRoot + "/in/script", Out: mountRoot + "/out/result", Nonce: rand.Text()}
	exec := &pb.ExecOp{
		Meta: &pb.Meta{Args: append([]string{helperPath}, helper.Args(helper.VerbRedirect, redirect, j.Args...)...), Cwd: "/"},
		Mounts: []*pb.Mount{
			{Dest: "/", Readonly: true, Output: int64(pb.SkipOutput)},
			{Dest: path.Dir(redirect.Out), Input: int64(pb.Empty)},
		},
	}
	if j.NoNetwork {
		exec.Network = pb.NetMode_NONE
	}
	exec.Mounts = append(exec.Mounts, writableFolders(j.Confinement)...)

	step := &plan.Node{Op: &pb.Op{Op: &pb.Op_Exec{Exec: exec}}, Inputs: []*plan.Node{root}}
	step.Mount(helperFolder, &pb.Mount{Dest: helperPath, Selector: helper.Name, Readonly: true})
	step.MountFile(redirect.In, script)
	d := e.newDefinition()
	def, err := d.marshal(step)
	if err != nil {
		return err
	}
	opt := e.solveOpt(d)
	opt.Internal = true
	_, err = e.client.Build(ctx, opt, "layerproof", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		result, err := c.Solve(ctx, gateway.SolveRequest{Definition: def, Evaluate: true})
		if err != nil {
			return nil, fmt.Errorf("run the helper: %w", err)
		}
		out, err := result.Ref.ReadFile(ctx, gateway.ReadRequest{Filename: path.Base(redirect.Out)})
		if err == nil {
			_, err = j.Stdout.Write(out)
		}
		return gateway.NewResult(), err
	}, nil)
	return err
}

// writableFolders gives the mounts that a step with a read-only root can write to.
func writableFolders(c helper.Confinement) []*pb.Mount {
	var mounts []*pb.Mount
	for _, v := range c.Volumes {
		m := &pb.Mount{Dest: v.Path, Input: int64(pb.Empty), Output: int64(pb.SkipOutput)}
		if v.InImage {
			m.Input = 0 // the root
			m.Selector = v.Path
		}
		mounts = append(mounts, m)
	}
	for _, t := range c.Tmpfs {
		mounts = append(mounts, &pb.Mount{
			Dest: t.Path, Input: int64(pb.Empty), Output: int64(pb.SkipOutput), MountType: pb.MountType_TMPFS, TmpfsOpt: &pb.TmpfsOpt{Size: t.Size},
		})
	}
	return mounts
}

func runContainer(ctx context.Context, c gateway.Client, mounts []gateway.Mount, j engine.Job) error {
	request := gateway.NewContainerRequest{Mounts: mounts}
	if j.NoNetwork {
		request.NetMode = pb.NetMode_NONE
	}
	container, err := c.NewContainer(ctx, request)
	if err != nil {
		return err
	}
	defer container.Release(context.WithoutCancel(ctx)) //nolint:errcheck // the end of the build releases it too
	var stderr bytes.Buffer
	start := gateway.StartRequest{Args: append([]string{helperPath}, j.Args...), Cwd: "/", Stdout: unclosed{j.Stdout}, Stderr: unclosed{&stderr}}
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

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
