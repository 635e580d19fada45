package build

import (
	"context"
	"io"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/outdir"
)

// OpenOutEarly opens the output folder before a run is planned, so that its stale report is gone whatever happens next.
// The project is nil if it could not be read, and then no folder is made.
//
// A folder of the user's has no such report, and is left for OpenOutLate.
func OpenOutEarly(ctx context.Context, ws *workspace.Workspace, p *Project) error {
	if outdir.IsUsers(ws.Options.Out) {
		return nil
	}
	if p == nil && !ws.Env.Exists(ws.Options.Out) {
		return nil
	}
	return ws.OpenOut(ctx, standInPaths(ws, p))
}

// OpenOutLate opens an output folder of the user's, once the plan has shown that it is no part of a build context.
func (p *Project) OpenOutLate(ctx context.Context) error {
	if p.ws.Out != nil || p.outIsRead {
		return nil
	}
	return p.ws.OpenOut(ctx, standInPaths(p.ws, p))
}

func (p *Project) logFile(t *Target) string { return "logs/" + p.label(t) + ".log" }

func (p *Project) failedArchiveFile(t *Target) string { return "failed/" + p.label(t) + ".tar" }

// reserveOutput finds out before the build whether the images' files can be written.
func (p *Project) reserveOutput() error {
	out := p.ws.Out
	if out == nil {
		return nil
	}

	var names []string
	for _, t := range p.Targets {
		names = append(names, workspace.ArchiveFile(t.Name), p.logFile(t))
		if p.opts.KeepFailed {
			names = append(names, p.failedArchiveFile(t))
		}
	}

	if err := out.CheckInputs(); err != nil {
		return err
	}
	return out.Reserve(names...)
}

// writeArchive puts all platforms of an image into one archive, and gives its name. That is "" if it wrote none.
func (r *Run) writeArchive(ctx context.Context, name string) (string, error) {
	images := r.waitForPlatforms(name)
	if r.ws.Out == nil || images == nil {
		return "", nil
	}

	tags := r.project.localTags(name)
	archive := workspace.ArchiveFile(name)
	err := r.ws.Out.Create(archive, func(path string) error { return oci.WriteArchive(ctx, path, images, tags) })
	if err != nil {
		return "", err
	}
	return archive, nil
}

// waitForPlatforms gives every platform of an image, or nil unless all were built.
func (r *Run) waitForPlatforms(name string) []*oci.Image {
	var images []*oci.Image
	for _, t := range r.project.Targets {
		if t.Name != name {
			continue
		}

		img := r.jobs[t].wait()
		if img == nil {
			return nil
		}
		images = append(images, img.OCI())
	}
	return images
}

// writeLog puts what a job's steps printed into the output folder.
func (r *Run) writeLog(j *job) error {
	if r.ws.Out == nil || len(j.attempts) == 0 {
		return nil
	}

	j.result.Log = r.project.logFile(j.target)
	return r.ws.Out.Write(j.result.Log, func(w io.Writer) error {
		for i, attempt := range j.attempts {
			if i > 0 {
				if _, err := io.WriteString(w, "=== once more, without cache mounts\n"); err != nil {
					return err
				}
			}
			if err := attempt.WriteLog(w); err != nil {
				return err
			}
		}
		return nil
	})
}
