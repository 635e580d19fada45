package pipeline

import (
	"context"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Check evaluates a contract, or a container-structure-test file, on an IMAGE. Only probes need an engine. As with
// Run, mistakes are in the report.
func Check(ctx context.Context, ref, contract string, opts Options) (*report.Run, error) {
	return withWorkspace(ctx, opts, func(ws *workspace.Workspace) (*report.Run, error) {
		if err := ws.PrepareReport(ctx, workspace.RunReportName, &report.Run{}); err != nil {
			return nil, err
		}

		result := ws.NewRunReport()
		result.Project = ws.Env.ShortPath(ref)
		mistakes := build.CheckImage(ctx, ws, ref, contract, result)
		result.Errors = problem.Of(mistakes)

		if err := ws.FinishRun(ctx, result); err != nil {
			return nil, err
		}
		return result, ws.AddReport(ctx, workspace.RunReportName, result)
	})
}
