package buildkit

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/buildkit/client"
	_ "github.com/moby/buildkit/client/connhelper/dockercontainer" // the address forms that buildctl takes
	_ "github.com/moby/buildkit/client/connhelper/kubepod"
	_ "github.com/moby/buildkit/client/connhelper/nerdctlcontainer"
	_ "github.com/moby/buildkit/client/connhelper/npipe"
	_ "github.com/moby/buildkit/client/connhelper/podmancontainer"
	_ "github.com/moby/buildkit/client/connhelper/ssh"
)

// Connect implements engine.Engine. It tries once, and later calls give the same result.
func (e *Engine) Connect(ctx context.Context) error {
	e.connecting.Do(func() { e.failure = e.connect(ctx) })
	return e.failure
}

func (e *Engine) connect(ctx context.Context) error {
	if e.opts.Host == "" {
		return e.connectPrivate(ctx)
	}

	if err := e.dial(ctx, e.opts.Host); err != nil {
		return fmt.Errorf("connect to BuildKit at %s: %w; start that daemon, or unset BUILDKIT_HOST to use a private one", e.opts.Host, err)
	}
	return nil
}

func (e *Engine) connectPrivate(ctx context.Context) error {
	dir := daemonDir(e.store)
	daemon, err := StartDaemon(ctx, dir, func() {
		e.opts.Notify("waiting for another run, which is using the private buildkitd")
	})
	if err != nil {
		return err
	}
	e.daemon = daemon

	if err := e.dial(ctx, daemon.Address); err != nil {
		return privateFault(dir, "ended as it started", exitReason(dir))
	}
	return nil
}

// dial makes the client, and asks the daemon for its platform. That is also the first sign that it is there.
func (e *Engine) dial(ctx context.Context, address string) error {
	options, err := tlsOptions(e.opts.TLSDir, address)
	if err != nil {
		return err
	}
	e.client, err = client.New(ctx, address, options...)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()

	workers, err := e.client.ListWorkers(ctx)
	if err != nil {
		return err
	}
	if len(workers) == 0 || len(workers[0].Platforms) == 0 {
		return errors.New("it has no worker")
	}

	e.platform = linuxOn(workers[0].Platforms[0].Architecture)
	return nil
}

// tlsOptions reads a folder whose files have the names that `buildctl --tlsdir` takes.
func tlsOptions(dir, address string) ([]client.ClientOpt, error) {
	if dir == "" {
		return nil, nil
	}
	server, err := url.Parse(address)
	if err != nil {
		return nil, err
	}

	ca := firstFile(dir, "ca.pem", "ca.crt")
	if ca == "" {
		return nil, fmt.Errorf("%s has neither ca.pem nor ca.crt", dir)
	}
	options := []client.ClientOpt{client.WithServerConfig(server.Hostname(), ca)}

	if cert := firstFile(dir, "cert.pem", "tls.crt"); cert != "" {
		options = append(options, client.WithCredentials(cert, firstFile(dir, "key.pem", "tls.key")))
	}
	return options, nil
}

// firstFile gives the path of the first of the names that the folder has, or "".
func firstFile(dir string, names ...string) string {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}
