package dagger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/moby/buildkit/solver/pb"
	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// downloads is how many sources are fetched at once.
const downloads = 8

type build[D any] struct {
	*Engine[D]
	engine.Build
	results map[*plan.Node]*result[D]
	slots   chan struct{}
	eventMu sync.Mutex
}

type result[D any] struct {
	ready chan struct{}
	dir   D
}

// Build implements engine.Engine.
func (e *Engine[D]) Build(ctx context.Context, request engine.Build) (export engine.Export, err error) {
	b := &build[D]{Engine: e, Build: request, results: map[*plan.Node]*result[D]{}, slots: make(chan struct{}, downloads)}
	nodes := request.Plan.Nodes()
	for _, n := range nodes {
		b.results[n] = &result[D]{ready: make(chan struct{})}
	}
	if err := b.openCaches(ctx); err != nil {
		return export, err
	}
	g, building := errgroup.WithContext(ctx)
	for _, n := range nodes {
		g.Go(func() error { return b.await(building, n) })
	}
	if err := g.Wait(); err != nil {
		return export, err
	}
	export.Built = time.Now()
	if err := b.export(ctx, &export); err != nil {
		return export, fmt.Errorf("export from Dagger: %w", err)
	}
	return export, nil
}

func (b *build[D]) emit(event engine.Event) {
	b.eventMu.Lock()
	defer b.eventMu.Unlock()
	b.Observe(event)
}

// emitOutput hands a log on in pieces, so that a long one is not held twice.
func (b *build[D]) emitOutput(n *plan.Node, log string) {
	const piece = 64 << 10

	for start := 0; start < len(log); start += piece {
		b.emit(engine.Event{Node: n, Output: []byte(log[start:min(start+piece, len(log))])})
	}
}

// await carries out a node once its inputs are ready.
func (b *build[D]) await(ctx context.Context, n *plan.Node) error {
	for _, in := range n.Inputs {
		select {
		case <-b.results[in].ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if n.Op.GetSource() != nil {
		b.slots <- struct{}{}
		defer func() { <-b.slots }()
	}
	b.emit(engine.Event{Node: n, Started: true})
	started, end := time.Now(), engine.Event{Node: n, Status: report.Done}
	dir, err := b.carryOut(ctx, n, &end)
	end.Elapsed = time.Since(started)
	switch {
	case err == nil:
		b.results[n].dir = dir
		defer close(b.results[n].ready)
	case ctx.Err() != nil:
		end.Status, err = report.Stopped, context.Cause(ctx)
	default:
		end.Status, err = report.Failed, &engine.StepError{Node: n, Err: err}
	}
	b.emit(end)
	return err
}

func (b *build[D]) carryOut(ctx context.Context, n *plan.Node, end *engine.Event) (d D, err error) {
	if d, ok := b.literal(n); ok {
		return d, nil
	}
	switch {
	case n.Base != nil:
		return b.load(ctx, n.Base.Image.OCI())
	case n.Folder != nil:
		include, err := n.Folder.Follow(b.Plan.Reads(n.Folder))
		if err != nil {
			return d, err
		}
		return b.runtime.Sync(ctx, b.runtime.Upload(n.Folder.Dir, include, n.Folder.Excludes))
	case n.Op.GetSource() != nil:
		return b.fetch(ctx, n.Op.GetSource())
	}
	return b.execute(ctx, n, end)
}

// literal makes a here-document or a cache's seed without the helper. So a cache outlives an upgrade of the helper.
func (e *Engine[D]) literal(n *plan.Node) (d D, ok bool) {
	actions := n.Op.GetFile().GetActions()
	if len(actions) != 1 || len(n.Inputs) > 0 || len(n.Steps) > 0 && n.Steps[0].Node() == n {
		return d, false
	}
	if file := actions[0].GetMkfile(); file != nil && utf8.Valid(file.Data) {
		return e.runtime.NewFile(file.Path, string(file.Data), int(file.Mode)), true
	}
	if dir := actions[0].GetMkdir(); dir != nil && dir.Owner == nil {
		return e.runtime.NewFolder(dir.Path, int(dir.Mode)), true
	}
	return d, false
}

func (b *build[D]) fetch(ctx context.Context, source *pb.SourceOp) (d D, err error) {
	location, isGit := strings.CutPrefix(source.Identifier, "git://")
	if !isGit {
		return b.runtime.Sync(ctx, b.runtime.Download(source.Identifier, source.Attrs[pb.AttrHTTPFilename], source.Attrs[pb.AttrHTTPChecksum]))
	}
	_, fragment, _ := strings.Cut(location, "#")
	ref, subdir, _ := strings.Cut(fragment, ":")
	// BuildKit keeps .git only for a whole repository.
	d, commit, err := b.runtime.Clone(ctx, source.Attrs[pb.AttrFullRemoteURL], ref, subdir, source.Attrs[pb.AttrKeepGitDir] != "" && subdir == "")
	if err != nil {
		return d, err
	}
	if want := source.Attrs[pb.AttrGitChecksum]; !strings.HasPrefix(commit, want) {
		return d, fmt.Errorf("the checksum is %s, but the commit is %s", want, commit)
	}
	return b.runtime.Sync(ctx, d)
}

// execute runs a step through the helper, whose trailer says when the step ended. Dagger does not say what came from its
// cache, but the module runs on the same clock, so a step that ended before it was asked for did.
//
// Dagger keeps the whole output of a command only if its failure is expected, and then it caches the failure too. So
// a failure out of the cache leads to the next attempt, which has a key of its own.
func (b *build[D]) execute(ctx context.Context, n *plan.Node, end *engine.Event) (d D, err error) {
	for attempt := 0; ; attempt++ {
		exec, err := b.lower(n, attempt)
		if err != nil {
			return d, err
		}
		asked := time.Now()
		d, output, err := b.exec(ctx, exec)
		if err != nil {
			return d, err
		}
		log, trailer := helper.CutTrailer(output)
		if trailer == nil {
			return d, fmt.Errorf("the helper ended early: %s", strings.TrimSpace(log))
		}
		if trailer.Ended.Before(asked) {
			if trailer.Exit != 0 {
				continue
			}
			end.Status = report.Cached
			return d, nil
		}
		end.Status = report.Ran
		b.emitOutput(n, log)
		if n.Salt != "" && n.Op.GetExec() != nil {
			end.Trailer = trailer
		}
		switch {
		case trailer.Exit == 0:
			return d, nil
		case n.Op.GetExec() == nil:
			return d, errors.New(strings.TrimSpace(log))
		}
		return d, fmt.Errorf("exit code %d", trailer.Exit)
	}
}
