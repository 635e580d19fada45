// Package buildkit is the engine behind the command line. It sends graphs to a BuildKit daemon, follows their progress
// and receives their layers. The daemon is the one at BUILDKIT_HOST, or else a private one that it starts itself.
package buildkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/platforms"
	"github.com/docker/cli/cli/config"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/cmd/buildctl/build"
	"github.com/moby/buildkit/identity"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/buildkit/session/sshforward/sshprovider"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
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

const (
	mountRoot  = "/dev/layerproof"
	helperPath = mountRoot + "/bin/" + helper.Name

	// product is the name by which the daemon knows this client.
	product = "layerproof"
)

// New checks the options, and starts nothing.
func New(cache *blobcache.Store, opts Options) (*Engine, error) {
	opts.Host = cmp.Or(opts.Host, os.Getenv("BUILDKIT_HOST"))

	images, err := local.NewStore(cache.Dir())
	if err != nil {
		return nil, err
	}
	layerFrom, layerTo, err := parseLayerCaches(opts.CacheFrom, opts.CacheTo)
	if err != nil {
		return nil, err
	}
	e := &Engine{opts: opts, store: cache, content: images, layerFrom: layerFrom, layerTo: layerTo, id: identity.NewID()}

	// Layerproof pulls and pushes images itself, so the daemon needs credentials only for a layer cache.
	if len(layerFrom)+len(layerTo) > 0 {
		e.sessions = append(e.sessions, dockerCredentials())
	}
	if len(opts.SSH) > 0 {
		agents, err := sshAgents(opts.SSH)
		if err != nil {
			return nil, fmt.Errorf("--ssh: %w", err)
		}
		e.sessions = append(e.sessions, agents)
	}
	return e, nil
}

func dockerCredentials() session.Attachable {
	credentials := authprovider.LoadAuthConfig(config.LoadDefaultConfigFile(io.Discard))
	return authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{AuthConfigProvider: credentials})
}

func sshAgents(specs []string) (session.Attachable, error) {
	agents, err := build.ParseSSH(specs)
	if err != nil {
		return nil, err
	}
	return sshprovider.NewSSHAgentProvider(agents)
}

// Traits implements engine.Engine.
func (*Engine) Traits() engine.Traits {
	return engine.Traits{Name: "buildkit", MountRoot: mountRoot, Refuses: func(*plan.Node) string { return "" }}
}

// Platform implements engine.Engine. It starts no daemon, since a private one runs on this machine.
func (e *Engine) Platform(ctx context.Context) (ocispec.Platform, error) {
	if e.opts.Host == "" {
		return linuxOn(platforms.DefaultSpec().Architecture), nil
	}

	err := e.Connect(ctx)
	return e.platform, err
}

func linuxOn(architecture string) ocispec.Platform {
	return platforms.Normalize(ocispec.Platform{OS: "linux", Architecture: architecture})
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
	errs = append(errs, os.RemoveAll(e.helperDir))
	return errors.Join(errs...)
}
