package build

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// stepFailure is a step that failed, with the end of what it printed.
type stepFailure struct {
	node  *plan.Node
	cause string
	log   string
}

func (f *stepFailure) Error() string { return f.cause }

// mountsOn gives the cache mounts that we added to a node.
func (j *job) mountsOn(n *plan.Node) []*caches.Mount {
	var mounts []*caches.Mount
	for _, m := range j.mounts.Mounts {
		if slices.Contains(m.Nodes, n) {
			mounts = append(mounts, m)
		}
	}
	return mounts
}

// toolsOn names the tools that those mounts are for, as in "apt, npm".
func (j *job) toolsOn(n *plan.Node) string {
	var tools []string
	for _, m := range j.mountsOn(n) {
		tools = append(tools, m.Tool)
	}
	return strings.Join(tools, ", ")
}

// mountsMayBeToBlame is false in a trial, where a second attempt would falsify the time.
func (r *Run) mountsMayBeToBlame(j *job, f *stepFailure) bool {
	return r.trial == nil && caches.Blames(f.log, r.ws.Engine.Traits().MountRoot, j.mountsOn(f.node))
}

func (r *Run) warnOfSecondAttempt(j *job, f *stepFailure) {
	warning := problem.At(j.target.input.File, f.node.Line(),
		"the step failed with Layerproof's cache mounts (%s), and its log points at a cache, so the image was built once more without them; "+
			"to spare the first try, turn the tool off under `caches` in the project file", j.toolsOn(f.node))

	r.ws.Display.Notef("warning: %v", warning)
	j.warn(warning...)
}

// explain gives a failure its place in the Dockerfile, the end of its log, and a likely way out.
func (r *Run) explain(j *job, f *stepFailure) error {
	message := "failed: " + f.cause
	if url := f.node.URL(); url != "" {
		message = "failed to download " + url + ": " + f.cause
	}
	if len(f.node.Steps) > 0 {
		message = phrase.Shorten(f.node.Steps[0].Instruction, 100) + " " + message
	}

	foreign := f.node.Op.GetPlatform().GetArchitecture() != r.project.enginePlatform.Architecture
	if foreign && strings.Contains(strings.ToLower(f.log+f.cause), "exec format error") {
		message += "\n" + helper.ErrForeign.Error()
	} else if tools := j.toolsOn(f.node); tools != "" {
		message += fmt.Sprintf("\nThe step had Layerproof's cache mounts (%s). To rule them out, give --caches off, or set `caches` in the project file.", tools)
	}

	return problem.List{{File: j.target.input.File, Line: f.node.Line(), Message: message, Excerpt: phrase.Tail(f.log, 20)}}
}

// keepFailed writes the image as it stood before the step that failed, if --keep-failed asks for that.
func (r *Run) keepFailed(ctx context.Context, j *job, f *stepFailure) error {
	if !r.project.opts.KeepFailed || r.ws.Out == nil || len(f.node.Steps) == 0 {
		return nil
	}

	step := f.node.Steps[0]
	img, err := r.buildAndSeal(ctx, j, j.plan.Before(step), func(engine.Event) {}, &report.Image{})
	if err != nil {
		return err
	}

	archive := r.project.failedArchiveFile(j.target)
	err = r.ws.Out.Create(archive, func(path string) error {
		return oci.WriteArchive(ctx, path, []*oci.Image{img.OCI()}, []string{j.target.Name + ":failed"})
	})
	if err != nil {
		return err
	}

	j.warn(problem.At(j.target.input.File, step.Line, "the image as it stood before this step is %s in the output folder", archive)...)
	return nil
}
