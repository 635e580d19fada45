package cacheservice

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
)

func openStore(t *testing.T, dir string) *blobcache.Store {
	s, err := blobcache.Open(dir, blobcache.DefaultLimit)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func serve(t *testing.T, storage blobcache.Storage) *Client {
	return NewClient(func(token string) (string, error) {
		server := httptest.NewServer(Handler(storage, token))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String(), nil
	})
}

// call is a module's store: an empty folder of its own, and the service's storage.
func call(t *testing.T, storage blobcache.Storage) *blobcache.Store {
	s := openStore(t, t.TempDir())
	s.Storage = serve(t, storage)
	return s
}

func TestWhatOneCallStoresTheNextOneFinds(t *testing.T) {
	volume, content := t.TempDir(), bytes.Repeat([]byte("a layer "), 1<<18)
	blob, removed := digest.FromBytes(content), digest.FromString("a secret")
	first := call(t, openStore(t, volume))
	assert.False(t, first.Has(blob))
	desc, err := first.Put(func(w io.Writer) error { _, err := w.Write(content); return err })
	require.NoError(t, err)
	assert.Equal(t, ocispec.Descriptor{Digest: blob, Size: 2 << 20}, desc)
	require.NoError(t, errors.Join(first.Save("key", "value"), first.PutBytes([]byte("a secret")), first.Remove(removed)))

	second, value := call(t, openStore(t, volume)), ""
	assert.Equal(t, []any{true, false, false, true, "value"}, []any{second.Has(blob), second.Has(removed), second.Load("other", &value), second.Load("key", &value), value})
	r, err := second.Blobs(t.Context(), desc)
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, errors.Join(err, r.Close()))
	assert.Equal(t, blob, digest.FromBytes(data))

	require.NoError(t, os.Truncate(filepath.Join(volume, "blobs/sha256", blob.Encoded()), 5))
	assert.False(t, call(t, openStore(t, volume)).Has(blob))
	_, err = second.Clear()
	assert.ErrorContains(t, err, "another run is using the cache")
}

func TestABlobThatWasNotWrittenWholeIsNotKept(t *testing.T) {
	s, failure := call(t, openStore(t, t.TempDir())), errors.New("a broken layer")
	_, err := s.Put(func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		return errors.Join(err, failure)
	})
	require.ErrorIs(t, err, failure)
	assert.False(t, s.Has(digest.FromBytes(make([]byte, 1<<20))))

	require.NoError(t, s.PutBytes([]byte("whole")))
	freed, err := s.Clear()
	require.NoError(t, err)
	assert.Equal(t, int64(len("whole")+8), freed, "the blob, and the record of its checksum")
}

type fullStorage struct{ blobcache.Storage }

func (fullStorage) Put(func(io.Writer) error) (ocispec.Descriptor, error) {
	return ocispec.Descriptor{}, syscall.ENOSPC
}

func TestAFailureKeepsItsCause(t *testing.T) {
	require.ErrorIs(t, call(t, fullStorage{}).PutBytes(make([]byte, 32<<20)), syscall.ENOSPC)

	down := openStore(t, t.TempDir())
	down.Storage = NewClient(func(string) (string, error) { return "", errors.New("no network") })
	assert.False(t, down.Has(digest.FromString("")))
	assert.EqualError(t, down.PutBytes(make([]byte, 1<<20)), "start the service that keeps Layerproof's cache: no network")
}

func TestOnlyItsOwnClientIsServed(t *testing.T) {
	c := serve(t, openStore(t, t.TempDir()))
	address, err := c.address()
	require.NoError(t, err)
	_, err = (&Client{token: "another"}).send(t.Context(), http.MethodPost, address+"/blobs", strings.NewReader("planted"))
	require.EqualError(t, err, "wrong token")
	_, err = c.ask(http.MethodGet, "/blobs/sha256:..%2F..%2Fstore.lock", nil)
	require.EqualError(t, err, "not a digest")
	_, err = c.ask(http.MethodGet, "/v2/guessed/manifests/latest", nil)
	assert.EqualError(t, err, "no such repository")
}

// pusher pushes some layers with containerd's client, which is the one that Dagger uses.
func pusher(t *testing.T, c *Client, layers ...string) func(context.Context, string) error {
	s, config := openStore(t, t.TempDir()), ocispec.Image{}
	var descs []ocispec.Descriptor
	for _, layer := range layers {
		require.NoError(t, s.PutBytes([]byte(layer)))
		descs, config.RootFS.DiffIDs = append(descs, oci.Describe(ocispec.MediaTypeImageLayer, []byte(layer))), append(config.RootFS.DiffIDs, digest.FromString(layer))
	}
	raw, err := json.Marshal(config)
	require.NoError(t, err)
	img, err := oci.New(raw, descs, nil, s.Blobs)
	require.NoError(t, errors.Join(err, s.PutBytes(raw)))
	require.NoError(t, s.PutBytes(img.RawManifest))
	content, err := local.NewStore(s.Dir())
	require.NoError(t, err)
	address, err := c.address()
	require.NoError(t, err)
	return func(ctx context.Context, repository string) error {
		resolver := docker.NewResolver(docker.ResolverOptions{Hosts: docker.ConfigureDefaultRegistries(docker.WithPlainHTTP(docker.MatchLocalhost))})
		p, err := resolver.Pusher(ctx, address+"/"+repository+":latest@"+img.Descriptor.Digest.String())
		if err != nil {
			return err
		}
		return remotes.PushContent(ctx, p, img.Descriptor, content, nil, platforms.All, nil)
	}
}

func TestAPushSendsOnlyTheWantedLayers(t *testing.T) {
	c, large := serve(t, nil), strings.Repeat("own ", 1<<22)
	push := pusher(t, c, "the base", large, "sealed before", "new")
	var mu sync.Mutex
	taken := map[digest.Digest]digest.Digest{}
	wanted := func(blob digest.Digest) bool {
		return blob != digest.FromString("the base") && blob != digest.FromString("sealed before")
	}
	manifest, err := c.Receive(t.Context(), &Receiver{Wants: wanted, Take: func(blob digest.Digest, content io.Reader) (err error) {
		mu.Lock()
		defer mu.Unlock()
		taken[blob], err = digest.FromReader(content)
		return err
	}}, push)
	require.NoError(t, err)
	require.Len(t, manifest.Layers, 4)
	assert.Equal(t, digest.FromString("the base"), manifest.Layers[0].Digest)
	assert.Equal(t, map[digest.Digest]digest.Digest{manifest.Layers[1].Digest: manifest.Layers[1].Digest, manifest.Layers[3].Digest: manifest.Layers[3].Digest}, taken)

	_, err = c.Receive(t.Context(), &Receiver{Wants: wanted, Take: func(digest.Digest, io.Reader) error { return syscall.ENOSPC }}, push)
	require.ErrorIs(t, err, syscall.ENOSPC)
	_, err = c.Receive(t.Context(), &Receiver{}, func(context.Context, string) error { return nil })
	assert.ErrorContains(t, err, "without a manifest")
}
