// Package docker is the command line's client for the user's Docker daemon. It finds the daemon as `docker` does, runs
// BuildKit there, and moves images in and out.
//
// No other package imports Docker's client library, which would slow every load of the Dagger module.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/flags"
	"github.com/moby/moby/client"
	"github.com/spf13/pflag"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
)

// DefaultImage has the BuildKit that tools/go.mod names.
const DefaultImage = "moby/buildkit:v0.35.1"

// Options describe the BuildKit container.
type Options struct {
	// Image is DefaultImage if it is empty.
	Image string
	// Network is Docker's default network if it is empty.
	Network string

	// Proxy gives a proxy variable by its upper-case name, and CABundle is a file of certificates or "". Both are for
	// what the daemon fetches itself, as in ADD.
	Proxy    func(name string) string
	CABundle string
}

// Client implements workspace.Docker. It does not look for Docker until it is first needed.
type Client struct {
	opts   Options
	config func() *configfile.ConfigFile
	api    func() (client.APIClient, error)

	asking  sync.Once
	info    buildkit.DockerInfo
	failure error
}

// New gives a client for the daemon that DOCKER_HOST or the current context names.
func New(opts Options) *Client {
	opts.Image = cmp.Or(opts.Image, DefaultImage)

	c := &Client{opts: opts}
	c.config = sync.OnceValue(func() *configfile.ConfigFile { return config.LoadDefaultConfigFile(io.Discard) })
	c.api = sync.OnceValues(func() (client.APIClient, error) {
		// These are the options of a `docker` without flags, which take the settings for TLS from the environment.
		options := flags.NewClientOptions()
		none := pflag.NewFlagSet("docker", pflag.ContinueOnError)
		options.InstallFlags(none)
		options.SetDefaultOptions(none)

		return command.NewAPIClientFromFlags(options, c.config())
	})
	return c
}

// Info implements buildkit.Docker. It asks once, and later calls give the same result.
func (c *Client) Info(ctx context.Context) (buildkit.DockerInfo, error) {
	c.asking.Do(func() { c.info, c.failure = c.ask(ctx) })
	return c.info, c.failure
}

// Unusable is the error for a Docker that cannot be used.
type Unusable struct {
	Cause  error
	Advice string
}

func (u *Unusable) Error() string { return u.Found() + "; " + u.Advice }
func (u *Unusable) Unwrap() error { return u.Cause }

// Found is the message without the advice.
func (u *Unusable) Found() string { return "Docker cannot be used: " + u.Cause.Error() }

func (c *Client) ask(ctx context.Context) (buildkit.DockerInfo, error) {
	api, err := c.api()
	if err != nil {
		return buildkit.DockerInfo{}, &Unusable{Cause: err, Advice: "correct DOCKER_HOST, or choose a context from `docker context ls`"}
	}

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()

	answer, err := api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return buildkit.DockerInfo{}, unreachable(api.DaemonHost(), err)
	}
	if system := answer.Info.OSType; system != "linux" {
		return buildkit.DockerInfo{}, &Unusable{Cause: fmt.Errorf("it runs %s containers", system), Advice: "switch it to Linux containers"}
	}

	info := buildkit.DockerInfo{
		Host:            api.DaemonHost(),
		Version:         answer.Info.ServerVersion,
		Architecture:    answer.Info.Architecture,
		ContainerdStore: slices.Contains(answer.Info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}),
	}
	if here, _ := os.Hostname(); here == answer.Info.Name { // without a name, this machine is taken for another
		info.DataDir = answer.Info.DockerRootDir
	}
	return info, nil
}

// unreachable goes by the error's text, since the library drops the cause of a refused socket.
func unreachable(host string, err error) error {
	switch message := err.Error(); {
	case strings.Contains(message, "permission denied"):
		return &Unusable{Cause: err, Advice: "join its group with `sudo usermod -aG docker $USER`, and log in again"}
	case strings.Contains(message, "no such file or directory"):
		return &Unusable{Cause: fmt.Errorf("there is no daemon at %s", host), Advice: "install or start Docker, or name another in DOCKER_HOST"}
	default:
		return &Unusable{Cause: err, Advice: "start Docker, or name another in DOCKER_HOST"}
	}
}
