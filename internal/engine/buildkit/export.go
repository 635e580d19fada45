package buildkit

import (
	"context"
	"slices"
	"time"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/engine"
)

// slowStep is the least that a step takes whose layer may be worth an export of its own.
const slowStep = time.Second

// exporter brings a build's layers from the daemon to the sink.
//
// Each export is a small build of its own, which shares the results of the main build and so must end before that
// does. This has two uses. The layers of slow steps are exported while later steps run, since a step seldom keeps every
// core busy. And the sink has seen every layer before the daemon exports a layer cache, which it does last.
type exporter struct {
	engine   *Engine
	graph    *graph
	def      *pb.Definition
	receiver *receiver

	// finished holds the latest slow step whose export has not begun.
	finished chan digest.Digest
}

// offer never waits. A vertex takes the place of one that is still waiting, whose layers it includes.
func (x *exporter) offer(vertex digest.Digest) {
	select {
	case <-x.finished:
	default:
	}
	x.finished <- vertex
}

// run calls solve, and exports what that builds.
func (x *exporter) run(ctx context.Context, solve func(context.Context) error) (export engine.Export, err error) {
	var manifest digest.Digest
	solved := make(chan struct{})
	group, groupCtx := errgroup.WithContext(ctx)

	group.Go(func() (err error) {
		export.Ahead, err = x.exportAhead(groupCtx, solved)
		return err
	})
	group.Go(func() error {
		err := solve(groupCtx)
		export.Built = time.Now()
		close(solved)
		if err != nil {
			return err
		}

		manifest, err = x.export(groupCtx, x.def)
		return err
	})
	if err := group.Wait(); err != nil {
		return export, err
	}

	err = x.receiver.finish(ctx, manifest, &export)
	return export, err
}

// exportAhead exports the slow steps that end before the build is solved, and says when it was at work.
func (x *exporter) exportAhead(ctx context.Context, solved <-chan struct{}) ([]engine.Span, error) {
	var spans []engine.Span
	for {
		select {
		case <-solved:
			return spans, nil
		case vertex := <-x.finished:
			started := time.Now()
			part, err := upTo(x.def, vertex)
			if err != nil {
				return nil, err
			}
			if _, err := x.export(ctx, part); err != nil {
				return nil, err
			}
			spans = append(spans, engine.Span{Start: started, End: time.Now()})
		}
	}
}

// upTo gives the definition with another vertex as its result.
func upTo(def *pb.Definition, vertex digest.Digest) (*pb.Definition, error) {
	result, err := (&pb.Op{Inputs: []*pb.Input{{Digest: vertex.String()}}}).Marshal()
	if err != nil {
		return nil, err
	}

	ops := slices.Clone(def.Def)
	ops[len(ops)-1] = result
	return &pb.Definition{Def: ops, Metadata: def.Metadata}, nil
}

// export sends the result of a definition to the receiver, and gives the digest of its manifest.
func (x *exporter) export(ctx context.Context, def *pb.Definition) (digest.Digest, error) {
	opt := x.engine.internalSolveOpt(x.graph)
	opt.Exports = []client.ExportEntry{{
		Type:        client.ExporterOCI,
		OutputStore: x.receiver.target(x.engine.client.ContentClient()),
		// The daemon's gzip is several times slower than ours.
		Attrs: map[string]string{"tar": "false", "compression": "uncompressed"},
	}}

	response, err := x.engine.client.Build(ctx, opt, product, evaluate(def), nil)
	if err != nil {
		return "", err
	}
	return digest.Digest(response.ExporterResponse[exptypes.ExporterImageDigestKey]), nil
}
