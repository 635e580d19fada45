package registry_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	inmemory "github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/publish/registry"
)

// These tests run on the fake clock of testing/synctest, so their minutes take no time.

const (
	repository = "localhost:5000/app"
	content    = "the bytes of a layer"
)

var layer = oci.Describe(ocispec.MediaTypeImageLayer, []byte(content))

// fault answers a request in the registry's place, or reports false to leave it to the registry.
type fault func(http.ResponseWriter, *http.Request) bool

// serve starts a registry on connections in memory, and gives its client.
func serve(t *testing.T, fault fault) *registry.Client { return serveAndNotify(t, fault, nil) }

func serveAndNotify(t *testing.T, fault fault, notify func(string)) *registry.Client {
	sound := inmemory.New(inmemory.Logger(log.New(io.Discard, "", 0)))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !fault(w, r) {
			sound.ServeHTTP(w, r)
		}
	})}
	listener := bufconn.Listen(1 << 16)
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	t.Cleanup(func() { assert.NoError(t, server.Close()) })

	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	transport := &http.Transport{DialContext: dial, DialTLSContext: dial}
	t.Cleanup(transport.CloseIdleConnections)

	return registry.New(registry.Options{Keychain: authn.NewMultiKeychain(), Transport: transport, Notify: notify})
}

func push(t *testing.T, client *registry.Client) error {
	subject := oci.Describe(ocispec.MediaTypeImageManifest, []byte("{}"))
	return client.Attach(t.Context(), repository, subject, registry.Artifact{Type: "text/plain", Data: []byte(content)})
}

// pull reads the layer as the pipeline does.
func pull(t *testing.T, client *registry.Client) (string, error) {
	manifest := registry.Manifest{Type: ocispec.MediaTypeImageIndex, Data: []byte(`{"schemaVersion":2,"manifests":[]}`)}
	require.NoError(t, client.Tag(t.Context(), repository+":1", manifest))
	target, err := client.Resolve(t.Context(), repository+":1")
	require.NoError(t, err)

	var data []byte
	err = registry.Retry(t.Context(), func() error {
		blob, err := target.Blobs(t.Context(), layer)
		if err != nil {
			return err
		}
		defer blob.Close()
		data, err = io.ReadAll(blob)
		return err
	})
	return string(data), err
}

func asksForLayer(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, layer.Digest.String())
}

// stallingLayer sends a part of the layer and then nothing, so many times.
func stallingLayer(times int32) fault {
	var asked atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) bool {
		if !asksForLayer(r) || asked.Add(1) > times {
			return false
		}
		_, _ = io.WriteString(w, content[:5])
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return true
	}
}

func TestAStalledDownloadIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := serve(t, stallingLayer(3))
		require.NoError(t, push(t, client))

		got, err := pull(t, client)
		require.NoError(t, err)
		assert.Equal(t, content, got)
	})
}

func TestADownloadThatKeepsStallingFailsWithinFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := pull(t, serve(t, stallingLayer(1000)))
		require.ErrorContains(t, err, "the registry stalled, in the last of 4 tries")
		assert.Less(t, time.Since(start), 5*time.Minute)
	})
}

func TestASlowDownloadIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
			if !asksForLayer(r) {
				return false
			}
			for _, char := range content {
				time.Sleep(50 * time.Second)
				_, _ = io.WriteString(w, string(char))
				w.(http.Flusher).Flush()
			}
			return true
		})

		got, err := pull(t, client)
		require.NoError(t, err)
		assert.Equal(t, content, got)
	})
}

func TestAStalledUploadIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stalled atomic.Bool
		client := serve(t, func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPatch || stalled.Swap(true) {
				return false
			}
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return true
		})

		require.NoError(t, push(t, client))
		assert.True(t, stalled.Load())
		got, err := pull(t, client)
		require.NoError(t, err)
		assert.Equal(t, content, got)
	})
}
