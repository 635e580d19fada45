// Package buildkit is the engine behind the command line. It sends graphs to a BuildKit daemon, follows their progress
// and receives their layers. The daemon is one at a given address, a private one that it starts itself, or one in Docker.
package buildkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	// Choice is Auto if it is empty.
	Choice Choice
	// Host is the address of a remote daemon, and TLSDir has the certificates for it.
	Host   string
	TLSDir string
	// PrivateDir is the private daemon's folder. The default is within the cache.
	PrivateDir string
	// Docker is nil for a front door that has no client for it.
	Docker Docker
	// ConfigFile is a buildkitd.toml for the daemons that we start, or "".
	ConfigFile string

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

	connecting  sync.Once
	failure     error
	client      *client.Client
	daemon      *Daemon
	platform    ocispec.Platform
	description string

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
	opts.Choice = cmp.Or(opts.Choice, Auto)
	opts.PrivateDir = cmp.Or(opts.PrivateDir, filepath.Join(cache.Dir(), "buildkit"))
	if err := checkChoice(opts); err != nil {
		return nil, err
	}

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

// Platform implements engine.Engine. It starts no daemon, so that a plan can be made without one.
func (e *Engine) Platform(ctx context.Context) (ocispec.Platform, error) {
	choice, _ := e.choose(ctx) // without an engine, the plan is for this machine

	switch {
	case choice == Remote:
		err := e.Connect(ctx)
		return e.platform, err
	case choice.isDocker():
		info, err := e.opts.Docker.Info(ctx)
		return linuxOn(info.Architecture), err
	default:
		return linuxOn(platforms.DefaultSpec().Architecture), nil
	}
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
