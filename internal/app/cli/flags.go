package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

// onOff is a flag that takes on or off, and sets a variable that means off.
type onOff struct{ off *bool }

func (onOff) Type() string     { return "on|off" }
func (o onOff) String() string { return map[bool]string{true: "off", false: "on"}[*o.off] }

func (o onOff) Set(text string) error {
	if *o.off = text == "off"; text != "on" && text != "off" {
		return errors.New("expected on or off")
	}
	return nil
}

type flagGroup func(a *app, cmd *cobra.Command)

func (a *app) with(cmd *cobra.Command, groups ...flagGroup) *cobra.Command {
	for _, group := range groups {
		group(a, cmd)
	}
	return cmd
}

func platformFlag(a *app, cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&a.opts.Platforms, "platform", nil, "the `PLATFORM`, such as linux/arm64; a build takes several")
}

func outFlag(fallback string) flagGroup {
	return func(_ *app, cmd *cobra.Command) {
		cmd.Flags().StringP("out", "o", fallback, "the output `DIR`")
		_ = cmd.MarkFlagDirname("out") // the flag exists
	}
}

func fileFlag(a *app, cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.opts.File, "file", "f", "", "the project `FILE`, or its folder (default ./layerproof.yaml, or else ./Dockerfile)")
}

// referenceFlags decide what a reference means.
func referenceFlags(a *app, cmd *cobra.Command) {
	a.with(cmd, fileFlag, platformFlag)
	cmd.Flags().StringArrayVar(&a.opts.Replace, "replace", nil, "stand an image or a folder in for a reference, as `REF=IMAGE`")
	cmd.Flags().StringArrayVar(&a.opts.Vars, "var", nil, "a variable for contracts, as `KEY=VALUE`")
}

// projectFlags decide what a project's graph is.
func projectFlags(a *app, cmd *cobra.Command) {
	a.with(cmd, referenceFlags, engineFlags)
	cmd.Flags().StringArrayVar(&a.opts.BuildArgs, "build-arg", nil, "a build argument for every image or for one, as `[NAME:]KEY=VALUE`")
}

func buildFlags(a *app, cmd *cobra.Command) {
	a.with(cmd, projectFlags, compressionFlag)
	f := cmd.Flags()
	f.Var(onOff{&a.opts.NoCaches}, "caches", "whether package managers' caches go on mounts")
	f.BoolVar(&a.opts.Locked, "locked", false, "refuse an outside image that the lock file does not pin")
	f.StringArrayVar(&a.opts.Labels, "label", nil, "a label for every image or for one, as `[NAME:]KEY=VALUE`")
	f.StringArrayVar(&a.opts.Secrets, "secret", nil, "a `SECRET`, as id=ID,src=FILE or id=ID,env=VARIABLE")
	f.StringArrayVar(&a.opts.SSH, "ssh", nil, "an SSH `AGENT` to forward, as default or ID=SOCKET")
	f.StringSliceVar(&a.opts.Allow, "allow", nil, "an `ENTITLEMENT` for a step or a probe: network.host or security.insecure")
	f.StringVar(&a.opts.CABundle, "ca-bundle", "", "a `FILE` of certificates for RUN steps to trust, or none (default $SSL_CERT_FILE or $NODE_EXTRA_CA_CERTS)")
}

func runFlags(a *app, cmd *cobra.Command) {
	a.with(cmd, buildFlags, outFlag("out"), tagFlag)
	f := cmd.Flags()
	f.BoolVar(&a.opts.Rebuild, "rebuild", false, "build a base even if its published copy is current, and run each step that mounts a secret again")
	f.BoolVar(&a.opts.KeepFailed, "keep-failed", false, "write a failed image as it stood before the step that failed")
	f.StringArrayVar(&a.opts.CacheFrom, "cache-from", nil, "a layer `CACHE` to read, in the syntax of buildx")
	f.StringArrayVar(&a.opts.CacheTo, "cache-to", nil, "a layer `CACHE` to write, in the syntax of buildx")
}

func tagFlag(a *app, cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&a.opts.Tags, "tag", "t", nil, "a tag for the archive, which publish pushes too, as `[NAME=]REF`")
}

func compressionFlag(a *app, cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.opts.Compression, "compression", "gzip", "the `FORMAT` of new layers: gzip or zstd")
}

func engineFlags(a *app, cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.opts.BuildKit, "buildkit", "", "the daemon's `ADDRESS` (default $BUILDKIT_HOST, or else a private daemon)")
	cmd.Flags().StringVar(&a.opts.TLSDir, "tlsdir", "", "the `DIR` of the certificates for that daemon, as with buildctl")
}
