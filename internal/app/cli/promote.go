package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func (a *app) promoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote REF@DIGEST --tag REF...",
		Short: "Tag or copy a published image that passed, with its attachments, and build nothing",
		Args:  cobra.MinimumNArgs(1),
	}

	var opts pipeline.PromoteOptions
	flags := cmd.Flags()
	flags.StringArrayVarP(&a.opts.Tags, "tag", "t", nil, "a whole `REF` to point at the image, in any repository or registry")
	flags.StringVarP(&opts.Contract, "contract", "c", "", "a contract `FILE` to hold every platform to once more")
	flags.BoolVar(&opts.NoAttachments, "no-attachments", false, "copy the image alone, for a registry that takes only images")
	flags.StringArrayVar(&a.opts.Vars, "var", nil, "a variable for the contract, as `KEY=VALUE`")
	a.addFileFlag(cmd)
	a.addVerifyFlags(cmd)
	a.addEngineFlags(cmd)
	a.addOutFlag(cmd, "")

	setWork(a, cmd, func(ctx context.Context, args []string) (*report.Run, error) {
		opts.Options = a.opts

		// In `--tag A B`, only the first belongs to the flag, and the others arrive as arguments.
		if len(opts.Tags) > 0 {
			opts.Tags = append(opts.Tags, args[1:]...)
		}
		return pipeline.Promote(ctx, args[0], opts)
	})
	return cmd
}

// addVerifyFlags adds the flags that say whose signature a published image must have.
func (a *app) addVerifyFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&a.opts.VerifyKey, "verify-key", "", "take a published image only if it was signed for this public `KEY` of cosign's")
	flags.StringVar(&a.opts.VerifyIdentity, "verify-identity", "", "take a published image only if it was signed keyless by this `IDENTITY`, such as a workflow's address")
	flags.StringVar(&a.opts.VerifyIssuer, "verify-issuer", "", "the `URL` of the OIDC issuer that vouches for that identity")
	flags.BoolVar(&a.opts.NoTransparencyLog, "no-transparency-log", false, "sign and verify with a key alone, without Sigstore's public log")
}
