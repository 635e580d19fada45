package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// It runs alone, since the cache cannot be cleared while another run is using it.
func TestABaseIsFetchedOnceUntilTheCacheIsCleared(t *testing.T) {
	s := newServer(true)
	defer s.Close()
	base := imageOf(native, v1.Config{}, regular("from", s.address+time.Now().String(), 0o644))
	require.NoError(t, crane.Push(base, s.address+"/base:1"))
	layers, err := base.Layers()
	require.NoError(t, err)
	blob, err := layers[0].Digest()
	require.NoError(t, err)
	fetched := func() int { return len(s.seen("GET /v2/base/blobs/" + blob.String())) }

	p := newProject(t, "-- Dockerfile --\nFROM OWN/base:1\nCOPY note /\n-- note --\nNONCE\n", "OWN", s.address)
	p.servers = append(p.servers, s)
	first := p.run(0).image("app")
	assert.Equal(t, first.Digest, p.run(0).image("app").Digest)
	assert.Equal(t, 1, fetched())

	if p.dagger {
		assert.Regexp(t, "^freed [1-9]", p.exits(0, p.call("clear-cache")).stdout)
	} else {
		p.must("layerproof", "cache", "clear")
	}
	again := p.run(0)
	assert.Equal(t, 2, fetched())
	assert.Equal(t, report.Cached, again.step("app", 2).Status)
	assert.Equal(t, first.Digest, again.image("app").Digest)
}

func TestALayerIsSealedWhileLaterStepsRun(t *testing.T) {
	t.Parallel()
	s, cache := newServer(true), t.TempDir()
	defer s.Close()
	// The last step ends well only once the first one's layer is in the cache.
	s.intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		blobs, _ := filepath.Glob(cache + "/blobs/sha256/*")
		if !slices.ContainsFunc(blobs, func(blob string) bool { info, err := os.Stat(blob); return err == nil && info.Size() > 20_000_000 }) {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	p := commandLineProject(t, `
-- Dockerfile --
FROM BUSYBOX
RUN sleep 1 && head -c 20000000 /dev/urandom > /data # NONCE
RUN timeout 120 sh -c 'until wget -qO- `+s.address+`; do sleep 0.1; done' && echo last > /last
`)
	p.env = []string{"LAYERPROOF_CACHE=" + cache}
	r := p.run(0)
	assert.EqualValues(t, 20_000_000, *r.step("app", 2).Bytes)
	assert.Equal(t, "last\n", p.file("app", "/last"))

	p.edit("Dockerfile", "echo last > /last", "exit 7")
	p.edit("Dockerfile", "sleep 1", "sleep 1.1")
	assert.Contains(t, p.run(2).printed, "failed: exit code 7", "an export that is cut short must not hide the step's failure")
}
