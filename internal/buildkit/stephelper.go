package buildkit

import (
	"context"
	"slices"

	"github.com/layerproof/layerproof/internal/plan"
)

// stepHelper gives the folder of the helper, or nil if none of the plan's RUNs needs it.
func (e *Engine) stepHelper(ctx context.Context, p *plan.Plan) (*plan.Folder, error) {
	if !slices.ContainsFunc(p.Runs(), (*plan.Node).NeedsHelper) {
		return nil, nil
	}
	return e.helperFolder(ctx)
}
