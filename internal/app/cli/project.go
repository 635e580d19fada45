package cli

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/compare/stats"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func (a *app) of(images []string) pipeline.Options {
	a.opts.Images = images
	return a.opts
}

func (a *app) run() *cobra.Command {
	return a.with(command(a, "run [NAME...]", "Build the project's images, check their contracts and report", cobra.ArbitraryArgs,
		func(ctx context.Context, names []string) (*report.Run, error) { return pipeline.Run(ctx, a.of(names)) }), runFlags)
}

func (a *app) plan() *cobra.Command {
	return a.with(command(a, "plan [NAME...]", "Show each image's bases, steps and cache mounts, and build nothing", cobra.ArbitraryArgs,
		func(ctx context.Context, names []string) (*report.Plan, error) {
			return pipeline.Plan(ctx, a.of(names))
		}), buildFlags)
}

func (a *app) repro() *cobra.Command {
	return a.with(command(a, "repro [NAME...]", "Build twice from cold, and say whether the digests agree and, if not, why", cobra.ArbitraryArgs,
		func(ctx context.Context, names []string) (*report.Repro, error) {
			return pipeline.Repro(ctx, a.of(names))
		}), buildFlags, outFlag("out"))
}

func (a *app) publish() *cobra.Command {
	var opts pipeline.PublishOptions
	cmd := command(a, "publish [NAME...]", "Run, and push the checked images if all passed", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) (*report.Run, error) {
			// `--from out-*` puts the other folders among the arguments. No image's name is that of an output folder.
			var names []string
			for _, arg := range args {
				if len(opts.From) > 0 && (!project.ValidName(arg) || isOutput(arg)) {
					opts.From = append(opts.From, arg)
				} else {
					names = append(names, arg)
				}
			}
			opts.Options = a.of(names)
			return pipeline.Publish(ctx, opts)
		})
	cmd.Flags().StringArrayVar(&opts.Attach, "attach", nil, "a file such as an SBOM to attach to every image or to one, as `[NAME=]FILE`")
	cmd.Flags().StringArrayVar(&opts.From, "from", nil, "join the platforms in the output `DIR`s of earlier runs, and build nothing")
	cmd.Flags().BoolVar(&opts.RequireContract, "require-contract", false, "push nothing if an image that would be pushed has no contract")
	return a.with(cmd, runFlags)
}

func isOutput(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "report.json"))
	return err == nil
}

func (a *app) pin() *cobra.Command {
	var opts pipeline.PinOptions
	cmd := command(a, "pin [--update [REF...]]", "Write layerproof.lock, which ties each outside image to its digests", cobra.ArbitraryArgs,
		func(ctx context.Context, refs []string) (*report.Pins, error) {
			opts.Options, opts.Refs = a.opts, refs
			return pipeline.Pin(ctx, opts)
		})
	cmd.Flags().BoolVar(&opts.Update, "update", false, "move the named pins, or all, to what their tags mean today")
	cmd.Flags().BoolVar(&opts.Check, "check", false, "write nothing, and exit 1 if the lock file does not match the Dockerfiles")
	return a.with(cmd, projectFlags)
}

func (a *app) compare() *cobra.Command {
	var opts pipeline.CompareOptions
	cmd := command(a, "compare A [B]", "Build two sides repeatedly, and compare their sizes and times", takes(1, 2),
		func(ctx context.Context, sides []string) (*report.Comparison, error) {
			if opts.Options, opts.A.Source = a.opts, sides[0]; len(sides) == 2 {
				opts.B.Source = sides[1]
			}
			if opts.Runs < 1 {
				opts.Runs = math.MinInt // zero would mean the default
			}
			return pipeline.Compare(ctx, opts)
		})
	cmd.Long = cmd.Short + ".\n\nA side is a git revision, a folder or a project file. Without B, it is the working tree."
	f := cmd.Flags()
	f.StringSliceVar(&a.opts.Images, "image", nil, "compare only this `NAME` and its bases")
	f.StringVar(&opts.Mode, "mode", "", "the `MODE`: cold (no layers, empty mounts; the default), warm (no layers, filled mounts) or edit")
	f.StringVar(&opts.Edit, "edit", "", "the `FILE` that changes in edit mode, relative to the project file")
	f.IntVar(&opts.Runs, "runs", stats.DefaultRuns, "the timed builds of each side")
	f.StringVar(&opts.MaxSizeIncrease, "max-size-increase", "", "exit 1 if the download grows by more than this `LIMIT`, such as 5% or 10MB")
	f.StringVar(&opts.MaxTimeIncrease, "max-time-increase", "", "exit 1 if the time grows significantly, and by more than this `LIMIT`, such as 10% or 30s")
	for letter, side := range map[string]*pipeline.Side{"a": &opts.A, "b": &opts.B} {
		f.StringArrayVar(&side.BuildArgs, letter+"-build-arg", nil, "a build argument for that side alone, as `[NAME:]KEY=VALUE`")
		f.Var(onOff{&side.NoCaches}, letter+"-caches", "off turns the cache mounts off for that side alone")
	}
	return a.with(cmd, buildFlags, outFlag("out"))
}

func (a *app) cache() *cobra.Command {
	sub := func(use, short, done string, count int, work func(ctx context.Context, args []string) (int64, error)) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: takes(count, count), RunE: func(cmd *cobra.Command, args []string) error {
			a.opts.Progress = a.stderr
			n, err := work(cmd.Context(), args)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, done, units.Bytes(n))
			}
			return err
		}}
	}
	cmd := &cobra.Command{Use: "cache", Short: "Save, restore or empty the cache mounts, or clear Layerproof's own cache", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(
		a.with(sub("save DIR", "Write what the project's cache mounts hold into a folder", "saved", 1,
			func(ctx context.Context, args []string) (int64, error) {
				return pipeline.SaveMounts(ctx, args[0], a.opts)
			}), buildFlags),
		a.with(sub("restore DIR", "Fill the project's cache mounts from such a folder", "restored", 1,
			func(ctx context.Context, args []string) (int64, error) {
				return pipeline.RestoreMounts(ctx, args[0], a.opts)
			}), buildFlags),
		a.with(sub("discard", "Empty the project's cache mounts", "discarded", 0,
			func(ctx context.Context, _ []string) (int64, error) { return pipeline.DiscardMounts(ctx, a.opts) }), buildFlags),
		sub("clear", "Empty Layerproof's own cache, and that of its private daemon", "cleared the private daemon's cache, and sealed layers of", 0,
			func(ctx context.Context, _ []string) (int64, error) { return pipeline.ClearCache(ctx, a.opts) }),
	)
	return cmd
}
