package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// The commands here work on an image, wherever it was built.

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check IMAGE --contract FILE",
		Short: "Check an image that was built elsewhere",
		Args:  argCount(1, 1),
	}

	var contract string
	cmd.Flags().StringVarP(&contract, "contract", "c", "", "the contract, or a container-structure-test `FILE`")
	_ = cmd.MarkFlagRequired("contract") // the flag exists
	a.addReferenceFlags(cmd)
	a.addEngineFlags(cmd)
	a.addSinceFlag(cmd)
	a.addOutFlag(cmd, "")

	setWork(a, cmd, func(ctx context.Context, args []string) (*report.Run, error) {
		return pipeline.Check(ctx, args[0], contract, a.opts)
	})
	return cmd
}

func (a *app) sizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "size IMAGE",
		Short: "Show an image's sizes by layer and by folder, and where the hidden bytes are",
		Args:  argCount(1, 1),
	}

	var opts pipeline.SizeOptions
	cmd.Flags().BoolVar(&opts.Files, "files", false, "list every layer's entries, for scripts")
	a.addSinceFlag(cmd)
	a.addPlatformFlag(cmd)
	a.addOutFlag(cmd, "")

	setWork(a, cmd, func(ctx context.Context, args []string) (*report.Size, error) {
		opts.Options = a.opts
		return pipeline.Size(ctx, args[0], opts)
	})
	return cmd
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show what differs between two images, and exit 1 if anything does",
		Args:  argCount(2, 2),
	}

	var opts pipeline.DiffOptions
	flags := cmd.Flags()
	flags.BoolVar(&opts.Times, "times", false, "count file times as differences")
	flags.BoolVar(&opts.Layers, "layers", false, "count the split into layers, and the history, as differences")
	flags.StringArrayVar(&opts.Ignore, "ignore", nil, "skip the paths that match a `GLOB`, with all that is beneath them")
	a.addPlatformFlag(cmd)

	setWork(a, cmd, func(ctx context.Context, args []string) (*report.Diff, error) {
		opts.Options = a.opts
		return pipeline.Diff(ctx, args[0], args[1], opts)
	})
	return cmd
}

func (a *app) pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune IMAGE",
		Short: "Write an image again without its hidden bytes",
		Args:  argCount(1, 1),
	}

	var opts pipeline.PruneOptions
	cmd.Flags().StringVar(&opts.Base, "base", "", "an `IMAGE` whose layers are kept byte for byte, so that they stay shared")
	cmd.Flags().StringVar(&opts.Layers, "layers", "as-built", "the `KIND` of layers: as-built, or stable to regroup them by package so that an update costs what changed")
	cmd.Flags().IntVar(&opts.MaxLayers, "max-layers", 0, "with --layers stable, the most layers that the image may have with its base's, if fewer than 64")
	a.addPlatformFlag(cmd)
	a.addOutFlag(cmd, "out")
	a.addCompressionFlag(cmd)
	a.addTagFlag(cmd)
	a.addSinceFlag(cmd)

	setWork(a, cmd, func(ctx context.Context, args []string) (*report.Prune, error) {
		opts.Options = a.opts
		return pipeline.Prune(ctx, args[0], opts)
	})
	return cmd
}
