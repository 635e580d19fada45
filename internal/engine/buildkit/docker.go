package buildkit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/util/apicaps"
	"github.com/moby/buildkit/util/entitlements"

	"github.com/layerproof/layerproof/internal/engine"
)

// Docker is what the engine needs of a Docker daemon. It is an interface so that only the command line links Docker's
// client library.
type Docker interface {
	// Info fails, with the way out, if Docker cannot be used.
	Info(ctx context.Context) (DockerInfo, error)
	// Builtin gives the way to the BuildKit that is part of the Docker daemon.
	Builtin() ([]client.ClientOpt, error)
	// StartContainer makes sure that the container runs, and gives its name and the way to its daemon.
	StartContainer(ctx context.Context, c Container) (string, []client.ClientOpt, error)
	// RemoveContainers removes every container that StartContainer made, with its cache.
	RemoveContainers(ctx context.Context) error
}

// DockerInfo describes a Docker daemon.
type DockerInfo struct {
	Host, Version, Architecture string
	// ContainerdStore is set if it keeps its images in containerd, and not in the classic store.
	ContainerdStore bool
	// DataDir is where it keeps images and volumes, if that is on this machine.
	DataDir string
}

func (i DockerInfo) String() string { return "Docker " + i.Version + " at " + i.Host }

// Container is what a BuildKit container is started with.
type Container struct {
	Args, Env []string
	// ConfigFile is a buildkitd.toml on this machine, or "".
	ConfigFile string
	// Notify tells the user of a wait, such as for the image.
	Notify func(message string)
}

// grants are the flags of every daemon that we start. A step still needs --allow, which the client sends.
var grants = []string{"--allow-insecure-entitlement=network.host", "--allow-insecure-entitlement=security.insecure"}

// wholeLogs is the environment of every daemon that we start. Without it, a step's output is cut off when it is long or fast.
var wholeLogs = []string{"BUILDKIT_STEP_LOG_MAX_SIZE=-1", "BUILDKIT_STEP_LOG_MAX_SPEED=-1"}

// connectDocker gives the words for the daemon that it connected to.
func (e *Engine) connectDocker(ctx context.Context, choice Choice) (string, error) {
	info, err := e.opts.Docker.Info(ctx)
	if err != nil {
		return "", err
	}
	if choice == DockerContainer {
		return e.connectContainer(ctx, info)
	}

	builtin := "the built-in builder of " + info.String()
	lack, err := e.connectBuiltin(ctx, info)

	switch {
	case err == nil && lack == "":
		return builtin, nil
	case choice == DockerBuiltin && err != nil:
		return "", fmt.Errorf("%s %w; use --engine docker", builtin, err)
	case choice == DockerBuiltin:
		e.opts.Notify("warning: Docker's built-in builder " + lack)
		return builtin, nil
	case err != nil:
		lack = err.Error()
	}

	container, err := e.connectContainer(ctx, info)
	return container + ", whose built-in builder " + lack, err
}

func (e *Engine) connectContainer(ctx context.Context, info DockerInfo) (string, error) {
	name, options, err := e.opts.Docker.StartContainer(ctx, Container{Args: grants, Env: wholeLogs, ConfigFile: e.opts.ConfigFile, Notify: e.opts.Notify})
	if err != nil {
		return "", err
	}

	if err := e.dial(ctx, "", options...); err != nil {
		return "", fmt.Errorf("connect to BuildKit in the container %s: %w; see `docker logs %[1]s`", name, err)
	}
	return "BuildKit in the container " + name + " on " + info.String(), nil
}

// connectBuiltin fails if the built-in builder cannot serve this command at all. If it can, but less well than the
// container, lack says how. Both go on from the words "the built-in builder".
func (e *Engine) connectBuiltin(ctx context.Context, info DockerInfo) (lack string, err error) {
	switch {
	case !info.ContainerdStore:
		return "", errors.New("cannot export layers from the classic image store")
	case e.opts.ConfigFile != "":
		return "", errors.New("takes no --buildkitd-config")
	}

	for _, cache := range slices.Concat(e.layerFrom, e.layerTo) {
		if !slices.Contains([]string{"local", "registry", "gha"}, cache.Type) {
			return "", fmt.Errorf("has no layer cache of the type %s", cache.Type)
		}
	}

	options, err := e.opts.Docker.Builtin()
	if err == nil {
		err = e.dial(ctx, "", options...)
	}
	if err == nil {
		lack, err = Lack(ctx, e.client)
	}
	if err != nil {
		return "", fmt.Errorf("does not answer: %w", err)
	}
	return lack, nil
}

// Lack says what a daemon lacks that those which we start have. It is "" if there is nothing.
func Lack(ctx context.Context, daemon *client.Client) (string, error) {
	var features apicaps.CapSet
	ask := func(_ context.Context, c gateway.Client) (*gateway.Result, error) {
		features = c.BuildOpts().LLBCaps
		return gateway.NewResult(), nil
	}

	if _, err := daemon.Build(ctx, client.SolveOpt{Internal: true}, product, ask, nil); err != nil {
		return "", err
	}

	// The converter may use any feature of its own version, and an older daemon ignores the fields that it does not know.
	for _, feature := range pb.Caps.All() {
		supported := features.Supports(apicaps.CapID(feature.ID)) == nil
		if feature.Enabled && !supported {
			return "is older than the Dockerfile converter, and may ignore newer flags", nil
		}
	}

	privileged := client.SolveOpt{Internal: true, AllowedEntitlements: []string{entitlements.EntitlementSecurityInsecure.String()}}
	_, err := daemon.Build(ctx, privileged, product, ask, nil)
	if engine.NestingRefused(err) {
		return "does not grant security.insecure, with which probes run an entrypoint as process 1", nil
	}
	return "", err
}
