// Package cli is the command line: flags in, exit code out.
package cli

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/output/text"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// version is set by the linker in a release.
var version string

// app is one invocation.
type app struct {
	opts           pipeline.Options
	format         string
	stdout, stderr io.Writer
	exit           int
}

// Main runs a command, and gives its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	cancelOnSignal(cancel, stderr)
	logrus.SetOutput(io.Discard) // BuildKit's client logs there the errors that it also returns

	a := &app{stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		_ = text.Write(stderr, problem.Of(err)) // there is nowhere else to say it
		return exitcode.Unable
	}
	return a.exit
}

// Root gives the tree of commands, for the reference that is generated from it.
func Root() *cobra.Command { return (&app{}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "layerproof",
		Short: "Build Dockerfiles with caches on mounts, prove contracts on the images, and report time and bytes for each line",
		Long: `Layerproof builds Dockerfiles with their caches on mounts, proves contracts on
the images, and reports time and bytes for each line.

An IMAGE is a registry reference, an OCI folder or archive, a "docker save"
archive, or - for an archive on standard input.

Exit codes: 0 everything holds; 1 a contract or gate failed, or the images
differ; 2 the job could not be done.`,
		Version: currentVersion(), SilenceUsage: true, SilenceErrors: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(a.run(), a.plan(), a.publish(), a.pin(), a.compare(), a.repro(), a.check(), a.size(), a.diff(), a.prune(), a.initialise(), a.cache(), a.schema(), a.render())
	return root
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

// command makes a command whose result is a document, in one of the formats.
func command[T any](a *app, use, short string, args cobra.PositionalArgs, work func(ctx context.Context, args []string) (*T, error)) *cobra.Command {
	formats := output.Formats(new(T))
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := output.Check(a.format, new(T)); err != nil {
			return err
		}
		if out := cmd.Flag("out"); out != nil {
			a.opts.Out = out.Value.String()
		}
		a.opts.Progress = a.stderr
		document, err := work(cmd.Context(), args)
		if err != nil {
			return err
		}
		a.exit = exitcode.Exit(document)
		return a.print(document)
	}
	cmd.Flags().StringVar(&a.format, "format", "text", "what to print: "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func (a *app) print(document any) error {
	// A run that never started has no result, only mistakes.
	if run, ok := document.(*report.Run); ok && len(run.Images) == 0 {
		if err := text.Write(a.stderr, problem.List(run.Errors)); err != nil || a.format == "text" {
			return err
		}
	}
	return output.Write(a.stdout, a.format, document)
}

// takes checks the number of arguments, and names the usage if it is wrong.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; write it as `%s`", cmd.UseLine())
		}
		return nil
	}
}
