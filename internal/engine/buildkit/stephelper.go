package buildkit

import (
	"context"
	"slices"

	"github.com/layerproof/layerproof/internal/plan"
)

// stepHelper gives the folder of the helper, or nil if none of the plan's RUNs needs it.
func (e *Engine) stepHelper(ctx context.Context, p *plan.Plan) (*plan.Folder, error) {
	runs := p.Runs()
	if !slices.ContainsFunc(runs, (*plan.Node).NeedsHelper) {
		return nil, nil
	}

	workers, err := e.client.ListWorkers(ctx)
	if err != nil {
		return nil, e.explain(ctx, err)
	}
	kernelRuns := map[string]bool{}
	for _, worker := range workers {
		for _, platform := range worker.Platforms {
			kernelRuns[platform.Architecture] = true
		}
	}

	// On any other processor, the daemon hands a step's program to an emulator of its own, which cannot run the helper.
	for _, n := range runs {
		if !kernelRuns[n.Op.GetPlatform().GetArchitecture()] {
			n.TrustBundleAlone()
		}
	}
	return e.helperFolder(ctx)
}
