package pipeline_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func TestSizeAndCheckMeasureAnUpdate(t *testing.T) {
	base := it.Layer{it.Sized("base", 50_000)}
	after := it.New(base, it.Layer{it.Sized("app", 9000)})
	old := it.WriteFiles(t, t.TempDir()+"/a=b", it.Layout(t, it.New(base).OCI(t)))
	image := it.WriteFiles(t, t.TempDir(), it.Layout(t, after.OCI(t)))

	for _, since := range []string{old, "app=" + old} {
		size, err := pipeline.Size(t.Context(), image, pipeline.SizeOptions{Options: pipeline.Options{Since: []string{since}}})
		require.NoError(t, err)
		assert.Equal(t, old, size.Update.Since)
		assert.Equal(t, after.Layers[1].Size, size.Update.Bytes)
	}

	const budgets = "  - budget: {update: 20kB}\n  - budget: {update: 9kB}\n"
	checked := checkWith(t, image, budgets, pipeline.Options{Since: []string{old}}).Images[0]
	assert.Equal(t, after.Layers[1].Size, checked.Update.Bytes)
	assert.Equal(t, report.Pass, checked.Checks[0].Status)
	require.Equal(t, report.Fail, checked.Checks[1].Status)
	assert.Equal(t, "RUN step 2", checked.Checks[1].Findings[0].Origin.Instruction)

	alone := checkWith(t, image, budgets, pipeline.Options{}).Images[0]
	assert.Nil(t, alone.Update)
	assert.Equal(t, report.Error, alone.Status)
	assert.Contains(t, alone.Checks[0].Error, "--since")

	for want, since := range map[string][]string{"give --since once": {old, old}, "this one is empty": {"app="}, "--since: ": {old + "/missing.tar"}} {
		_, err := pipeline.Size(t.Context(), image, pipeline.SizeOptions{Options: pipeline.Options{Since: since}})
		assert.ErrorContains(t, err, want)
	}
}

func TestSinceIsCheckedBeforeAnyBuild(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	old := strings.TrimPrefix(server.URL, "http://") + "/shop:1"
	ref, err := name.ParseReference(old)
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(ref, twoPlatforms(t)))

	dir := it.WriteFiles(t, t.TempDir(), map[string]string{
		"Dockerfile":      "FROM scratch\nLABEL a=b\n",
		"layerproof.yaml": "version: 1\nimages:\n  web: {dockerfile: Dockerfile}\n  worker: {dockerfile: Dockerfile}\n",
	})
	plan := func(platforms string, since ...string) error {
		_, err := pipeline.Plan(t.Context(), pipeline.Options{File: dir, CacheDir: t.TempDir(), Platforms: strings.Fields(platforms), Since: since})
		return err
	}

	require.ErrorContains(t, plan("amd64", old), "say which image it is for")
	require.ErrorContains(t, plan("amd64", "wbe="+old), `the project has no image "wbe"`)
	require.ErrorContains(t, plan("amd64", "web="+old, "web="+old), "given twice for web")
	require.ErrorContains(t, plan("amd64", "web="+old+"0"), http.StatusText(http.StatusNotFound))
	require.ErrorContains(t, plan("s390x", "web="+old), "has no image for linux/s390x")
	assert.NoError(t, plan("amd64 s390x", "web="+old), "a platform may be new")
}
