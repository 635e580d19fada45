// Package cli is the command line. It turns flags into the options of package pipeline, prints the result, and gives
// the exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/app/docker"
	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/internal/app/sudo"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/output/text"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/pipeline"
)

// version is set by the linker in a release.
var version string

// app is one invocation of the program.
type app struct {
	stdout, stderr io.Writer

	// The flags are parsed into these. Those in opts are shared by several commands.
	opts    pipeline.Options
	publish pipeline.PublishOptions
	compare pipeline.CompareOptions
	docker  docker.Options
	format  string
	output  output.Options

	// caller is the user who ran sudo, or nil.
	caller *sudo.Caller

	// exitCode is the verdict of a command that did its job.
	exitCode int
}

// Main runs a command, and gives its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	cancelOnSignal(cancel, stderr)

	logrus.SetOutput(io.Discard) // BuildKit's client logs there the errors that it also returns

	a := newApp(stdout, stderr)
	root := a.rootCommand()
	root.SetArgs(args)
	root.PersistentPreRunE = a.enter

	err := root.ExecuteContext(ctx)
	if err := errors.Join(err, a.leave()); err != nil {
		_ = text.Write(stderr, problem.Of(err)) // there is nowhere else to say it
		return exitcode.Unable
	}
	return a.exitCode
}

// Root gives the tree of commands, for the reference that is generated from it.
func Root() *cobra.Command {
	return newApp(nil, nil).rootCommand()
}

func newApp(stdout, stderr io.Writer) *app {
	return &app{stdout: stdout, stderr: stderr, opts: pipeline.Options{Progress: stderr}}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "layerproof",
		Short: "Build Dockerfiles with caches on mounts, prove contracts on the images, and report time and bytes for each line",
		Long: `Layerproof builds Dockerfiles with their caches on mounts, proves contracts on
the images, and reports time and bytes for each line.

An IMAGE is a registry reference, an OCI folder or archive, a "docker save"
archive, - for an archive on standard input, or docker-daemon:NAME[:TAG] for
an image in Docker.

Exit codes: 0 everything holds; 1 a contract or gate failed, or the images
differ; 2 the job could not be done.`,
		Version: currentVersion(),

		// Main prints the error, and the usage would bury it.
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})

	root.PersistentFlags().StringVar(&a.opts.BuildKitConfig, "buildkitd-config", "", "a buildkitd.toml `FILE`, with mirrors and settings for registries")

	root.AddCommand(
		a.runCommand(),
		a.planCommand(),
		a.publishCommand(),
		a.promoteCommand(),
		a.pinCommand(),
		a.compareCommand(),
		a.reproCommand(),
		a.checkCommand(),
		a.sizeCommand(),
		a.diffCommand(),
		a.pruneCommand(),
		a.initCommand(),
		a.cacheCommand(),
		a.doctorCommand(),
		a.schemaCommand(),
		a.renderCommand(),
	)
	return root
}

// currentVersion falls back on the module's version, which `go install` records.
func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}
