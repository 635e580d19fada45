package docker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/build/workspace"
)

// FindImage implements workspace.Docker.
func (c *Client) FindImage(ctx context.Context, name string) (*workspace.DockerImage, error) {
	api, err := c.api()
	if err != nil {
		return nil, err
	}

	found, err := api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	img := &workspace.DockerImage{ID: digest.Digest(found.ID)}
	for _, ref := range found.RepoDigests {
		if _, pinned, ok := strings.Cut(ref, "@"); ok {
			img.RegistryDigests = append(img.RegistryDigests, digest.Digest(pinned))
		}
	}
	return img, nil
}

// SaveImage implements workspace.Docker.
func (c *Client) SaveImage(ctx context.Context, id digest.Digest) (io.ReadCloser, error) {
	api, err := c.api()
	if err != nil {
		return nil, err
	}
	return api.ImageSave(ctx, []string{id.String()})
}

// readMessages follows a pull or a load to its end. Docker has answered 200 by then, so a failure is one of the messages.
func readMessages(r io.Reader) error {
	decoder := json.NewDecoder(r)

	for {
		var message jsonstream.Message
		err := decoder.Decode(&message)

		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		case strings.HasPrefix(message.Stream, "Error unpacking image"): // the containerd store says this as plain text
			return errors.New(strings.TrimSpace(message.Stream))
		}
	}
}
