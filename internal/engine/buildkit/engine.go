// Package buildkit is the engine behind the command line: the daemon at BUILDKIT_HOST, or else a private one.
package buildkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/platforms"
	"github.com/docker/cli/cli/config"
	"github.com/gofrs/flock"
	"github.com/moby/buildkit/client"
	_ "github.com/moby/buildkit/client/connhelper/dockercontainer" // the address forms that buildctl takes
	_ "github.com/moby/buildkit/client/connhelper/kubepod"
	_ "github.com/moby/buildkit/client/connhelper/nerdctlcontainer"
	_ "github.com/moby/buildkit/client/connhelper/npipe"
	_ "github.com/moby/buildkit/client/connhelper/podmancontainer"
	_ "github.com/moby/buildkit/client/connhelper/ssh"
	"github.com/moby/buildkit/cmd/buildctl/build"
	"github.com/moby/buildkit/identity"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/buildkit/session/sshforward/sshprovider"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/executable"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/plan"
)

// Options say which daemon to use, and how.
type Options struct {
	Host   string // the default is BUILDKIT_HOST, and without that a private daemon
	TLSDir string
	// SSH, CacheFrom and CacheTo are in the syntax of buildx.
	SSH, CacheFrom, CacheTo []string
	Allow                   []string
	Notify                  func(message string)
}

// Engine connects when it is first needed.
type Engine struct {
	opts      Options
	store     *blobcache.Store
	content   content.Store
	sessions  []session.Attachable
	layerFrom []client.CacheOptionsEntry
	layerTo   []client.CacheOptionsEntry
	// id keeps the daemon from sharing a context with another client's build.
	id string

	connecting sync.Once
	failure    error
	client     *client.Client
	daemon     *Daemon
	platform   ocispec.Platform

	helperMu  sync.Mutex
	helperDir string
}

const mountRoot = "/dev/layerproof"

// New checks the options, and starts nothing.
func New(cache *blobcache.Store, opts Options) (*Engine, error) {
	opts.Host = cmp.Or(opts.Host, os.Getenv("BUILDKIT_HOST"))
	e := &Engine{opts: opts, store: cache, id: identity.NewID()}
	var err error
	if e.content, err = local.NewStore(cache.Dir()); err != nil {
		return nil, err
	}
	if e.layerFrom, e.layerTo, err = parseLayerCaches(opts.CacheFrom, opts.CacheTo); err != nil {
		return nil, err
	}
	if len(e.layerFrom)+len(e.layerTo) > 0 {
		credentials := authprovider.LoadAuthConfig(config.LoadDefaultConfigFile(io.Discard))
		e.sessions = append(e.sessions, authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{AuthConfigProvider: credentials}))
	}
	if len(opts.SSH) > 0 {
		agents, err := build.ParseSSH(opts.SSH)
		if err != nil {
			return nil, fmt.Errorf("--ssh: %w", err)
		}
		provider, err := sshprovider.NewSSHAgentProvider(agents)
		if err != nil {
			return nil, fmt.Errorf("--ssh: %w", err)
		}
		e.sessions = append(e.sessions, provider)
	}
	return e, nil
}

// Traits implements engine.Engine.
func (*Engine) Traits() engine.Traits {
	return engine.Traits{Name: "buildkit", MountRoot: mountRoot, Refuses: func(*plan.Node) string { return "" }}
}

// Platform implements engine.Engine. It starts no daemon, since a private one runs on this machine.
func (e *Engine) Platform(ctx context.Context) (ocispec.Platform, error) {
	if e.opts.Host == "" {
		return platforms.Normalize(ocispec.Platform{OS: "linux", Architecture: platforms.DefaultSpec().Architecture}), nil
	}
	err := e.Connect(ctx)
	return e.platform, err
}

// Connect implements engine.Engine.
func (e *Engine) Connect(ctx context.Context) error {
	e.connecting.Do(func() { e.failure = e.dial(ctx) })
	return e.failure
}

func (e *Engine) dial(ctx context.Context) (err error) {
	address := e.opts.Host
	if address == "" {
		e.daemon, err = StartDaemon(ctx, daemonDir(e.store), func() { e.opts.Notify("waiting for another run, which is using the private buildkitd") })
		if err != nil {
			return err
		}
		address = e.daemon.Address
	}
	options, err := e.tls(address)
	if err == nil {
		e.client, err = client.New(ctx, address, options...)
	}
	var workers []*client.WorkerInfo
	if err == nil {
		patience, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		workers, err = e.client.ListWorkers(patience)
	}
	if err == nil && (len(workers) == 0 || len(workers[0].Platforms) == 0) {
		err = errors.New("it has no worker")
	}
	if err != nil && e.daemon != nil {
		return privateFault(daemonDir(e.store), "ended as it started", lastWords(daemonDir(e.store)))
	}
	if err != nil {
		return fmt.Errorf("connect to BuildKit at %s: %w; start that daemon, or unset BUILDKIT_HOST to use a private one", address, err)
	}
	e.platform = platforms.Normalize(ocispec.Platform{OS: "linux", Architecture: workers[0].Platforms[0].Architecture})
	return nil
}

func daemonDir(cache *blobcache.Store) string { return filepath.Join(cache.Dir(), "buildkit") }

// ClearPrivate removes the private daemon's layers and cache mounts.
func ClearPrivate(cache *blobcache.Store) error {
	dir := daemonDir(cache)
	lock := flock.New(filepath.Join(dir, "daemon.lock"))
	if locked, err := lock.TryLock(); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if !locked {
		return errors.Join(err, errors.New("another run is using the private buildkitd; try again when it has ended"))
	}
	return errors.Join(os.RemoveAll(filepath.Join(dir, "state")), lock.Unlock())
}

// tls takes the file names of `buildctl --tlsdir`.
func (e *Engine) tls(address string) ([]client.ClientOpt, error) {
	if e.opts.TLSDir == "" {
		return nil, nil
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	find := func(names ...string) string {
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(e.opts.TLSDir, name)); err == nil {
				return filepath.Join(e.opts.TLSDir, name)
			}
		}
		return ""
	}
	ca, cert := find("ca.pem", "ca.crt"), find("cert.pem", "tls.crt")
	if ca == "" {
		return nil, fmt.Errorf("%s has neither ca.pem nor ca.crt", e.opts.TLSDir)
	}
	options := []client.ClientOpt{client.WithServerConfig(u.Hostname(), ca)}
	if cert != "" {
		options = append(options, client.WithCredentials(cert, find("key.pem", "tls.key")))
	}
	return options, nil
}

// helperFolder gives a folder that holds the helper and nothing else.
func (e *Engine) helperFolder(ctx context.Context) (*plan.Folder, error) {
	e.helperMu.Lock()
	defer e.helperMu.Unlock()
	if e.helperDir == "" {
		binary, err := executable.For(ctx, e.store, e.platform.Architecture)
		if err != nil {
			return nil, err
		}
		dir, err := e.store.TempDir()
		if err != nil {
			return nil, err
		}
		path := filepath.Join(dir, helper.Name)
		if err := errors.Join(os.WriteFile(path, binary, 0o600), os.Chmod(path, 0o755)); err != nil {
			return nil, err
		}
		e.helperDir = dir
	}
	return &plan.Folder{Dir: e.helperDir}, nil
}

// Close implements engine.Engine.
func (e *Engine) Close() error {
	var errs []error
	if e.client != nil {
		errs = append(errs, e.client.Close())
	}
	if e.daemon != nil {
		errs = append(errs, e.daemon.Stop())
	}
	return errors.Join(append(errs, os.RemoveAll(e.helperDir))...)
}
