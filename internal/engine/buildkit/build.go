package buildkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session/secrets"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// Build implements engine.Engine.
func (e *Engine) Build(ctx context.Context, b engine.Build) (export engine.Export, err error) {
	if err := e.Connect(ctx); err != nil {
		return export, err
	}

	d := e.newDefinition()
	d.reads = b.Plan.Reads
	if d.helper, err = e.stepHelper(ctx, b.Plan); err != nil {
		return export, err
	}
	def, err := d.marshal(b.Plan.Root)
	if err != nil {
		return export, err
	}

	dir, err := e.store.TempDir()
	if err != nil {
		return export, err
	}
	defer os.RemoveAll(dir)

	receiver, err := newReceiver(ctx, dir, b.Sink)
	if err != nil {
		return export, err
	}
	return e.build(ctx, b, &exporter{engine: e, graph: d, def: def, receiver: receiver, finished: make(chan digest.Digest, 1)})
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
	_, err = e.client.Build(ctx, opt, "layerproof", func(ctx context.Context, c gateway.Client) (result *gateway.Result, err error) {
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

func (e *Engine) solveOpt(d *definition) client.SolveOpt {
	return client.SolveOpt{
		LocalMounts: d.folders, OCIStores: map[string]content.Store{storeID: e.content},
		Session: slices.Clone(e.sessions), AllowedEntitlements: e.opts.Allow,
		FrontendAttrs: map[string]string{}, // the client adds its cache settings to this
	}
}

type secretStore map[string][]byte

func (s secretStore) GetSecret(_ context.Context, id string) ([]byte, error) {
	if value, ok := s[id]; ok {
		return value, nil
	}
	return nil, secrets.ErrNotFound
}

// watcher turns the daemon's progress into events.
type watcher struct {
	nodes    map[digest.Digest][]*plan.Node
	observe  func(engine.Event)
	measured bool
	logs     map[digest.Digest]string // the end of each, for the trailer
	failure  error                    // the first *engine.StepError
	early    map[*plan.Node]bool      // those whose layers may be exported ahead
	offer    func(digest.Digest)
}

func newWatcher(b engine.Build, x *exporter) *watcher {
	w := &watcher{
		nodes:    x.graph.nodes,
		observe:  b.Observe,
		measured: slices.ContainsFunc(b.Plan.Runs(), func(n *plan.Node) bool { return n.Salt != "" }),
		logs:     map[digest.Digest]string{},
		early:    map[*plan.Node]bool{},
		offer:    x.offer,
	}

	for n := b.Plan.Root.Parent(); n != nil && !b.Timed; n = n.Parent() {
		w.early[n] = true
	}
	return w
}

func (w *watcher) emit(vertex digest.Digest, event engine.Event) {
	for _, n := range w.nodes[vertex] {
		event.Node = n
		w.observe(event)
	}
}

func (w *watcher) update(s *client.SolveStatus) {
	for _, l := range s.Logs {
		w.emit(l.Vertex, engine.Event{Output: l.Data})
		if w.measured && l.Stream == 2 {
			tail := w.logs[l.Vertex] + string(l.Data)
			w.logs[l.Vertex] = tail[max(0, len(tail)-4096):]
			if _, trailer := helper.CutTrailer(tail); trailer != nil {
				w.emit(l.Vertex, engine.Event{Trailer: trailer})
			}
		}
	}
	for _, v := range s.Vertexes {
		if v.Started == nil || len(w.nodes[v.Digest]) == 0 {
			continue
		}
		if v.Completed == nil {
			w.emit(v.Digest, engine.Event{Started: true})
			continue
		}
		event := engine.Event{Status: report.Ran, Elapsed: v.Completed.Sub(*v.Started)}
		node := w.nodes[v.Digest][0]
		switch {
		case strings.HasSuffix(v.Error, context.Canceled.Error()):
			event.Status = report.Stopped
		case v.Error != "":
			if event.Status = report.Failed; w.failure == nil {
				w.failure = &engine.StepError{Node: node, Err: plainError(v.Error)}
			}
		case v.Cached:
			event.Status = report.Cached
		case node.Op.GetSource() != nil:
			// A source is looked at on every build, and is reported alike whether or not it was then fetched.
			event.Status = report.Done
		case event.Elapsed >= slowStep && w.early[node]:
			w.offer(v.Digest)
		}
		w.emit(v.Digest, event)
	}
}

// plainError drops the command, which the step's line already shows.
func plainError(message string) error {
	if _, code, ok := strings.Cut(message, "did not complete successfully: exit code: "); ok {
		return fmt.Errorf("exit code %s", code)
	}
	return errors.New(message)
}
