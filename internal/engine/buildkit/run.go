package buildkit

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"time"

	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"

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

// runNestedIfAllowed runs a probe with all privileges, and without them if that is refused. A daemon cannot be asked
// what it grants, but its refusal comes before any work.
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

func (e *Engine) run(ctx context.Context, j engine.Job) error {
	folder, err := e.helperFolder(ctx)
	if err != nil {
		return err
	}
	helperFolder := &plan.Node{Folder: folder}

	root, err := e.rootOf(j)
	if err != nil {
		return err
	}

	if j.Confinement.ReadOnlyRoot {
		return e.runAsStep(ctx, j, root, helperFolder)
	}
	return e.runInContainer(ctx, j, containerMounts(j, root, helperFolder))
}

// rootOf gives the node of a job's root file system.
func (e *Engine) rootOf(j engine.Job) (*plan.Node, error) {
	if j.Image == nil || len(j.Image.Manifest.Layers) == 0 {
		// A container needs some root, and a cache's seed holds nothing but an empty folder.
		seed, _ := plan.CacheSeed()
		return seed, nil
	}

	source, err := e.imageSource(j.Image)
	if err != nil {
		return nil, err
	}
	return &plan.Node{Op: source}, nil
}

// runAsStep makes the job a build step, since a gateway container takes a read-only root and ignores it. A step has no
// streams, so the job's input and output are files.
func (e *Engine) runAsStep(ctx context.Context, j engine.Job, root, helperFolder *plan.Node) error {
	script, err := io.ReadAll(j.Stdin)
	if err != nil {
		return err
	}

	redirect := helper.Redirect{In: mountRoot + "/in/script", Out: mountRoot + "/out/result", Nonce: rand.Text()}
	step := readOnlyStep(j, root, redirect)
	step.Mount(helperFolder, &pb.Mount{Dest: helperPath, Selector: helper.Name, Readonly: true})
	step.MountFile(redirect.In, script)

	g := e.newGraph()
	def, err := g.marshal(step)
	if err != nil {
		return err
	}

	_, err = e.client.Build(ctx, e.internalSolveOpt(g), product, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		result, err := c.Solve(ctx, gateway.SolveRequest{Definition: def, Evaluate: true})
		if err != nil {
			return nil, fmt.Errorf("run the helper: %w", err)
		}
		output, err := result.Ref.ReadFile(ctx, gateway.ReadRequest{Filename: path.Base(redirect.Out)})
		if err != nil {
			return nil, err
		}

		_, err = j.Stdout.Write(output)
		return gateway.NewResult(), err
	}, nil)
	return err
}

// readOnlyStep gives a RUN of the job, whose result is the folder with its output.
func readOnlyStep(j engine.Job, root *plan.Node, redirect helper.Redirect) *plan.Node {
	exec := &pb.ExecOp{
		Meta: &pb.Meta{Args: helperCommand(helper.Args(helper.VerbRedirect, redirect, j.Args...)), Cwd: "/"},
		Mounts: []*pb.Mount{
			{Dest: "/", Readonly: true, Output: int64(pb.SkipOutput)},
			{Dest: path.Dir(redirect.Out), Input: int64(pb.Empty)},
		},
	}
	exec.Mounts = append(exec.Mounts, writableFolders(j.Confinement)...)
	if j.Confinement.NoNetwork {
		exec.Network = pb.NetMode_NONE
	}

	return &plan.Node{Op: &pb.Op{Op: &pb.Op_Exec{Exec: exec}}, Inputs: []*plan.Node{root}}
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
			Dest:      t.Path,
			Input:     int64(pb.Empty),
			Output:    int64(pb.SkipOutput),
			MountType: pb.MountType_TMPFS,
			TmpfsOpt:  &pb.TmpfsOpt{Size: t.Size},
		})
	}
	return mounts
}
