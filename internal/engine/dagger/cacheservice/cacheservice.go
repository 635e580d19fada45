// Package cacheservice is a small HTTP service that runs in a container of its own during a Dagger call, and its client.
// It does two things that the module's own container cannot:
//
//   - It keeps the blob cache on a Dagger cache volume, which outlives the call. A module cannot mount one.
//   - It receives the engine's image pushes, and passes them on to the module. The engine can push only to a service.
package cacheservice

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/blobcache"
)

// How the helper is started as the service.
const (
	Verb = "cache-service"
	Dir  = "/store"
	Port = 41817
	// TokenVariable holds what a client must show, since every container on the engine's network can connect.
	TokenVariable = "LAYERPROOF_CACHE_SERVICE_TOKEN"
)

// Main serves until the process is killed.
func Main() error {
	cache, err := blobcache.Open(Dir, blobcache.DefaultLimit)
	if err != nil {
		return err
	}
	return http.ListenAndServe(":"+strconv.Itoa(Port), Handler(cache, os.Getenv(TokenVariable)))
}

type server struct {
	storage   blobcache.Storage
	token     string
	receivers sync.Map // of http.Handler, by repository
}

// Handler serves a blob cache to whoever has the token.
func Handler(storage blobcache.Storage, token string) http.Handler {
	s := &server{storage: storage, token: token}
	mux := http.NewServeMux()

	for pattern, handle := range map[string]route{
		"GET /ready":                   ready,
		"POST /blobs":                  s.putBlob,
		"HEAD /blobs/{digest}":         s.hasBlob,
		"GET /blobs/{digest}":          s.getBlob,
		"DELETE /blobs/{digest}":       s.removeBlob,
		"PUT /records/{digest}":        s.putRecord,
		"GET /records/{digest}":        s.getRecord,
		"POST /clear":                  s.clear,
		"PUT /receivers/{name}/{port}": s.register,
	} {
		mux.Handle(pattern, s.guard(handle))
	}

	// The engine has no token. It needs the name of a repository, which is as hard to guess.
	mux.HandleFunc("/v2/{name}/", s.forward)
	return mux
}

// route is given the digest in the request's path, if it has one.
type route func(http.ResponseWriter, *http.Request, digest.Digest) error

var errAbsent = errors.New("not in the cache")

// guard checks a request's token and digest, and turns the route's error into a status.
func (s *server) guard(handle route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(bearer+s.token)) != 1 {
			http.Error(w, "wrong token", http.StatusForbidden)
			return
		}

		d := digest.Digest(r.PathValue("digest"))
		if d != "" && d.Validate() != nil { // it becomes a file name
			http.Error(w, "not a digest", http.StatusBadRequest)
			return
		}

		switch err := handle(w, r, d); {
		case errors.Is(err, errAbsent):
			http.Error(w, err.Error(), http.StatusNotFound)
		case errors.Is(err, syscall.ENOSPC):
			http.Error(w, err.Error(), http.StatusInsufficientStorage)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func ready(http.ResponseWriter, *http.Request, digest.Digest) error { return nil }

func (s *server) putBlob(w http.ResponseWriter, r *http.Request, _ digest.Digest) error {
	desc, err := s.storage.Put(func(blob io.Writer) error {
		_, err := io.Copy(blob, r.Body)
		return err
	})
	if err != nil {
		// A client that is still sending would see a broken connection, and not the cause.
		_, _ = io.Copy(io.Discard, r.Body)
		return err
	}
	return json.NewEncoder(w).Encode(desc)
}

func (s *server) hasBlob(_ http.ResponseWriter, _ *http.Request, d digest.Digest) error {
	if !s.storage.Has(d) {
		return errAbsent
	}
	return nil
}

func (s *server) getBlob(w http.ResponseWriter, r *http.Request, d digest.Digest) error {
	blob, err := s.storage.Blobs(r.Context(), ocispec.Descriptor{Digest: d})
	if err != nil {
		return err
	}
	defer blob.Close()

	if _, err := io.Copy(w, blob); err != nil {
		panic(http.ErrAbortHandler) // so that a part is not taken for the whole
	}
	return nil
}

func (s *server) removeBlob(_ http.ResponseWriter, _ *http.Request, d digest.Digest) error {
	return s.storage.Remove(d)
}

func (s *server) putRecord(_ http.ResponseWriter, r *http.Request, name digest.Digest) error {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	return s.storage.PutRecord(name, data)
}

func (s *server) getRecord(w http.ResponseWriter, _ *http.Request, name digest.Digest) error {
	data, ok := s.storage.Record(name)
	if !ok {
		return errAbsent
	}
	_, err := w.Write(data)
	return err
}

func (s *server) clear(w http.ResponseWriter, _ *http.Request, _ digest.Digest) error {
	freed, err := s.storage.Clear()
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(freed)
}

// register has a repository's pushes go to a port of the client's.
func (s *server) register(_ http.ResponseWriter, r *http.Request, _ digest.Digest) error {
	host, _, err := net.SplitHostPort(r.RemoteAddr)
	if err != nil {
		return err
	}

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: net.JoinHostPort(host, r.PathValue("port"))})
	proxy.Transport = direct
	s.receivers.Store(r.PathValue("name"), proxy)
	return nil
}

// forward passes a request of the engine's on to the receiver that registered its repository.
func (s *server) forward(w http.ResponseWriter, r *http.Request) {
	receiver, ok := s.receivers.Load(r.PathValue("name"))
	if !ok {
		http.Error(w, "no such repository", http.StatusForbidden)
		return
	}
	receiver.(http.Handler).ServeHTTP(w, r)
}
