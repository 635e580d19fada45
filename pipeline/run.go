package pipeline

import (
	"context"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Run builds the project's images, checks their contracts and fills the output folder. A mistake in the project, a
// failed build and a broken contract are all in the report. The error is for a run that has no report to give.
func Run(ctx context.Context, opts Options) (*report.Run, error) {
	return withWorkspace(ctx, opts, func(ws *workspace.Workspace) (*report.Run, error) {
		return runProject(ctx, ws, func(p *build.Project, result *report.Run) error {
			if opts.Load {
				return p.BuildAndLoad(ctx, result)
			}

			_, err := p.Build(ctx, result)
			return err
		})
	})
}

// runProject has the stages that Run and Publish share. It reads and prepares the project, gives it to work if it has no
// mistakes, and writes the reports whatever came of that.
func runProject(ctx context.Context, ws *workspace.Workspace, work func(*build.Project, *report.Run) error) (*report.Run, error) {
	result := ws.NewRunReport()

	p, mistakes := build.ReadProject(ctx, ws, ws.Options)
	if err := build.OpenOutEarly(ctx, ws, p); err != nil {
		return nil, err
	}

	if p != nil {
		result.Project = p.Title
		mistakes = p.Prepare(ctx)
		if err := p.OpenOutLate(ctx); err != nil {
			return nil, err
		}
	}

	if mistakes == nil {
		mistakes = work(p, result)
	}

	result.Errors = problem.Of(ws.ExplainFullDisk(mistakes))
	return result, ws.FinishRun(ctx, result)
}

// Plan says what Run would build, and builds nothing.
func Plan(ctx context.Context, opts Options) (*report.Plan, error) {
	return withWorkspace(ctx, opts, func(ws *workspace.Workspace) (*report.Plan, error) {
		p, err := build.LoadProject(ctx, ws, ws.Options)
		if err != nil {
			return nil, err
		}
		return p.Describe(ctx)
	})
}
