package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// The commands here work on the images of a project.

// optionsFor gives the shared options, for the named images. No name stands for all of them.
func (a *app) optionsFor(names []string) pipeline.Options {
	opts := a.opts
	opts.Images = names
	return opts
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [NAME...]",
		Short: "Build the project's images, check their contracts and report",
		Args:  cobra.ArbitraryArgs,
	}
	a.addRunFlags(cmd)
	cmd.Flags().BoolVar(&a.opts.Load, "load", false, "put the images that passed into Docker, under their tags")

	setWork(a, cmd, func(ctx context.Context, names []string) (*report.Run, error) {
		return pipeline.Run(ctx, a.optionsFor(names))
	})
	return cmd
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [NAME...]",
		Short: "Show each image's bases, cache mounts and steps, and which would run; build nothing",
		Args:  cobra.ArbitraryArgs,
	}
	a.addBuildFlags(cmd)
	a.addBaselineFlag(cmd)

	setWork(a, cmd, func(ctx context.Context, names []string) (*report.Plan, error) {
		return pipeline.Plan(ctx, a.optionsFor(names))
	})
	return cmd
}

func (a *app) reproCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repro [NAME...]",
		Short: "Build twice from cold, and say whether the digests agree and, if not, why",
		Args:  cobra.ArbitraryArgs,
	}
	a.addBuildFlags(cmd)
	a.addOutFlag(cmd, "out")

	setWork(a, cmd, func(ctx context.Context, names []string) (*report.Repro, error) {
		return pipeline.Repro(ctx, a.optionsFor(names))
	})
	return cmd
}

func (a *app) pinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin [--update [REF...]]",
		Short: "Write layerproof.lock, which ties each outside image to its digests",
		Args:  cobra.ArbitraryArgs,
	}

	var opts pipeline.PinOptions
	flags := cmd.Flags()
	flags.BoolVar(&opts.Update, "update", false, "move the named pins, or all, to what their tags mean today")
	flags.BoolVar(&opts.Check, "check", false, "write nothing, and exit 1 if the lock file does not match the Dockerfiles")
	a.addProjectFlags(cmd)

	setWork(a, cmd, func(ctx context.Context, refs []string) (*report.Pins, error) {
		opts.Options = a.opts
		opts.Refs = refs
		return pipeline.Pin(ctx, opts)
	})
	return cmd
}
