package buildkit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
)

// receiver is the content store that the daemon exports into. A large blob streams straight into the sink, and one that
// the sink has is never sent. A small one may be the manifest or the config, which only the end of the export tells,
// so it waits in a folder.
type receiver struct {
	// Store completes the interface. An export calls only Writer.
	content.Store

	dir  string
	sink engine.Sink
	// take hands a blob to the sink, under the context of the whole build.
	take func(digest.Digest, io.Reader) error

	claimed sync.Map // the blobs that an export has asked to send, so that no other sends them too

	mu      sync.Mutex
	refusal error
}

func newReceiver(ctx context.Context, dir string, sink engine.Sink) (*receiver, error) {
	unused, err := local.NewStore(dir)
	if err != nil {
		return nil, err
	}

	take := func(blob digest.Digest, r io.Reader) error { return sink.Take(ctx, blob, r) }
	return &receiver{Store: unused, dir: dir, sink: sink, take: take}, nil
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

// Writer implements content.Store.
func (r *receiver) Writer(_ context.Context, opts ...content.WriterOpt) (content.Writer, error) {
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

	_, alreadyClaimed := r.claimed.LoadOrStore(blob, true)
	if alreadyClaimed || !r.sink.Wants(blob) {
		return nil, errdefs.ErrAlreadyExists
	}

	consume := r.take
	if request.Desc.Size <= limits.Document {
		consume = r.keep
	}

	out, in := io.Pipe()
	w := &blobWriter{pipe: in, opts: request, done: make(chan error, 1), release: func() { r.claimed.Delete(blob) }}
	go func() {
		err := consume(blob, out)
		if err != nil && !errors.Is(err, errAbandoned) {
			r.fail(err)
		}
		out.CloseWithError(err)
		w.done <- err
	}()
	return w, nil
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

var errAbandoned = errors.New("the export was abandoned")

// blobWriter is the content.Writer for one blob. What is written goes through a pipe to whoever consumes the blob.
type blobWriter struct {
	pipe    *io.PipeWriter
	opts    content.WriterOpts
	offset  int64
	done    chan error
	release func() // lets the daemon try again
}

func (w *blobWriter) Write(p []byte) (int, error) {
	n, err := w.pipe.Write(p)
	w.offset += int64(n)
	return n, err
}

func (w *blobWriter) Commit(context.Context, int64, digest.Digest, ...content.Opt) error {
	w.pipe.Close()
	w.release = func() {}
	return <-w.done
}

// Close after Commit changes nothing, since a pipe keeps the way in which it was first closed.
func (w *blobWriter) Close() error {
	w.release()
	return w.pipe.CloseWithError(errAbandoned)
}

func (w *blobWriter) Digest() digest.Digest { return w.opts.Desc.Digest }

func (w *blobWriter) Status() (content.Status, error) {
	return content.Status{Ref: w.opts.Ref, Offset: w.offset, Total: w.opts.Desc.Size, Expected: w.opts.Desc.Digest}, nil
}

func (w *blobWriter) Truncate(size int64) error {
	if size != w.offset {
		return errors.New("a streamed blob cannot be rewound")
	}
	return nil
}
