package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) addPlatformFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&a.opts.Platforms, "platform", nil, "the `PLATFORM`, such as linux/arm64; a build takes several")
}

// addOutFlag adds --out. Its default differs between commands, so it cannot be bound to the field that they all share.
func (a *app) addOutFlag(cmd *cobra.Command, defaultDir string) {
	dir := cmd.Flags().StringP("out", "o", defaultDir, "the output `DIR`")
	_ = cmd.MarkFlagDirname("out") // the flag exists

	cmd.PreRun = func(*cobra.Command, []string) { a.opts.Out = *dir }
}

func (a *app) addFileFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.opts.File, "file", "f", "", "the project `FILE`, or its folder (default ./layerproof.yaml, or else ./Dockerfile)")
}

// addReferenceFlags adds the flags that decide what a reference to an image means.
func (a *app) addReferenceFlags(cmd *cobra.Command) {
	a.addFileFlag(cmd)
	a.addPlatformFlag(cmd)

	cmd.Flags().StringArrayVar(&a.opts.Replace, "replace", nil, "stand an image or a folder in for a reference, as `REF=IMAGE`")
	cmd.Flags().StringArrayVar(&a.opts.Vars, "var", nil, "a variable for contracts, as `KEY=VALUE`")
}

// addProjectFlags adds the flags that decide what a project's graph is.
func (a *app) addProjectFlags(cmd *cobra.Command) {
	a.addReferenceFlags(cmd)
	a.addEngineFlags(cmd)

	cmd.Flags().StringArrayVar(&a.opts.BuildArgs, "build-arg", nil, "a build argument for every image or for one, as `[NAME:]KEY=VALUE`")
}

// addBuildFlags adds the flags of every command that builds, or that must plan as a build would.
func (a *app) addBuildFlags(cmd *cobra.Command) {
	a.addProjectFlags(cmd)
	a.addCompressionFlag(cmd)

	flags := cmd.Flags()
	flags.Var(onOff{&a.opts.NoCaches}, "caches", "whether package managers' caches go on mounts")
	flags.BoolVar(&a.opts.Locked, "locked", false, "refuse an outside image that the lock file does not pin")
	flags.StringArrayVar(&a.opts.Labels, "label", nil, "a label for every image or for one, as `[NAME:]KEY=VALUE`")
	flags.StringArrayVar(&a.opts.Secrets, "secret", nil, "a `SECRET`, as id=ID,src=FILE or id=ID,env=VARIABLE")
	flags.StringArrayVar(&a.opts.SSH, "ssh", nil, "an SSH `AGENT` to forward, as default or ID=SOCKET")
	flags.StringSliceVar(&a.opts.Allow, "allow", nil, "an `ENTITLEMENT` for a step or a probe: network.host or security.insecure")
	flags.StringVar(&a.opts.CABundle, "ca-bundle", "", "a `FILE` of certificates for RUN steps to trust, or none (default $SSL_CERT_FILE or $NODE_EXTRA_CA_CERTS)")
}

// addRunFlags adds the flags that run and publish share.
func (a *app) addRunFlags(cmd *cobra.Command) {
	a.addBuildFlags(cmd)
	a.addOutFlag(cmd, "out")
	a.addTagFlag(cmd)
	a.addBaselineFlag(cmd)
	a.addSinceFlag(cmd)
	a.addVerifyFlags(cmd)

	flags := cmd.Flags()
	flags.StringArrayVar(&a.opts.Annotations, "annotation", nil, "an annotation for the manifests and the index of every image or of one, as `[NAME:]KEY=VALUE`")
	flags.BoolVar(&a.opts.SourceAnnotations, "source-annotations", false, "annotate each image with its repository and commit, from git")
	flags.BoolVar(&a.opts.Rebuild, "rebuild", false, "build a base even if its published copy is current, and run each step that mounts a secret again")
	flags.BoolVar(&a.opts.KeepFailed, "keep-failed", false, "write a failed image as it stood before the step that failed")
	flags.StringArrayVar(&a.opts.CacheFrom, "cache-from", nil, "a layer `CACHE` to read, in the syntax of buildx")
	flags.StringArrayVar(&a.opts.CacheTo, "cache-to", nil, "a layer `CACHE` to write, in the syntax of buildx")
}

func (a *app) addBaselineFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.opts.Baseline, "baseline", "", "the `REPORT` of the run to compare with, to say why steps run (default the last run here)")
}

func (a *app) addTagFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&a.opts.Tags, "tag", "t", nil, "a tag for the archive, which publish pushes too, as `[NAME=]REF`")
}

func (a *app) addVerboseFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.output.Verbose, "verbose", false, "unfold cached steps, passing checks and the ends of long lists")
}

func (a *app) addSinceFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.opts.Since, "since", nil, "the release that users already have, to measure the update from, as `[NAME=]IMAGE`")
}

func (a *app) addCompressionFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.opts.Compression, "compression", "gzip", "the `FORMAT` of new layers: gzip or zstd")
}

func (a *app) addEngineFlags(cmd *cobra.Command) {
	a.addEngineChoiceFlags(cmd)
	cmd.Flags().StringVar(&a.opts.BuildKit, "buildkit", "", "a remote daemon's `ADDRESS` (default $BUILDKIT_HOST)")
	cmd.Flags().StringVar(&a.opts.TLSDir, "tlsdir", "", "the `DIR` of the certificates for that daemon, as with buildctl")
}

// onOff is the value of a flag that takes on or off. It sets a variable that is true for off, such as NoCaches.
type onOff struct{ off *bool }

func (onOff) Type() string { return "on|off" }

func (o onOff) String() string {
	if *o.off {
		return "off"
	}
	return "on"
}

func (o onOff) Set(value string) error {
	if value != "on" && value != "off" {
		return errors.New("expected on or off")
	}
	*o.off = value == "off"
	return nil
}
