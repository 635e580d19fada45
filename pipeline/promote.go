package pipeline

import (
	"context"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/publish"
	"github.com/layerproof/layerproof/report"
)

// PromoteOptions are the options of Promote. Its Tags are whole references, without the name of an image.
type PromoteOptions struct {
	Options
	// Contract is a file to hold every platform to once more, before any tag moves.
	Contract string
	// NoAttachments copies the image without its referrers, for a registry that takes only images.
	NoAttachments bool
}

// Promote gives a published image, named as REF@DIGEST, the tags of the options. It builds nothing, and copies the image
// with its referrers to any other repository that a tag is in.
//
// The image must have an attached report in which every platform passed a check and failed none. As with Run, a refusal
// is in the report.
func Promote(ctx context.Context, ref string, opts PromoteOptions) (*report.Run, error) {
	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Run, error) {
		if err := ws.PrepareReport(ctx, workspace.RunReportName, &report.Run{}); err != nil {
			return nil, err
		}

		result := ws.NewRunReport()
		result.Project = ref
		refusal := publish.Promote(ctx, ws, ref, publish.PromoteOptions{Contract: opts.Contract, NoAttachments: opts.NoAttachments}, result)
		result.Errors = problem.Of(refusal)

		if err := ws.FinishRun(ctx, result); err != nil {
			return nil, err
		}
		return result, ws.AddReport(ctx, workspace.RunReportName, result)
	})
}
