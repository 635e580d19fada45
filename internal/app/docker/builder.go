package docker

import (
	"context"
	"io"
	"net"

	bk "github.com/moby/buildkit/client"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
)

// Builtin implements buildkit.Docker. Docker hands a connection to these two paths over to its BuildKit.
func (c *Client) Builtin() ([]bk.ClientOpt, error) {
	api, err := c.api()
	if err != nil {
		return nil, err
	}

	return []bk.ClientOpt{
		bk.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return api.DialHijack(ctx, "/grpc", "h2c", nil)
		}),
		bk.WithSessionDialer(func(ctx context.Context, proto string, meta map[string][]string) (net.Conn, error) {
			return api.DialHijack(ctx, "/session", proto, meta)
		}),
	}, nil
}

// dialContainer reaches the daemon's socket through a program beside it, which works wherever Docker itself is.
func dialContainer(ctx context.Context, api client.APIClient, name string) (net.Conn, error) {
	_, stream, err := execute(ctx, api, name, "buildctl", "dial-stdio")
	if err != nil {
		return nil, err
	}

	// Docker sends the program's output and its errors in one stream, with a header on each piece.
	output, sink := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(sink, io.Discard, stream.Reader)
		sink.CloseWithError(err)
	}()
	return &execConn{Conn: stream.Conn, output: output}, nil
}

// execute starts a command in a container, and gives its ID and its streams.
func execute(ctx context.Context, api client.APIClient, name string, command ...string) (string, client.ExecAttachResult, error) {
	created, err := api.ExecCreate(ctx, name, client.ExecCreateOptions{Cmd: command, AttachStdin: true, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return "", client.ExecAttachResult{}, err
	}

	stream, err := api.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	return created.ID, stream, err
}

// execConn writes to a command's input, and reads its output.
type execConn struct {
	net.Conn
	output *io.PipeReader
}

func (c *execConn) Read(p []byte) (int, error) { return c.output.Read(p) }

func (c *execConn) Close() error {
	c.output.Close()
	return c.Conn.Close()
}
