package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func (a *app) check() *cobra.Command {
	var contract string
	cmd := command(a, "check IMAGE --contract FILE", "Check an image that was built elsewhere", takes(1, 1),
		func(ctx context.Context, args []string) (*report.Run, error) {
			return pipeline.Check(ctx, args[0], contract, a.opts)
		})
	cmd.Flags().StringVarP(&contract, "contract", "c", "", "the contract, or a container-structure-test `FILE`")
	_ = cmd.MarkFlagRequired("contract") // the flag exists
	return a.with(cmd, referenceFlags, engineFlags, outFlag(""))
}

func (a *app) size() *cobra.Command {
	var opts pipeline.SizeOptions
	cmd := command(a, "size IMAGE", "Show an image's sizes by layer and by folder, and where the hidden bytes are", takes(1, 1),
		func(ctx context.Context, args []string) (*report.Size, error) {
			opts.Options = a.opts
			return pipeline.Size(ctx, args[0], opts)
		})
	cmd.Flags().BoolVar(&opts.Files, "files", false, "list every layer's entries, for scripts")
	return a.with(cmd, platformFlag, outFlag(""))
}

func (a *app) diff() *cobra.Command {
	var opts pipeline.DiffOptions
	cmd := command(a, "diff A B", "Show what differs between two images, and exit 1 if anything does", takes(2, 2),
		func(ctx context.Context, args []string) (*report.Diff, error) {
			opts.Options = a.opts
			return pipeline.Diff(ctx, args[0], args[1], opts)
		})
	cmd.Flags().BoolVar(&opts.Times, "times", false, "count file times as differences")
	cmd.Flags().BoolVar(&opts.Layers, "layers", false, "count the split into layers, and the history, as differences")
	cmd.Flags().StringArrayVar(&opts.Ignore, "ignore", nil, "skip the paths that match a `GLOB`, with all that is beneath them")
	return a.with(cmd, platformFlag)
}

func (a *app) prune() *cobra.Command {
	var opts pipeline.PruneOptions
	cmd := command(a, "prune IMAGE", "Write an image again without its hidden bytes", takes(1, 1),
		func(ctx context.Context, args []string) (*report.Prune, error) {
			opts.Options = a.opts
			return pipeline.Prune(ctx, args[0], opts)
		})
	cmd.Flags().StringVar(&opts.Base, "base", "", "an `IMAGE` whose layers are kept byte for byte, so that they stay shared")
	return a.with(cmd, platformFlag, outFlag("out"), compressionFlag, tagFlag)
}
