package buildkit

import (
	"context"
	"errors"
	"regexp"
	"strings"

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

	err := e.tryNode(ctx, unchecked)
	if err == nil || !badStatus.MatchString(err.Error()) {
		return failure
	}
	return &engine.StepError{Node: step.Node, Err: errors.New(badStatus.FindString(err.Error()))}
}

// tryNode has the daemon carry out a node, and exports nothing.
func (e *Engine) tryNode(ctx context.Context, n *plan.Node) error {
	g := e.newGraph()
	def, err := g.marshal(n)
	if err != nil {
		return err
	}

	_, err = e.client.Build(ctx, e.internalSolveOpt(g), product, evaluate(def), nil)
	return err
}
