package buildkit

import (
	"context"
	"errors"
	"regexp"
	"strings"

	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/plan"
)

var badStatus = regexp.MustCompile(`invalid response status \d+`)

// explainDownload finds out whether a download missed its checksum because the server refused it. Any other failure
// comes back as it is.
//
// With a checksum, the daemon hashes whatever the server sends, an error page too. Without one it reports the status.
// The daemon is asked, and not the server, since the two need not share a network with this machine.
func (e *Engine) explainDownload(ctx context.Context, failure error) error {
	step, ok := errors.AsType[*engine.StepError](failure)
	if !ok || step.Node.URL() == "" || !strings.Contains(step.Error(), "digest mismatch") {
		return failure
	}

	unchecked := &plan.Node{Op: step.Node.Op.CloneVT()}
	delete(unchecked.Op.GetSource().Attrs, pb.AttrHTTPChecksum)

	err := e.evaluate(ctx, unchecked)
	if err == nil || !badStatus.MatchString(err.Error()) {
		return failure
	}
	return &engine.StepError{Node: step.Node, Err: errors.New(badStatus.FindString(err.Error()))}
}

// evaluate has the daemon carry out a node, and exports nothing.
func (e *Engine) evaluate(ctx context.Context, n *plan.Node) error {
	d := e.newDefinition()
	def, err := d.marshal(n)
	if err != nil {
		return err
	}

	opt := e.solveOpt(d)
	opt.Internal = true // keeps it out of the daemon's history
	_, err = e.client.Build(ctx, opt, "layerproof", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		return c.Solve(ctx, gateway.SolveRequest{Definition: def, Evaluate: true})
	}, nil)
	return err
}
