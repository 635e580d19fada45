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
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session/secrets"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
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
	measured := slices.ContainsFunc(b.Plan.Runs(), func(n *plan.Node) bool { return n.Salt != "" })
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
	exporting := func() client.SolveOpt {
		opt := e.solveOpt(d)
		// The daemon's gzip is several times slower than ours.
		opt.Exports = []client.ExportEntry{{Type: client.ExporterOCI, OutputStore: receiver, Attrs: map[string]string{"tar": "false", "compression": "uncompressed"}}}
		return opt
	}
	opt := exporting()
	opt.Session = append(opt.Session, secretsprovider.NewSecretProvider(secretStore(b.Secrets)))
	opt.CacheImports, opt.CacheExports = scopeLayerCaches(e.layerFrom, b.Name), scopeLayerCaches(e.layerTo, b.Name)

	earlyCtx, abandon := context.WithCancel(ctx)
	defer abandon()
	early := e.startAhead(earlyCtx, def, exporting)
	w := watcher{nodes: d.nodes, observe: b.Observe, logs: map[digest.Digest]string{}, measured: measured, offer: early.offer, early: map[*plan.Node]bool{}}
	for n := b.Plan.Root.Parent(); n != nil && !b.Timed; n = n.Parent() {
		w.early[n] = true
	}
	statuses, watched := make(chan *client.SolveStatus, 64), make(chan struct{})
	go func() {
		defer close(watched)
		for s := range statuses {
			w.update(s)
		}
	}()
	response, err := e.client.Build(ctx, opt, "layerproof", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		request := gateway.SolveRequest{Definition: def, Evaluate: true}
		if imports := c.BuildOpts().Opts["cache-imports"]; imports != "" {
			if err := json.Unmarshal([]byte(imports), &request.CacheImports); err != nil {
				return nil, err
			}
		}
		defer early.close()
		defer func() { export.Built = time.Now() }()
		return c.Solve(ctx, request)
	}, statuses)
	if <-watched; err != nil {
		abandon()
	}
	if err = cmp.Or(err, early.wait()); err != nil {
		if w.failure != nil {
			err = w.failure
		} else if refused := receiver.failure(); refused != nil {
			err = refused
		}
		return export, e.explain(ctx, err)
	}
	return export, receiver.finish(ctx, digest.Digest(response.ExporterResponse[exptypes.ExporterImageDigestKey]), &export)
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
	failure  *engine.StepError
	early    map[*plan.Node]bool // those whose layers may be exported ahead
	offer    func(digest.Digest)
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
