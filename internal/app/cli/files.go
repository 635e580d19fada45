package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/pipeline"
)

// The commands here write or print one of Layerproof's own files, and build nothing.

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a project file and a first contract for the builds found, or draft a contract from an image",
		Args:  argCount(0, 0),
	}

	var image, contractFile string
	flags := cmd.Flags()
	flags.StringVar(&image, "from", "", "draft a contract that this `IMAGE` meets today")
	flags.StringVarP(&contractFile, "contract", "c", "contract.yaml", "the `FILE` for that draft")
	a.addFileFlag(cmd)
	a.addPlatformFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if image != "" {
			return a.draftContract(cmd.Context(), image, contractFile)
		}
		return a.initProject(cmd.Context())
	}
	return cmd
}

func (a *app) initProject(ctx context.Context) error {
	drafted, err := pipeline.InitProject(ctx, a.opts)
	if err != nil {
		return err
	}

	lines := []string{"wrote " + drafted.File}
	if drafted.Contract != "" {
		lines = append(lines, "wrote "+drafted.Contract+", a first contract: no caches, no secrets, few hidden bytes")
	}
	for _, decision := range drafted.Decisions {
		lines = append(lines, problem.Place(drafted.File, decision.Line)+": decide: "+decision.Message)
	}
	lines = append(lines, "next, build and check with `layerproof run`")

	_, err = fmt.Fprintln(a.stdout, strings.Join(lines, "\n"))
	return err
}

func (a *app) draftContract(ctx context.Context, image, file string) error {
	if err := pipeline.DraftContract(ctx, image, file, a.opts); err != nil {
		return err
	}

	_, err := fmt.Fprintf(a.stdout, "wrote %s; name it under `contract` in the project file\n", file)
	return err
}

func (a *app) schemaCommand() *cobra.Command {
	schemas := map[string]func() ([]byte, error){
		"project":  project.Schema,
		"contract": contract.Schema,
	}

	return &cobra.Command{
		Use:       "schema project|contract",
		Short:     "Print a JSON Schema, for an editor to complete the file with",
		ValidArgs: []string{"project", "contract"},
		Args:      cobra.MatchAll(argCount(1, 1), cobra.OnlyValidArgs),
		RunE: func(_ *cobra.Command, args []string) error {
			schema, err := schemas[args[0]]()
			if err != nil {
				return err
			}

			_, err = a.stdout.Write(schema)
			return err
		},
	}
}

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render REPORT",
		Short: "Print a report.json or a compare.json in another format",
		Args:  argCount(1, 1),
	}

	var format, prefix string
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "text", "what to print: text, markdown, summary (for a job summary), html or github (annotations)")
	flags.StringVar(&prefix, "prefix", "", "the project's `DIR` within the repository, for annotations")
	a.addVerboseFlag(cmd)

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file := args[0]
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		return a.output.Stored(a.stdout, file, data, format, prefix)
	}
	return cmd
}
