package buildkit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
)

// slowStep is the least that a step takes whose layer may be worth an export of its own.
const slowStep = time.Second

// ahead exports the layers of finished steps while later steps run, since a step seldom keeps every core busy.
// Each export is a build of its own, of the graph up to a vertex.
type ahead struct {
	next  chan digest.Digest
	ended chan error

	// joining is held while an export asks for its vertex. The daemon shares a result only while the main build lasts,
	// and after that it might run the steps again.
	joining sync.Mutex
	closed  bool
}

func (e *Engine) startAhead(ctx context.Context, def *pb.Definition, options func() client.SolveOpt) *ahead {
	a := &ahead{next: make(chan digest.Digest, 1), ended: make(chan error, 1)}
	go func() {
		var err error
		for vertex := range a.next {
			if err == nil {
				err = a.export(ctx, e.client, options(), def, vertex)
			}
		}
		a.ended <- err
	}()
	return a
}

func (a *ahead) export(ctx context.Context, daemon *client.Client, opt client.SolveOpt, def *pb.Definition, vertex digest.Digest) error {
	a.joining.Lock()
	joined := sync.OnceFunc(a.joining.Unlock)
	defer joined()
	if a.closed {
		return nil
	}
	last, err := (&pb.Op{Inputs: []*pb.Input{{Digest: vertex.String()}}}).Marshal()
	if err != nil {
		return err
	}
	part := &pb.Definition{Def: append(slices.Clip(def.Def[:len(def.Def)-1]), last), Metadata: def.Metadata}
	opt.Internal = true // keeps it out of the daemon's history
	_, err = daemon.Build(ctx, opt, "layerproof", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		defer joined()
		return c.Solve(ctx, gateway.SolveRequest{Definition: part, Evaluate: true})
	}, nil)
	return err
}

// offer never waits. A vertex takes the place of one that is still waiting, whose layers it includes.
func (a *ahead) offer(vertex digest.Digest) {
	select {
	case <-a.next:
	default:
	}
	a.next <- vertex
}

// close is called before the main build ends. An export that has begun goes on.
func (a *ahead) close() {
	a.joining.Lock()
	defer a.joining.Unlock()
	a.closed = true
}

// wait follows the last offer.
func (a *ahead) wait() error {
	close(a.next)
	return <-a.ended
}
