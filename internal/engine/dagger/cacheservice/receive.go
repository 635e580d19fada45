package cacheservice

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
)

// Receiver is the far end of a push. It claims to have every blob but those that it wants, so nothing else is sent.
// A registry would first put each blob on a disk.
type Receiver struct {
	// Wants is asked of each layer, and of several at once. Nil wants none.
	Wants func(layer digest.Digest) bool
	// Take is called for each wanted blob, and for several at once.
	Take func(blob digest.Digest, content io.Reader) error

	mu       sync.Mutex
	manifest *ocispec.Manifest
	refusal  error
}

// Receive has push send an image to a repository of the service's, which passes it on to r. It gives the manifest.
func (c *Client) Receive(ctx context.Context, r *Receiver, push func(ctx context.Context, repository string) error) (*ocispec.Manifest, error) {
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).Port

	repository := strings.ToLower(rand.Text())
	server := &http.Server{Handler: r.handler("/v2/" + repository)}
	go server.Serve(listener) //nolint:errcheck // the push fails if this does
	defer server.Close()

	if _, err := c.ask(http.MethodPut, fmt.Sprintf("/receivers/%s/%d", repository, port), nil); err != nil {
		return nil, err
	}
	return r.result(push(ctx, repository))
}

// result prefers the receiver's own error to the push's, which would only tell of a bad status.
func (r *Receiver) result(pushErr error) (*ocispec.Manifest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()

	if err := cmp.Or(r.refusal, pushErr); err != nil {
		return nil, err
	}
	if r.manifest == nil {
		return nil, errors.New("the push ended without a manifest")
	}
	return r.manifest, nil
}

// handler has the part of the OCI distribution API that a push of whole blobs uses.
func (r *Receiver) handler(root string) http.Handler {
	upload := root + "/blobs/uploads/whole"
	startUpload := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", upload)
		w.WriteHeader(http.StatusAccepted)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("HEAD "+root+"/blobs/{digest}", r.hasBlob)
	mux.HandleFunc("POST "+root+"/blobs/uploads/{$}", startUpload)
	mux.HandleFunc("PUT "+upload, r.accept(r.readBlob))
	mux.HandleFunc("HEAD "+root+"/manifests/{tag}", http.NotFound)
	mux.HandleFunc("PUT "+root+"/manifests/{tag}", r.accept(r.readManifest))
	return mux
}

func (r *Receiver) hasBlob(w http.ResponseWriter, request *http.Request) {
	// The engine's client names the blob's media type here, which tells a layer from the image's config.
	isLayer := strings.HasPrefix(request.Header.Get("Accept"), ocispec.MediaTypeImageLayer)

	if isLayer && r.Wants != nil && r.Wants(digest.Digest(request.PathValue("digest"))) {
		w.WriteHeader(http.StatusNotFound)
	}
}

func (r *Receiver) readBlob(request *http.Request) (digest.Digest, error) {
	blob := digest.Digest(request.URL.Query().Get("digest"))
	return blob, r.Take(blob, request.Body)
}

func (r *Receiver) readManifest(request *http.Request) (digest.Digest, error) {
	data, err := limits.ReadAll(request.Body, limits.Document)
	if err != nil {
		return "", err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	return digest.FromBytes(data), json.Unmarshal(data, &r.manifest)
}

// accept answers a failure with a status that no client tries again, and keeps the cause.
func (r *Receiver) accept(read func(*http.Request) (digest.Digest, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		d, err := read(request)
		if err == nil {
			w.Header().Set("Docker-Content-Digest", d.String())
			w.WriteHeader(http.StatusCreated)
			return
		}
		r.mu.Lock()
		r.refusal = cmp.Or(r.refusal, err)
		r.mu.Unlock()

		_, _ = io.Copy(io.Discard, request.Body) // or the client would take it for a broken connection
		w.WriteHeader(http.StatusBadRequest)
	}
}
