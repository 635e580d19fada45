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
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Connect implements engine.Engine. It tries once, and later calls give the same result.
func (e *Engine) Connect(ctx context.Context) error {
	e.connecting.Do(func() { e.failure = e.connect(ctx) })
	return e.failure
}

func (e *Engine) connect(ctx context.Context) error {
	choice, err := e.choose(ctx)
	if err != nil {
		return err
	}

	switch choice {
	case Remote:
		e.description, err = e.connectRemote(ctx)
	case Private:
		e.description, err = e.connectPrivate(ctx)
	default:
		e.description, err = e.connectDocker(ctx, choice)
	}
	if err != nil {
		return err
	}

	e.opts.Notify("engine: " + e.description)
	return nil
}

// Describe connects, and gives the words for the daemon and the platforms whose programs its machine can run.
func (e *Engine) Describe(ctx context.Context) (string, []ocispec.Platform, error) {
	if err := e.Connect(ctx); err != nil {
		return "", nil, err
	}

	workers, err := e.client.ListWorkers(ctx)
	if err != nil {
		return "", nil, e.explain(ctx, err)
	}

	var runs []ocispec.Platform
	for _, worker := range workers {
		runs = append(runs, worker.Platforms...)
	}
	return e.description, runs, nil
}

func (e *Engine) connectRemote(ctx context.Context) (string, error) {
	options, err := tlsOptions(e.opts.TLSDir, e.opts.Host)
	if err == nil {
		err = e.dial(ctx, e.opts.Host, options...)
	}
	if err != nil {
		return "", fmt.Errorf("connect to BuildKit at %s: %w; start that daemon, or unset BUILDKIT_HOST to use a private one or Docker", e.opts.Host, err)
	}
	return "BuildKit at " + e.opts.Host, nil
}

func (e *Engine) connectPrivate(ctx context.Context) (string, error) {
	if err := CheckPrivate(); err != nil {
		return "", fmt.Errorf("--engine private: %w; `layerproof doctor` lists the other engines", err)
	}

	dir := e.opts.PrivateDir
	daemon, err := startDaemon(ctx, dir, e.opts.ConfigFile, func() {
		e.opts.Notify("waiting for another run, which is using the private buildkitd")
	})
	if err != nil {
		return "", err
	}
	e.daemon = daemon

	if err := e.dial(ctx, daemon.Address); err != nil {
		return "", privateFault(dir, "ended as it started", exitReason(dir))
	}
	return "a private buildkitd", nil
}

// dial makes the client, and asks the daemon for its platform. That is also the first sign that it is there.
func (e *Engine) dial(ctx context.Context, address string, options ...client.ClientOpt) (err error) {
	if e.client != nil {
		_ = e.client.Close() // that of Docker's built-in builder, which was turned down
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
