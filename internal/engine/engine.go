// Package engine states what Layerproof needs of a build engine: to build a graph, and to run the helper program in a
// container. The packages beneath it, buildkit and dagger, are the two engines.
package engine

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// Engine is safe for use by several goroutines.
type Engine interface {
	Traits() Traits
	// Platform is the one that the engine runs on.
	Platform(ctx context.Context) (ocispec.Platform, error)
	// Connect makes the engine ready, so that its start is not timed as part of a build.
	Connect(ctx context.Context) error
	// Build executes a graph and hands its layers to the sink. A step's failure is a *StepError.
	Build(ctx context.Context, b Build) (Export, error)
	// Run starts the helper in a throwaway container, and never answers from a cache.
	Run(ctx context.Context, j Job) error
	Close() error
}

// Traits are what a plan must know of its engine. They are known without the engine running.
type Traits struct {
	Name string
	// MountRoot is where Layerproof's mounts go. Under /dev, they change no folder's time, stay out of `find -xdev`
	// and survive `rm -rf /run/*`.
	MountRoot string
	// Refuses gives the reason why the engine cannot carry out a node as the Dockerfile means it, or "".
	Refuses func(*plan.Node) string
}

// Build is a request to execute a plan.
type Build struct {
	// Name tells this image and platform from the others of the project.
	Name    string
	Plan    *plan.Plan
	Secrets map[string][]byte
	// SSH has the sockets or key files to forward for each id, where the engine was given none. No path stands for the user's agent.
	SSH     map[string][]string
	Observe func(Event)
	Sink    Sink
	// Timed keeps the export from beginning before the last step has ended, so that it slows none of them.
	Timed bool
}

// Event is something that happened to a node: it started, it printed something, or it ended. Only the last has a Status.
type Event struct {
	Node    *plan.Node
	Started bool
	Output  []byte
	Status  report.StepStatus
	Elapsed time.Duration
	Trailer *helper.Trailer
}

// Sink takes the blobs of an engine's export. They come in any order, and several at a time.
type Sink interface {
	// Wants is false for a blob that need not be sent.
	Wants(blob digest.Digest) bool
	// Take verifies the content against the digest.
	Take(ctx context.Context, blob digest.Digest, content io.Reader) error
	// Approve judges an export whose blobs have all been taken. An engine that exports a layer cache asks first, and
	// exports nothing from a build that is refused.
	Approve(ctx context.Context, export Export) error
}

// Export lists the layers of a built file system as the engine sees them, those of the base too.
type Export struct {
	Blobs, DiffIDs []digest.Digest
	// Built is when the last step ended, and the export began.
	Built time.Time
	// Ahead are the times at which layers were exported while later steps ran.
	Ahead []Span
}

// StepError is the failure of a node.
type StepError struct {
	Node *plan.Node
	Err  error
}

func (e *StepError) Error() string { return e.Err.Error() }
func (e *StepError) Unwrap() error { return e.Err }

// Collect fills in the layers of an image that the engine exported, and hands the sink those that it still wants.
func (e *Export) Collect(ctx context.Context, img *oci.Image, sink Sink) error {
	e.DiffIDs = img.Config.RootFS.DiffIDs
	for _, layer := range img.Manifest.Layers {
		e.Blobs = append(e.Blobs, layer.Digest)
	}

	wanted := func(i int) bool {
		// An image may list one layer several times.
		isFirstUse := slices.Index(e.Blobs, e.Blobs[i]) == i
		return isFirstUse && sink.Wants(e.Blobs[i])
	}
	return image.EachLayer(ctx, img, wanted, func(ctx context.Context, i int) error {
		content, err := img.Blobs(ctx, img.Manifest.Layers[i])
		if err != nil {
			return err
		}
		defer content.Close()

		return sink.Take(ctx, e.Blobs[i], content)
	})
}
