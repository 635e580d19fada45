package pipeline

import (
	"context"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/publish"
	"github.com/layerproof/layerproof/report"
)

// PublishOptions are the options of Publish.
type PublishOptions struct {
	Options
	// Attach lists files, such as an SBOM, to attach as [NAME=]FILE. One without a name goes with every image.
	Attach []string
	// From lists output folders of earlier runs. Their platforms are joined and published, and nothing is built.
	From []string
	// RequireContract refuses to publish anything if an image that would be pushed has no contract.
	RequireContract bool

	// NoTags pushes by digest alone, to the repository of each of an image's references. Promote can tag it later.
	NoTags bool
	// NoAttachments pushes neither the report nor the provenance, for a registry that takes only images.
	NoAttachments bool

	// Sign has cosign sign each digest and its provenance. It is keyless, unless there is a SignKey.
	Sign bool
	// SignKey is a private key in the syntax of cosign: a file, env://VARIABLE or a KMS address. It implies Sign.
	SignKey string
}

// Publish is Run, and then pushes the checked bytes if every image passed. No tag moves until all else is in place.
func Publish(ctx context.Context, opts PublishOptions) (*report.Run, error) {
	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Run, error) {
		publisher, err := publish.New(ctx, ws, publish.Options{
			Attach:          opts.Attach,
			From:            opts.From,
			RequireContract: opts.RequireContract,
			NoTags:          opts.NoTags,
			NoAttachments:   opts.NoAttachments,
			Sign:            opts.Sign,
			SignKey:         opts.SignKey,
		})
		if err != nil {
			return nil, err
		}
		if len(opts.From) > 0 {
			return publisher.PushFolders(ctx)
		}

		return runProject(ctx, ws, func(p *build.Project, result *report.Run) error {
			if err := publisher.CheckProject(p); err != nil {
				return err
			}

			run, err := p.Build(ctx, result)
			if err != nil || !result.Passed {
				return err
			}

			if err := publisher.Push(ctx, result, run.Images()); err != nil {
				result.PushFailed = true
				return err
			}
			return nil
		})
	})
}
