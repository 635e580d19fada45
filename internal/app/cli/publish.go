package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func (a *app) publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish [NAME...]",
		Short: "Run, and push the checked images if all passed",
		Args:  cobra.ArbitraryArgs,
	}

	flags := cmd.Flags()
	flags.StringArrayVar(&a.publish.Attach, "attach", nil, "a file such as an SBOM to attach to every image or to one, as `[NAME=]FILE`")
	flags.StringArrayVar(&a.publish.From, "from", nil, "join the platforms in the output `DIR`s of earlier runs, and build nothing")
	flags.BoolVar(&a.publish.RequireContract, "require-contract", false, "push nothing if an image that would be pushed has no contract")
	flags.BoolVar(&a.publish.NoTags, "no-tags", false, "push by digest alone, and print it, for promote to tag later")
	flags.BoolVar(&a.publish.NoAttachments, "no-attachments", false, "push no report or provenance, for a registry that takes only images")
	flags.BoolVar(&a.publish.Sign, "sign", false, "sign each digest and its provenance with cosign, keyless unless --sign-key is given")
	flags.StringVar(&a.publish.SignKey, "sign-key", "", "sign with this private `KEY` of cosign's: a file, env://VARIABLE or a KMS address")
	a.addRunFlags(cmd)

	setWork(a, cmd, func(ctx context.Context, args []string) (*report.Run, error) {
		return pipeline.Publish(ctx, a.publishOptions(args))
	})
	return cmd
}

// publishOptions sorts the arguments into images and folders. A shell expands `--from out-*` so that only the first
// folder belongs to the flag, and the others arrive as arguments.
func (a *app) publishOptions(args []string) pipeline.PublishOptions {
	opts := a.publish
	joining := len(opts.From) > 0

	var names []string
	for _, arg := range args {
		if joining && (!project.ValidName(arg) || hasReport(arg)) {
			opts.From = append(opts.From, arg)
		} else {
			names = append(names, arg)
		}
	}

	opts.Options = a.optionsFor(names)
	return opts
}

func hasReport(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "report.json"))
	return err == nil
}
