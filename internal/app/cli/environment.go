package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/app/docker"
	"github.com/layerproof/layerproof/internal/app/sudo"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/engine/buildkit"
)

// addEngineChoiceFlags adds the flags that choose the kind of daemon, and describe the one that runs in Docker.
func (a *app) addEngineChoiceFlags(cmd *cobra.Command) {
	flags := cmd.Flags()

	flags.StringVar(&a.opts.Engine, "engine", "", "the `KIND` of daemon: "+strings.Join(buildkit.Choices(), ", ")+" (default auto, the first that there is)")
	completion := cobra.FixedCompletions(buildkit.Choices(), cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("engine", completion) // the flag exists

	flags.StringVar(&a.docker.Image, "buildkit-image", "", "the `REF` of the image in which Docker runs BuildKit (default $LAYERPROOF_BUILDKIT_IMAGE, or else "+docker.DefaultImage+")")
	flags.StringVar(&a.docker.Network, "buildkit-network", "", "Docker's `NETWORK` for that container, such as host (default $LAYERPROOF_BUILDKIT_NETWORK)")
}

// enter gives a command its environment, once the flags are parsed.
func (a *app) enter(cmd *cobra.Command, args []string) error {
	env := workspace.ProcessEnvironment()
	env.Docker = a.dockerClient(env)
	a.opts.Environment = env

	a.caller = sudo.FindCaller(os.Getenv)
	if a.caller == nil {
		return nil
	}
	return a.enterUnderSudo(cmd, args)
}

func (a *app) dockerClient(env *workspace.Environment) *docker.Client {
	opts := docker.Options{
		Image:   cmp.Or(a.docker.Image, env.Getenv("LAYERPROOF_BUILDKIT_IMAGE")),
		Network: cmp.Or(a.docker.Network, env.Getenv("LAYERPROOF_BUILDKIT_NETWORK")),
		Proxy:   env.Proxy,
	}

	// Not --ca-bundle, which is for RUN steps alone, and which not every command has.
	if env.Exists(env.CABundle) {
		opts.CABundle = env.CABundle
	}
	return docker.New(opts)
}
