package dagger

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/engine/dagger/spans"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/plan"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// manifestPusher stands for Dagger's push alone, which the real engine cannot be made to get wrong.
type manifestPusher struct {
	Runtime[[]it.Layer]
	t       *testing.T
	service *httptest.Server
	pushes  int
}

func (p *manifestPusher) Push(ctx context.Context, layers []it.Layer, reference string) error {
	p.pushes++
	_, repository, _ := strings.Cut(reference, "/")
	manifest := bytes.NewReader(it.New(layers...).OCI(p.t).RawManifest)

	request, err := http.NewRequestWithContext(ctx, http.MethodPut, p.service.URL+"/v2/"+repository+"/manifests/latest", manifest)
	require.NoError(p.t, err)
	response, err := p.service.Client().Do(request)
	require.NoError(p.t, err)
	return response.Body.Close()
}

// fullSink has every layer already.
type fullSink struct{}

func (fullSink) Wants(digest.Digest) bool                             { return false }
func (fullSink) Take(context.Context, digest.Digest, io.Reader) error { return nil }
func (fullSink) Approve(context.Context, engine.Export) error         { return nil }

var (
	first, second = it.Layer{it.File("first", "")}, it.Layer{it.File("second", "")}
	own, foreign  = it.Layer{it.File("own", "")}, it.Layer{it.File("foreign", "")}

	// Dagger gives the base's layers other digests than they came with.
	repacked = []it.Layer{{it.File("first", "").At(1)}, {it.File("second", "").At(1)}}
)

// exporter exports the result of one RUN on a base of two layers. Its cache lasts from one export to the next.
type exporter struct {
	t      *testing.T
	pusher *manifestPusher
	engine *Engine[[]it.Layer]
}

func newExporter(t *testing.T) exporter {
	t.Helper()
	cache, err := blobcache.Open(t.TempDir(), blobcache.DefaultLimit)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })

	pusher := &manifestPusher{t: t}
	client := cacheservice.NewClient(func(token string) (string, error) {
		pusher.service = httptest.NewServer(cacheservice.Handler(cache, token))
		t.Cleanup(pusher.service.Close)
		return pusher.service.Listener.Addr().String(), nil
	})
	return exporter{t, pusher, &Engine[[]it.Layer]{runtime: pusher, cacheService: client, spans: spans.New(noop.Tracer{})}}
}

// export takes the layers that the engine holds for the base and for the result, and when the RUN ended.
func (e exporter) export(held, built []it.Layer, ended time.Time) ([]digest.Digest, error) {
	from := &plan.Node{Op: &pb.Op{}, Base: &plan.Base{Image: it.New(first, second).Scan(e.t)}}
	run := &plan.Node{Op: &pb.Op{Op: &pb.Op_Exec{Exec: &pb.ExecOp{Mounts: []*pb.Mount{{Dest: "/"}}}}}, Inputs: []*plan.Node{from}}
	b := &build[[]it.Layer]{
		engine:  e.engine,
		request: engine.Build{Plan: &plan.Plan{Root: run}, Sink: fullSink{}},
		results: map[*plan.Node]*result[[]it.Layer]{from: {dir: held}, run: {dir: built, ended: ended}},
	}

	var export engine.Export
	err := b.export(e.t.Context(), &export)
	return export.DiffIDs, err
}

func TestAResultMustStartWithItsBasesLayers(t *testing.T) {
	sound, err := newExporter(t).export(repacked, []it.Layer{repacked[0], repacked[1], own}, time.Now())
	require.NoError(t, err)
	assert.Equal(t, it.New(first, second, own).Config.RootFS.DiffIDs, sound)

	for name, built := range map[string][]it.Layer{
		"another layer": {repacked[0], foreign, own},
		"another order": {repacked[1], repacked[0], own},
		"flattened":     {own},
	} {
		_, err := newExporter(t).export(repacked, built, time.Now())
		require.ErrorContains(t, err, "does not start with the layers of", name)
	}

	_, err = newExporter(t).export(repacked[:1], []it.Layer{repacked[0], foreign, own}, time.Now())
	assert.ErrorContains(t, err, "the engine holds 1 layers")
}

func TestOnlyWhatWasNotExportedBeforeIsPushed(t *testing.T) {
	e := newExporter(t)
	packedAgain := []it.Layer{{it.File("first", "").At(2)}, {it.File("second", "").At(2)}}

	for _, step := range []struct {
		name   string
		held   []it.Layer
		top    it.Layer
		ended  time.Time
		pushes int
	}{
		{"the first build", repacked, own, time.Unix(1, 0), 2},
		{"the same, out of the engine's cache", repacked, own, time.Unix(1, 0), 0},
		{"a step that ran again", repacked, foreign, time.Unix(1, 1), 1},
		{"a base that the engine packed otherwise", packedAgain, own, time.Unix(2, 0), 2},
		{"a result that no step made", packedAgain, own, time.Time{}, 1},
		{"another of those", packedAgain, foreign, time.Time{}, 1},
	} {
		e.pusher.pushes = 0
		layers, err := e.export(step.held, append(slices.Clone(step.held), step.top), step.ended)

		require.NoError(t, err, step.name)
		assert.Equal(t, it.New(first, second, step.top).Config.RootFS.DiffIDs, layers, step.name)
		assert.Equal(t, step.pushes, e.pusher.pushes, step.name)
	}
}
