package e2e_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/dockertest"
	"github.com/layerproof/layerproof/report"
)

// countingProxy stands before a registry, and counts the bytes that it passes on.
type countingProxy struct {
	next http.Handler

	mu   sync.Mutex
	sent map[string]int64 // by the last part of the path, which for a blob is its digest
}

func newCountingProxy(registry string) *countingProxy {
	return &countingProxy{next: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry}), sent: map[string]int64{}}
}

func (c *countingProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.next.ServeHTTP(countingWriter{ResponseWriter: w, proxy: c, name: path.Base(r.URL.Path)}, r)
}

// take gives the bytes of an image's layers that were sent since the last call.
func (c *countingProxy) take(img report.Image) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()

	var sum int64
	for _, l := range img.Layers {
		sum += c.sent[l.Digest]
	}
	clear(c.sent)
	return sum
}

type countingWriter struct {
	http.ResponseWriter
	proxy *countingProxy
	name  string
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.proxy.mu.Lock()
	w.proxy.sent[w.name] += int64(len(data))
	w.proxy.mu.Unlock()

	return w.ResponseWriter.Write(data)
}

// startContainerd runs a private containerd until the test ends, and gives the arguments that point ctr at it.
func startContainerd(p *project, programs string) []string {
	// A test's own folder has too long a name for the socket.
	dir, err := os.MkdirTemp("", "containerd")
	require.NoError(p.t, err)
	socket, config := filepath.Join(dir, "socket"), filepath.Join(dir, "config.toml")
	require.NoError(p.t, os.WriteFile(config, []byte("version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt']\n"), 0o600))

	ctx, stop := context.WithCancel(p.t.Context())
	daemon := exec.CommandContext(ctx, filepath.Join(programs, "containerd"),
		"--config", config, "--address", socket, "--root", filepath.Join(dir, "root"), "--state", filepath.Join(dir, "state"))
	require.NoError(p.t, daemon.Start())
	p.t.Cleanup(func() {
		stop()
		_ = daemon.Wait() // it was killed
		assert.NoError(p.t, os.RemoveAll(dir))
	})

	require.Eventually(p.t, func() bool {
		_, err := os.Stat(socket)
		return err == nil
	}, 2*time.Minute, 50*time.Millisecond)
	return []string{"--address", socket}
}

func TestDockerPullsTheChainBytesAndContainerdTheBytesOfStableLayers(t *testing.T) {
	if *onDagger {
		t.Skip("the figures do not depend on the engine")
	}
	t.Parallel()

	p, s := withRegistry(t, true, stableProject)
	publish := func() report.Image {
		return decode[report.Run](t, p.exits(0, p.do("publish", "--format=json")).stdout).Images[0]
	}
	first := publish()
	p.edit("install.sh", "c:3", "c:7")
	second := publish()
	require.Positive(t, second.Update.Bytes)

	// With a package from the middle gone, the layers after it are the same blobs on other parents.
	p.edit("install.sh", "b:2 c:7", "c:8")
	third := publish()
	require.Greater(t, third.Update.ChainBytes, third.Update.Bytes)

	programs := filepath.Join(repository, ".cache/docker")
	proxy := newCountingProxy(s.address)

	docker := dockertest.Start(t, programs)
	listener := docker.Listen(t)
	go http.Serve(listener, proxy) //nolint:errcheck // it ends when the test closes the listener
	dockerPulls := func(img report.Image) int64 {
		docker.Must(t, "pull", listener.Addr().String()+"/app@"+img.Digest)
		return proxy.take(img)
	}
	assert.Equal(t, first.Size.Download, dockerPulls(first))
	assert.Equal(t, second.Update.ChainBytes, dockerPulls(second))
	assert.Equal(t, third.Update.ChainBytes, dockerPulls(third))

	front := httptest.NewServer(proxy)
	defer front.Close()
	ctr := startContainerd(p, programs)
	containerdPulls := func(img report.Image) int64 {
		p.must(filepath.Join(programs, "ctr"), append(ctr, "images", "pull", "--plain-http", front.Listener.Addr().String()+"/app@"+img.Digest)...)
		return proxy.take(img)
	}
	assert.Equal(t, first.Size.Download, containerdPulls(first))
	assert.Equal(t, second.Update.Bytes, containerdPulls(second))
	assert.Equal(t, third.Update.Bytes, containerdPulls(third))
}
