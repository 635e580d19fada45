package buildkit

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"sync"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session/secrets"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/engine"
)

// Build implements engine.Engine.
func (e *Engine) Build(ctx context.Context, b engine.Build) (engine.Export, error) {
	if err := e.Connect(ctx); err != nil {
		return engine.Export{}, err
	}

	helperFolder, err := e.stepHelper(ctx, b.Plan)
	if err != nil {
		return engine.Export{}, err
	}

	g := e.newGraph()
	g.reads = b.Plan.Reads
	g.helper = helperFolder
	def, err := g.marshal(b.Plan.Root)
	if err != nil {
		return engine.Export{}, err
	}

	dir, err := e.store.TempDir()
	if err != nil {
		return engine.Export{}, err
	}
	defer os.RemoveAll(dir)

	receiver, err := newReceiver(ctx, dir, b.Sink)
	if err != nil {
		return engine.Export{}, err
	}
	return e.build(ctx, b, &exporter{engine: e, graph: g, def: def, receiver: receiver, finished: make(chan digest.Digest, 1)})
}

// build is the main build. It runs the steps and exports the layer cache, and leaves the layers to the exporter.
func (e *Engine) build(ctx context.Context, b engine.Build, x *exporter) (export engine.Export, err error) {
	caches, err := e.openLayerCaches(ctx, b.Name)
	if err != nil {
		return export, err
	}
	defer caches.close()

	opt := e.solveOpt(x.graph)
	opt.Session = append(opt.Session, secretsprovider.NewSecretProvider(secretStore(b.Secrets)))
	opt.CacheImports = caches.imports
	opt.CacheExports = caches.exports

	if len(b.SSH) > 0 {
		agents, err := importedAgents(b.SSH)
		if err != nil {
			return export, err
		}
		opt.Session = append(opt.Session, agents)
	}

	w := newWatcher(b, x)
	statuses := make(chan *client.SolveStatus, 4) // each can hold a megabyte of output
	var watching sync.WaitGroup
	watching.Go(func() {
		for s := range statuses {
			w.update(s)
		}
	})

	// The refusal is kept here, since an error loses its type on the way through the daemon.
	var refusal error
	_, err = e.client.Build(ctx, opt, product, func(ctx context.Context, c gateway.Client) (result *gateway.Result, err error) {
		export, err = x.run(ctx, func(ctx context.Context) (err error) {
			result, err = solve(ctx, c, x.def)
			return err
		})
		if err != nil {
			return nil, err
		}

		refusal = b.Sink.Approve(ctx, export)
		return result, refusal
	}, statuses)
	watching.Wait()

	if err == nil {
		return export, caches.commit(ctx)
	}
	return export, e.explain(ctx, cmp.Or(refusal, e.explainDownload(ctx, w.failure), x.receiver.failure(), err))
}

// solve runs the steps, with the layer caches that the build was given.
func solve(ctx context.Context, c gateway.Client, def *pb.Definition) (*gateway.Result, error) {
	request := gateway.SolveRequest{Definition: def, Evaluate: true}
	if imports := c.BuildOpts().Opts["cache-imports"]; imports != "" {
		if err := json.Unmarshal([]byte(imports), &request.CacheImports); err != nil {
			return nil, err
		}
	}
	return c.Solve(ctx, request)
}

// evaluate is the simplest build: it carries out a definition, with no layer cache.
func evaluate(def *pb.Definition) gateway.BuildFunc {
	return func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		return c.Solve(ctx, gateway.SolveRequest{Definition: def, Evaluate: true})
	}
}

// solveOpt gives the daemon access to the folders and images that a graph reads.
func (e *Engine) solveOpt(g *graph) client.SolveOpt {
	return client.SolveOpt{
		LocalMounts:         g.folders,
		OCIStores:           map[string]content.Store{storeID: e.content},
		Session:             slices.Clone(e.sessions),
		AllowedEntitlements: e.opts.Allow,
		FrontendAttrs:       map[string]string{}, // the client adds its cache settings to this
	}
}

// internalSolveOpt is for a build that the user did not ask for, and that stays out of the daemon's history.
func (e *Engine) internalSolveOpt(g *graph) client.SolveOpt {
	opt := e.solveOpt(g)
	opt.Internal = true
	return opt
}

// secretStore has the values of a build's secrets, by id.
type secretStore map[string][]byte

func (s secretStore) GetSecret(_ context.Context, id string) ([]byte, error) {
	if value, ok := s[id]; ok {
		return value, nil
	}
	return nil, secrets.ErrNotFound
}
