package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/compare/stats"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func (a *app) compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare A [B]",
		Short: "Build two sides repeatedly, and compare their sizes and times",
		Args:  argCount(1, 2),
	}
	cmd.Long = cmd.Short + ".\n\nA side is a git revision, a folder or a project file. Without B, it is the working tree."

	opts := &a.compare
	flags := cmd.Flags()
	flags.StringSliceVar(&a.opts.Images, "image", nil, "compare only this `NAME` and its bases")
	flags.StringVar(&opts.Mode, "mode", "", "the `MODE`: cold (no layers, empty mounts; the default), warm (no layers, filled mounts) or edit")
	flags.StringVar(&opts.Edit, "edit", "", "the `FILE` that changes in edit mode, relative to the project file")
	flags.IntVar(&opts.Runs, "runs", stats.DefaultRuns, "the timed builds of each side")
	flags.StringVar(&opts.MaxSizeIncrease, "max-size-increase", "", "exit 1 if the download grows by more than this `LIMIT`, such as 5% or 10MB")
	flags.StringVar(&opts.MaxTimeIncrease, "max-time-increase", "", "exit 1 if the time grows significantly, and by more than this `LIMIT`, such as 10% or 30s")
	addSideFlags(cmd, "a", &opts.A)
	addSideFlags(cmd, "b", &opts.B)
	a.addBuildFlags(cmd)
	a.addOutFlag(cmd, "out")

	setWork(a, cmd, func(ctx context.Context, sides []string) (*report.Comparison, error) {
		return pipeline.Compare(ctx, a.compareOptions(sides))
	})
	return cmd
}

func addSideFlags(cmd *cobra.Command, letter string, side *pipeline.Side) {
	flags := cmd.Flags()
	flags.StringArrayVar(&side.BuildArgs, letter+"-build-arg", nil, "a build argument for that side alone, as `[NAME:]KEY=VALUE`")
	flags.Var(onOff{&side.NoCaches}, letter+"-caches", "off turns the cache mounts off for that side alone")
}

func (a *app) compareOptions(sides []string) pipeline.CompareOptions {
	opts := a.compare
	opts.Options = a.opts

	opts.A.Source = sides[0]
	if len(sides) == 2 {
		opts.B.Source = sides[1]
	}

	// To the pipeline, zero runs means the default. `--runs 0` is a mistake, so it gets a number that is refused.
	if opts.Runs < 1 {
		opts.Runs = math.MinInt
	}
	return opts
}
