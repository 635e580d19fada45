package buildkit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	contentapi "github.com/containerd/containerd/api/services/content/v1"
	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/semaphore"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
)

// blobsAtOnce is how many blobs are read at a time. Each has the buffers of a compressor.
const blobsAtOnce = 4

// receiver takes the blobs of the daemon's exports. A large blob streams straight into the sink, and one that the sink
// has is never read. A small one may be the manifest or the config, which only the end of the export tells, so it waits
// in a folder.
type receiver struct {
	dir  string
	sink engine.Sink
	// take hands a blob to the sink, under the context of the whole build.
	take func(digest.Digest, io.Reader) error
	// unused completes the content.Store that an export is given.
	unused content.Store

	claimed sync.Map // the blobs that an export has offered, so that each is read once
	slots   *semaphore.Weighted

	mu      sync.Mutex
	refusal error
}

func newReceiver(ctx context.Context, dir string, sink engine.Sink) (*receiver, error) {
	unused, err := local.NewStore(dir)
	if err != nil {
		return nil, err
	}

	take := func(blob digest.Digest, r io.Reader) error { return sink.Take(ctx, blob, r) }
	return &receiver{dir: dir, sink: sink, take: take, unused: unused, slots: semaphore.NewWeighted(blobsAtOnce)}, nil
}

func (r *receiver) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = err
}

// failure gives the reason why a blob was not taken, if there is one. The daemon's error would have only its text.
func (r *receiver) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusal
}

// exportTarget is the content store that the daemon exports into. An export calls only Writer.
type exportTarget struct {
	content.Store
	receiver *receiver
	daemon   contentapi.ContentClient
}

func (r *receiver) target(daemon contentapi.ContentClient) content.Store {
	return exportTarget{Store: r.unused, receiver: r, daemon: daemon}
}

// Writer reads the blob from the daemon's own store, where the export holds it, and then says that it has it. The daemon
// would send it through the session, which is gRPC within gRPC, in small pieces that cost both sides much more.
func (t exportTarget) Writer(ctx context.Context, opts ...content.WriterOpt) (content.Writer, error) {
	var request content.WriterOpts
	for _, opt := range opts {
		if err := opt(&request); err != nil {
			return nil, err
		}
	}
	blob := request.Desc.Digest
	if err := blob.Validate(); err != nil {
		return nil, err
	}

	r := t.receiver
	_, alreadyClaimed := r.claimed.LoadOrStore(blob, true)
	if alreadyClaimed || !r.sink.Wants(blob) {
		return nil, errdefs.ErrAlreadyExists
	}

	if err := r.receive(ctx, t.daemon, request.Desc); err != nil {
		r.claimed.Delete(blob) // lets the daemon try again
		return nil, err
	}
	return nil, errdefs.ErrAlreadyExists
}

func (r *receiver) receive(ctx context.Context, daemon contentapi.ContentClient, desc ocispec.Descriptor) error {
	if err := r.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.slots.Release(1)

	ctx, endStream := context.WithCancel(ctx)
	defer endStream()

	stream, err := daemon.Read(ctx, &contentapi.ReadContentRequest{Digest: desc.Digest.String()})
	if err != nil {
		return err
	}
	blob := &blobReader{stream: stream}

	if desc.Size <= limits.Document {
		err = r.keep(desc.Digest, blob)
	} else {
		err = r.take(desc.Digest, blob)
	}

	// If the daemon or the build has failed, that is the error to report.
	if err != nil && !blob.broken && ctx.Err() == nil {
		r.fail(err)
	}
	return err
}

// keep puts a small blob in the folder.
func (r *receiver) keep(d digest.Digest, blob io.Reader) error {
	f, err := os.Create(filepath.Join(r.dir, d.Encoded()))
	if err != nil {
		return err
	}
	_, err = io.Copy(f, blob)
	return errors.Join(err, f.Close())
}

func (r *receiver) openKept(_ context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
	return os.Open(filepath.Join(r.dir, desc.Digest.Encoded()))
}

// finish reads the exported image, and hands the sink the small blobs that turn out to be layers.
func (r *receiver) finish(ctx context.Context, manifest digest.Digest, export *engine.Export) error {
	img, err := oci.Load(ctx, r.openKept, ocispec.Descriptor{Digest: manifest, Size: -1})
	if err != nil {
		return fmt.Errorf("read BuildKit's export: %w", err)
	}
	return export.Collect(ctx, img, r.sink)
}

// blobReader reads a blob as the daemon streams it.
type blobReader struct {
	stream  contentapi.Content_ReadClient
	pending []byte
	broken  bool
}

func (b *blobReader) Read(p []byte) (int, error) {
	for len(b.pending) == 0 {
		piece, err := b.stream.Recv()
		if err != nil {
			b.broken = !errors.Is(err, io.EOF)
			return 0, err
		}
		b.pending = piece.Data
	}

	n := copy(p, b.pending)
	b.pending = b.pending[n:]
	return n, nil
}
