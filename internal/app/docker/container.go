package docker

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/command"
	bk "github.com/moby/buildkit/client"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
)

// StartContainer implements buildkit.Docker. The container is left running, for the next command.
func (c *Client) StartContainer(ctx context.Context, wanted buildkit.Container) (string, []bk.ClientOpt, error) {
	api, err := c.api()
	if err != nil {
		return "", nil, err
	}
	s, err := c.newSpec(api.DaemonHost(), wanted)
	if err != nil {
		return "", nil, err
	}

	_, err = api.ContainerInspect(ctx, s.name, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		err = c.create(ctx, api, s, wanted.Notify)
	}
	if err != nil {
		return "", nil, err
	}

	// To start a container that is running is no error.
	if _, err := api.ContainerStart(ctx, s.name, client.ContainerStartOptions{}); err != nil {
		return "", nil, fmt.Errorf("start the privileged container %s: %w; if Docker can run none, see --engine", s.name, err)
	}
	if err := waitUntilReady(ctx, api, s.name); err != nil {
		return "", nil, err
	}

	dial := func(ctx context.Context, _ string) (net.Conn, error) { return dialContainer(ctx, api, s.name) }
	return s.name, []bk.ClientOpt{bk.WithContextDialer(dial)}, nil
}

// create gives the container its name last. So of several runs that create it at once, none starts one that lacks its files.
func (c *Client) create(ctx context.Context, api client.APIClient, s *spec, notify func(string)) error {
	if err := c.pullIfAbsent(ctx, api, notify); err != nil {
		return fmt.Errorf("pull %s, in which Docker is to run BuildKit: %w; name a copy that Docker can get with --buildkit-image", c.opts.Image, err)
	}

	draft := s.name + "-" + strings.ToLower(rand.Text()[:8])
	if _, err := api.ContainerCreate(ctx, client.ContainerCreateOptions{Name: draft, Config: s.config, HostConfig: s.host}); err != nil {
		return fmt.Errorf("create a privileged container for BuildKit: %w; if Docker can run none, see --engine", err)
	}

	_, err := api.CopyToContainer(ctx, draft, client.CopyToContainerOptions{DestinationPath: "/", Content: bytes.NewReader(s.files)})
	if err == nil {
		_, err = api.ContainerRename(ctx, draft, client.ContainerRenameOptions{NewName: s.name})
	}
	if err == nil {
		return nil
	}

	_, removeErr := api.ContainerRemove(context.WithoutCancel(ctx), draft, client.ContainerRemoveOptions{})
	if _, absent := api.ContainerInspect(ctx, s.name, client.ContainerInspectOptions{}); absent == nil {
		return removeErr // another run was first
	}
	return errors.Join(fmt.Errorf("create the container %s: %w", s.name, err), removeErr)
}

func (c *Client) pullIfAbsent(ctx context.Context, api client.APIClient, notify func(string)) error {
	if found, err := c.FindImage(ctx, c.opts.Image); found != nil || err != nil {
		return err
	}
	credentials, err := command.RetrieveAuthTokenFromImage(c.config(), c.opts.Image)
	if err != nil {
		return err
	}

	notify("pulling " + c.opts.Image + ", once")
	progress, err := api.ImagePull(ctx, c.opts.Image, client.ImagePullOptions{RegistryAuth: credentials})
	if err != nil {
		return err
	}
	defer progress.Close()

	return readMessages(progress)
}

func waitUntilReady(ctx context.Context, api client.APIClient, name string) error {
	deadline := time.After(time.Minute)

	for !answers(ctx, api, name) {
		found, err := api.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
		if err != nil {
			return err
		}
		if !found.Container.State.Running {
			return containerFault(ctx, api, name, "did not start")
		}

		select {
		case <-deadline:
			return containerFault(ctx, api, name, "did not answer within a minute")
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// answers reports whether the daemon in a container takes requests yet.
func answers(ctx context.Context, api client.APIClient, name string) bool {
	id, stream, err := execute(ctx, api, name, "buildctl", "debug", "workers")
	if err != nil {
		return false
	}
	defer stream.Close()

	// The stream has no context of its own.
	defer context.AfterFunc(ctx, stream.Close)()
	if _, err := io.Copy(io.Discard, stream.Reader); err != nil {
		return false
	}

	ended, err := api.ExecInspect(ctx, id, client.ExecInspectOptions{})
	return err == nil && !ended.Running && ended.ExitCode == 0
}

func containerFault(ctx context.Context, api client.APIClient, name, what string) error {
	var log strings.Builder
	if stream, err := api.ContainerLogs(ctx, name, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "1000"}); err == nil {
		_, _ = stdcopy.StdCopy(&log, &log, stream) // the message stands without it
		stream.Close()
	}

	return fmt.Errorf("BuildKit %s in Docker: %.300s\nIts log is in `docker logs %s`. If this keeps happening, `layerproof cache clear --engine docker` removes the container and its state",
		what, buildkit.ExitReasonIn(log.String()), name)
}

// RemoveContainers implements buildkit.Docker.
func (c *Client) RemoveContainers(ctx context.Context) error {
	api, err := c.api()
	if err != nil {
		return err
	}
	ours := client.Filters{}.Add("label", label)

	containers, err := api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: ours})
	if err != nil {
		return err
	}
	for _, found := range containers.Items {
		if _, err := api.ContainerRemove(ctx, found.ID, client.ContainerRemoveOptions{Force: true}); err != nil {
			return err
		}
	}

	volumes, err := api.VolumeList(ctx, client.VolumeListOptions{Filters: ours})
	if err != nil {
		return err
	}
	for _, found := range volumes.Items {
		if _, err := api.VolumeRemove(ctx, found.Name, client.VolumeRemoveOptions{}); err != nil {
			return err
		}
	}
	return nil
}
