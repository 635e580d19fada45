package build

import (
	"context"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/update"
	"github.com/layerproof/layerproof/report"
)

// measureUpdate gives the update from a job's release to its image, or nil if there is no release.
func (r *Run) measureUpdate(ctx context.Context, j *job) (*report.Update, error) {
	t := j.target
	release, err := r.release(ctx, t)

	// A first release has no update. If the release is not known, a limit on the update says so itself.
	if contract.IsNoRelease(err) || err != nil && t.limitsUpdate() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return MeasureUpdate(ctx, r.ws, j.image, release)
}

// noteUpdate takes what measureUpdate gave. No verdict rests on that, so its failure is only a warning.
func (j *job) noteUpdate(measured *report.Update, err error) {
	j.result.Update = measured
	if err != nil {
		j.warn(report.Problem{Message: "the update was not measured: " + err.Error()})
	}
}

func (t *Target) limitsUpdate() bool { return t.contract != nil && t.contract.LimitsUpdate(t.Platform) }

// MeasureUpdate gives the update from a release to an image. It is nil if the release is.
func MeasureUpdate(ctx context.Context, ws *workspace.Workspace, img *image.Image, since *update.Release) (*report.Update, error) {
	if since == nil {
		return nil, nil
	}

	defer ws.Display.Start(img.Name() + " compare with " + since.Name).End()
	return update.Measure(ctx, img, *since)
}
