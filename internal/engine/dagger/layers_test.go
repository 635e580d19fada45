package dagger

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/plan"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// manifestPusher stands for Dagger's push alone, which the real engine cannot be made to get wrong.
type manifestPusher struct {
	Runtime[[]it.Layer]
	t       *testing.T
	service *httptest.Server
}

func (p *manifestPusher) Push(ctx context.Context, layers []it.Layer, reference string) error {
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

func TestAResultMustStartWithItsBasesLayers(t *testing.T) {
	first, second := it.Layer{it.File("first", "")}, it.Layer{it.File("second", "")}
	base := it.New(first, second).Scan(t)

	// Dagger gives the base's layers other digests than they came with.
	repacked := []it.Layer{{it.File("first", "").At(1)}, {it.File("second", "").At(1)}}
	own, foreign := it.Layer{it.File("own", "")}, it.Layer{it.File("foreign", "")}

	export := func(held, built []it.Layer) (engine.Export, error) {
		pusher := &manifestPusher{t: t}
		client := cacheservice.NewClient(func(token string) (string, error) {
			pusher.service = httptest.NewServer(cacheservice.Handler(nil, token))
			t.Cleanup(pusher.service.Close)
			return pusher.service.Listener.Addr().String(), nil
		})

		from := &plan.Node{Op: &pb.Op{}, Base: &plan.Base{Image: base}}
		run := &plan.Node{Op: &pb.Op{Op: &pb.Op_Exec{Exec: &pb.ExecOp{Mounts: []*pb.Mount{{Dest: "/"}}}}}, Inputs: []*plan.Node{from}}
		b := &build[[]it.Layer]{
			engine:  &Engine[[]it.Layer]{runtime: pusher, cacheService: client},
			request: engine.Build{Plan: &plan.Plan{Root: run}, Sink: fullSink{}},
			results: map[*plan.Node]*result[[]it.Layer]{from: {dir: held}, run: {dir: built}},
		}

		var export engine.Export
		err := b.export(t.Context(), &export)
		return export, err
	}

	sound, err := export(repacked, []it.Layer{repacked[0], repacked[1], own})
	require.NoError(t, err)
	assert.Equal(t, it.New(first, second, own).Config.RootFS.DiffIDs, sound.DiffIDs)

	for name, built := range map[string][]it.Layer{
		"another layer": {repacked[0], foreign, own},
		"another order": {repacked[1], repacked[0], own},
		"flattened":     {own},
	} {
		_, err := export(repacked, built)
		require.ErrorContains(t, err, "does not start with the layers of", name)
	}

	_, err = export(repacked[:1], []it.Layer{repacked[0], foreign, own})
	assert.ErrorContains(t, err, "the engine holds 1 layers")
}
