package buildkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// watcher turns the daemon's progress into events. The daemon calls a node a vertex, and knows it by its digest.
type watcher struct {
	nodes   map[digest.Digest][]*plan.Node
	observe func(engine.Event)

	// measured is set if the helper wraps the RUNs. It ends each one's output with a trailer, which has its figures.
	measured bool
	// logEnds has the end of each vertex's standard error, since a trailer may arrive in parts.
	logEnds map[digest.Digest]string

	// cached has the vertices that the daemon has begun to load from a cache. If it must fetch their layers for that, it
	// reports the fetch as it would a run of the vertex, and ends that first.
	cached map[digest.Digest]bool

	// early has the nodes whose layers may be exported while later steps run, and offer proposes one to the exporter.
	early map[*plan.Node]bool
	offer func(digest.Digest)

	failure error // the first *engine.StepError
}

func newWatcher(b engine.Build, x *exporter) *watcher {
	w := &watcher{
		nodes:    x.graph.nodes,
		observe:  b.Observe,
		measured: slices.ContainsFunc(b.Plan.Runs(), func(n *plan.Node) bool { return n.Salt != "" }),
		logEnds:  map[digest.Digest]string{},
		cached:   map[digest.Digest]bool{},
		early:    map[*plan.Node]bool{},
		offer:    x.offer,
	}

	if !b.Timed {
		for n := b.Plan.Root.Parent(); n != nil; n = n.Parent() {
			w.early[n] = true
		}
	}
	return w
}

func (w *watcher) update(s *client.SolveStatus) {
	for _, log := range s.Logs {
		w.printed(log)
	}

	for _, v := range s.Vertexes {
		if v.Started == nil || len(w.nodes[v.Digest]) == 0 {
			continue
		}

		if v.Cached {
			w.cached[v.Digest] = true
		}
		if v.Completed == nil {
			w.emit(v.Digest, engine.Event{Started: true})
		} else {
			w.ended(v)
		}
	}
}

func (w *watcher) printed(log *client.VertexLog) {
	const (
		stderr      = 2
		trailerRoom = 4096
	)

	w.emit(log.Vertex, engine.Event{Output: log.Data})
	if !w.measured || log.Stream != stderr {
		return
	}

	end := w.logEnds[log.Vertex] + string(log.Data)
	w.logEnds[log.Vertex] = end[max(0, len(end)-trailerRoom):]
	if _, trailer := helper.CutTrailer(end); trailer != nil {
		w.emit(log.Vertex, engine.Event{Trailer: trailer})
	}
}

func (w *watcher) ended(v *client.Vertex) {
	node := w.nodes[v.Digest][0]
	event := engine.Event{Status: w.statusOf(v, node), Elapsed: v.Completed.Sub(*v.Started)}

	if event.Status == report.Failed && w.failure == nil {
		w.failure = &engine.StepError{Node: node, Err: plainError(v.Error)}
	}
	if event.Status == report.Ran && event.Elapsed >= slowStep && w.early[node] {
		w.offer(v.Digest)
	}
	w.emit(v.Digest, event)
}

// emit reports an event for each node of a vertex. Nodes that are alike share one.
func (w *watcher) emit(vertex digest.Digest, event engine.Event) {
	for _, n := range w.nodes[vertex] {
		event.Node = n
		w.observe(event)
	}
}

// statusOf says how a vertex ended.
func (w *watcher) statusOf(v *client.Vertex, node *plan.Node) report.StepStatus {
	switch {
	case strings.HasSuffix(v.Error, context.Canceled.Error()):
		return report.Stopped
	case v.Error != "":
		return report.Failed
	case w.cached[v.Digest]:
		return report.Cached
	case node.Op.GetSource() != nil:
		// A source is looked at on every build, and is reported alike whether or not it was then fetched.
		return report.Done
	default:
		return report.Ran
	}
}

// plainError drops the command, which the step's line already shows.
func plainError(message string) error {
	if _, code, ok := strings.Cut(message, "did not complete successfully: exit code: "); ok {
		return fmt.Errorf("exit code %s", code)
	}
	return errors.New(message)
}
