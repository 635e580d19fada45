// Package doctor looks at what a machine has for Layerproof: engines, emulation, credentials and free disk.
package doctor

import (
	"context"
	"slices"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/report"
)

// Examine starts the engine as a run would, since nothing less shows that it works.
func Examine(ctx context.Context, ws *workspace.Workspace) *report.Doctor {
	chosen, ready := chosenEngine(ctx, ws)

	return &report.Doctor{
		Version: report.Version,
		Ready:   ready,
		Facts:   slices.Concat(engines(ctx, ws, ready), chosen, credentials(ws.Env), disks(ctx, ws)),
	}
}
