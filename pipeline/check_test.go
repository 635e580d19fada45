package pipeline_test

import (
	"debug/elf"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func checkWith(t *testing.T, ref, checks string, opts pipeline.Options) *report.Run {
	t.Helper()
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{"c.yaml": "version: 1\nchecks:\n" + checks})

	result, err := pipeline.Check(t.Context(), ref, filepath.Join(dir, "c.yaml"), opts)
	require.NoError(t, err)
	return result
}

func TestTheCacheDoesNotMendADamagedImage(t *testing.T) {
	b := it.New(it.Layer{it.File("a", "as it was built")})
	blob := it.BlobPath(b.Layers[0].Digest)

	for want, damage := range map[string]func(name string) error{
		"truncated or altered": func(name string) error {
			return os.WriteFile(name, it.Layer{it.File("a", "as it is today!")}.Tar(), 0o644)
		},
		"open blob": os.Remove,
	} {
		dir := it.WriteFiles(t, t.TempDir(), it.Layout(t, b.OCI(t)))
		opts := pipeline.Options{CacheDir: t.TempDir(), Out: t.TempDir()}

		// Like a probe, pruning brings the layers into the cache. It needs no engine for that.
		_, err := pipeline.Prune(t.Context(), dir, pipeline.PruneOptions{Options: opts})
		require.NoError(t, err)
		require.NoError(t, damage(filepath.Join(dir, blob)))

		result := checkWith(t, dir, "  - run: [cat, /a]", opts)
		assert.False(t, result.Passed)
		require.Len(t, result.Errors, 1)
		assert.Contains(t, result.Errors[0].Message, want)

		_, err = pipeline.Prune(t.Context(), dir, pipeline.PruneOptions{Options: opts})
		assert.ErrorContains(t, err, want)
	}
}

// twoPlatforms is made by go-containerregistry, so that its shape is not our own.
func twoPlatforms(t *testing.T) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"}})
		require.NoError(t, err)

		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        mutate.Annotations(img, map[string]string{"for": architecture}).(v1.Image),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	return mutate.Annotations(index, map[string]string{"source": "shop"}).(v1.ImageIndex)
}

func TestThePlatformsAndAnnotationsOfAnIndex(t *testing.T) {
	index := twoPlatforms(t)

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	pushed := strings.TrimPrefix(server.URL, "http://") + "/shop:1"
	ref, err := name.ParseReference(pushed)
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(ref, index))

	flat, err := layout.Write(t.TempDir(), index)
	require.NoError(t, err)
	nested, err := layout.Write(t.TempDir(), empty.Index)
	require.NoError(t, err)
	require.NoError(t, nested.AppendIndex(index))

	for _, image := range []string{pushed, string(flat), string(nested)} {
		result := checkWith(t, image, `
  - platforms: [arm64, linux/amd64]
  - annotations: {source: shop, for: null}
  - {annotations: {for: arm64}, of: manifest}
  - platforms: linux/arm64
  - annotations: {source: other}
  - {absent: /a, when: {platform: amd64}}
`, pipeline.Options{CacheDir: t.TempDir(), Platforms: []string{"linux/arm64"}})
		require.Empty(t, result.Errors)

		checked := result.Images[0]
		var verdicts []report.Status
		for _, c := range checked.Checks {
			verdicts = append(verdicts, c.Status)
		}
		assert.Equal(t, []report.Status{report.Pass, report.Pass, report.Pass, report.Fail, report.Fail}, verdicts, image)
		assert.Equal(t, "the index lists [linux/amd64, linux/arm64]", checked.Checks[0].Evidence)
		assert.Len(t, checked.Skipped, 1)
	}
}

func TestCheckWarnsOfAnEntrypointForAnotherProcessor(t *testing.T) {
	b := it.New(it.Layer{it.ELF{Machine: elf.EM_AARCH64}.At("app")})
	b.Config.Config.Entrypoint = []string{"/app"}

	result := checkWith(t, it.WriteFiles(t, t.TempDir(), it.Layout(t, b.OCI(t))), "  - platforms: amd64", pipeline.Options{})
	assert.True(t, result.Passed)
	require.Len(t, result.Images[0].Warnings, 1)
	assert.Contains(t, result.Images[0].Warnings[0].Message, "it starts /app, which is built for arm64")
}
