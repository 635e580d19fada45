package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/output/text"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// setWork makes cmd a command whose result is a document of package report. The command gets --format, prints the
// document in that format, and takes its exit code from it.
func setWork[T any](a *app, cmd *cobra.Command, work func(ctx context.Context, args []string) (*T, error)) {
	formats := output.Formats(new(T))
	cmd.Flags().StringVar(&a.format, "format", "text", "what to print: "+strings.Join(formats, ", "))
	completion := cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("format", completion) // the flag exists
	if output.Folds(new(T)) {
		a.addVerboseFlag(cmd)
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := output.Check(a.format, new(T)); err != nil {
			return err
		}

		document, err := work(cmd.Context(), args)
		if err != nil {
			return err
		}

		a.exitCode = exitcode.Exit(document)
		return a.print(document)
	}
}

func (a *app) print(document any) error {
	// A run that never started has only errors. A person reads them on standard error, and a program that asked for
	// another format gets its document too.
	if run, ok := document.(*report.Run); ok && len(run.Images) == 0 {
		if err := text.Write(a.stderr, problem.List(run.Errors)); err != nil {
			return err
		}
		if a.format == "text" {
			return nil
		}
	}
	return a.output.Write(a.stdout, a.format, document)
}

// argCount checks the number of arguments, and shows the usage if it is wrong.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; write it as `%s`", cmd.UseLine())
		}
		return nil
	}
}
