package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/pipeline"
)

func (a *app) initialise() *cobra.Command {
	var from, contract string
	cmd := &cobra.Command{Use: "init", Short: "Write a project file for the Dockerfiles found, or draft a contract from an image", Args: takes(0, 0)}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		file, next := contract, "name it under `contract` in the project file"
		if a.opts.Progress = a.stderr; from != "" {
			err = pipeline.DraftContract(cmd.Context(), from, contract, a.opts)
		} else {
			file, err = pipeline.Init(cmd.Context(), a.opts)
			next = "build with `layerproof run`, then draft a contract with `layerproof init --from out/images/NAME.tar`"
		}
		if err == nil {
			_, err = fmt.Fprintf(a.stdout, "wrote %s; %s\n", file, next)
		}
		return err
	}
	cmd.Flags().StringVar(&from, "from", "", "draft a contract that this `IMAGE` meets today")
	cmd.Flags().StringVarP(&contract, "contract", "c", "contract.yaml", "the `FILE` for that draft")
	return a.with(cmd, fileFlag, platformFlag)
}

func (a *app) schema() *cobra.Command {
	schemas := map[string]func() ([]byte, error){"project": project.Schema, "contract": contract.Schema}
	return &cobra.Command{
		Use: "schema project|contract", Short: "Print a JSON Schema, for an editor to complete the file with",
		ValidArgs: []string{"project", "contract"}, Args: cobra.MatchAll(takes(1, 1), cobra.OnlyValidArgs),
		RunE: func(_ *cobra.Command, args []string) error {
			schema, err := schemas[args[0]]()
			if err == nil {
				_, err = a.stdout.Write(schema)
			}
			return err
		},
	}
}

func (a *app) render() *cobra.Command {
	var format, prefix string
	cmd := &cobra.Command{Use: "render REPORT", Short: "Print a report.json or a compare.json in another format", Args: takes(1, 1)}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		data, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		return output.Stored(a.stdout, args[0], data, format, prefix)
	}
	cmd.Flags().StringVar(&format, "format", "text", "what to print: text, markdown, summary (for a job summary), html or github (annotations)")
	cmd.Flags().StringVar(&prefix, "prefix", "", "the project's `DIR` within the repository, for annotations")
	return cmd
}
