package dagger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// downloads is how many sources are fetched at once.
const downloads = 8

// build is one call of Engine.Build. Each node has a goroutine, which waits for the results of the node's inputs.
type build[D any] struct {
	engine  *Engine[D]
	request engine.Build
	results map[*plan.Node]*result[D]
	// narrowed gives what a node reads of a build context. It asks the engine on its first call only.
	narrowed map[nodeInput]func() (D, error)

	downloadSlots chan struct{}
	eventMu       sync.Mutex
}

// result is a node's file system. Its channel is closed when the node has succeeded, and never if it has not.
type result[D any] struct {
	ready chan struct{}
	dir   D
	ended time.Time // when the step that made it did, perhaps in an earlier call
}

// Build implements engine.Engine.
func (e *Engine[D]) Build(ctx context.Context, request engine.Build) (export engine.Export, err error) {
	b := &build[D]{
		engine:        e,
		request:       request,
		results:       map[*plan.Node]*result[D]{},
		narrowed:      map[nodeInput]func() (D, error){},
		downloadSlots: make(chan struct{}, downloads),
	}
	if err := b.openCaches(ctx); err != nil {
		return export, err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	nodes := request.Plan.Nodes()
	contextInputs := b.prepare(groupCtx, nodes)

	go b.narrowAhead(groupCtx, contextInputs)
	for _, n := range nodes {
		group.Go(func() error { return b.buildNode(groupCtx, n) })
	}
	if err := group.Wait(); err != nil {
		return export, err
	}
	export.Built = time.Now()

	if err := b.export(ctx, &export); err != nil {
		return export, fmt.Errorf("export from Dagger: %w", err)
	}
	return export, nil
}

// prepare makes room for the nodes' results, and lists their inputs that are build contexts.
func (b *build[D]) prepare(ctx context.Context, nodes []*plan.Node) (contextInputs []nodeInput) {
	for _, n := range nodes {
		b.results[n] = &result[D]{ready: make(chan struct{})}

		for i, source := range n.Inputs {
			if source.Folder != nil {
				in := nodeInput{n, i}
				b.narrowed[in] = sync.OnceValues(func() (D, error) { return b.narrow(ctx, in) })
				contextInputs = append(contextInputs, in)
			}
		}
	}
	return contextInputs
}

func (b *build[D]) emit(event engine.Event) {
	b.eventMu.Lock()
	defer b.eventMu.Unlock()
	b.request.Observe(event)
}

// emitOutput hands a log on in pieces, so that a long one is not held twice.
func (b *build[D]) emitOutput(n *plan.Node, log string) {
	const piece = 64 << 10

	for start := 0; start < len(log); start += piece {
		b.emit(engine.Event{Node: n, Output: []byte(log[start:min(start+piece, len(log))])})
	}
}

// buildNode evaluates a node once its inputs are ready, and reports its start and its end.
func (b *build[D]) buildNode(ctx context.Context, n *plan.Node) error {
	for _, in := range n.Inputs {
		select {
		case <-b.results[in].ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if n.Op.GetSource() != nil {
		b.downloadSlots <- struct{}{}
		defer func() { <-b.downloadSlots }()
	}

	ctx, endSpan := b.startSpan(ctx, n)
	b.emit(engine.Event{Node: n, Started: true})
	started := time.Now()
	end := engine.Event{Node: n, Status: report.Done}
	dir, err := b.evaluate(ctx, n, &end)
	end.Elapsed = time.Since(started)

	switch {
	case err == nil:
		b.results[n].dir = dir
		defer close(b.results[n].ready) // so that this node's end is reported before the start of the next
	case ctx.Err() != nil:
		end.Status = report.Stopped
		err = context.Cause(ctx)
	default:
		end.Status = report.Failed
		err = &engine.StepError{Node: n, Err: err}
	}
	endSpan(end.Status, err)
	b.emit(end)
	return err
}

// startSpan shows a node under its line of the Dockerfile. One that has none, such as the build context, is hidden.
func (b *build[D]) startSpan(ctx context.Context, n *plan.Node) (context.Context, func(report.StepStatus, error)) {
	if len(n.Steps) == 0 || n.Folder != nil {
		ctx, end := b.engine.spans.Hide(ctx, "provide an input")
		return ctx, func(report.StepStatus, error) { end() }
	}
	return b.engine.spans.Step(ctx, fmt.Sprintf("%s:%d %s", b.request.Plan.File, n.Line(), n.Steps[0].Instruction))
}

// evaluate gives a node's file system. For a step, it notes in end whether that ran or was cached.
func (b *build[D]) evaluate(ctx context.Context, n *plan.Node, end *engine.Event) (d D, err error) {
	if d, ok := b.engine.literal(n); ok {
		return d, nil
	}

	// Only a RUN has something for the user to see beneath its line.
	if n.Op.GetExec() == nil {
		var endSpan func()
		ctx, endSpan = b.engine.spans.Hide(ctx, "carry out the step")
		defer endSpan()
	}

	switch {
	case n.Base != nil:
		return b.engine.load(ctx, n.Base.Image.OCI())
	case n.Folder != nil:
		return b.engine.upload(ctx, n.Folder, b.request.Plan.Reads(n.Folder))
	case n.Op.GetSource() != nil:
		return b.engine.fetch(ctx, n.Op.GetSource())
	default:
		return b.runStep(ctx, n, end)
	}
}

// runStep runs a step through the helper, whose trailer says when the step ended. Dagger does not say what came from its
// cache, but the module runs on the same clock, so a step that ended before it was asked for did.
//
// Dagger keeps the whole output of a command only if its failure is expected, and then it caches the failure too. So
// a failure out of the cache leads to the next attempt, which has a key of its own.
func (b *build[D]) runStep(ctx context.Context, n *plan.Node, end *engine.Event) (d D, err error) {
	for attempt := 0; ; attempt++ {
		exec, err := b.translate(n, attempt)
		if err != nil {
			return d, err
		}

		asked := time.Now()
		d, output, err := b.engine.exec(ctx, exec)
		if err != nil {
			return d, err
		}
		log, trailer := helper.CutTrailer(output)
		if trailer == nil {
			return d, fmt.Errorf("the helper ended early: %s", strings.TrimSpace(log))
		}

		b.results[n].ended = trailer.Ended
		cached := trailer.Ended.Before(asked)
		if cached && trailer.Exit != 0 {
			continue
		}
		if cached {
			end.Status = report.Cached
			return d, nil
		}

		end.Status = report.Ran
		b.emitOutput(n, log)
		// Every step has a trailer here, but only a salted RUN is measured, as on BuildKit.
		if n.Salt != "" && n.Op.GetExec() != nil {
			end.Trailer = trailer
		}
		return d, stepFailure(n, trailer.Exit, log)
	}
}

// stepFailure is nil for a step that succeeded. All that a COPY, an ADD or a WORKDIR prints is its error.
func stepFailure(n *plan.Node, exit int, log string) error {
	switch {
	case exit == 0:
		return nil
	case n.Op.GetExec() == nil:
		return errors.New(strings.TrimSpace(log))
	default:
		return fmt.Errorf("exit code %d", exit)
	}
}
