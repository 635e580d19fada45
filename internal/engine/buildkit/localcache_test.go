package buildkit

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/moby/buildkit/client/ociindex"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func engineWithLayerCaches(t *testing.T, from, to []string) *Engine {
	imports, exports, err := parseLayerCaches(from, to)
	require.NoError(t, err)
	return &Engine{layerFrom: imports, layerTo: exports}
}

// The manual gives these names, and users' saved caches have them.
func TestEachImageHasItsOwnEntryInALayerCache(t *testing.T) {
	for given, want := range map[string][2]string{
		"registry.example/cache":                        {"ref", "registry.example/cache:latest-web-arm-v7"},
		"type=registry,ref=registry.example/cache:main": {"ref", "registry.example/cache:main-web-arm-v7"},
		"type=local,dest=folder":                        {"tag", "layerproof-web-arm-v7"},
		"type=local,dest=folder,tag=main":               {"tag", "main-web-arm-v7"},
		"type=gha,url=http://127.0.0.1,token=none":      {"scope", "layerproof-web-arm-v7"},
		"type=s3,name=main;next":                        {"name", "main-web-arm-v7;next-web-arm-v7"},
	} {
		e := engineWithLayerCaches(t, nil, []string{given})
		assert.Equal(t, want[1], scopeLayerCaches(e.layerTo, "web-arm-v7")[0].Attrs[want[0]], given)
	}
}

func TestALocalLayerCacheNeedsItsFolder(t *testing.T) {
	_, _, err := parseLayerCaches(nil, []string{"type=local,src=folder"})
	require.ErrorContains(t, err, "type=local,dest=FOLDER")

	_, _, err = parseLayerCaches([]string{"type=local,dest=folder"}, nil)
	require.ErrorContains(t, err, "type=local,src=FOLDER")
}

func TestManyBuildsReadAndWriteOneLocalLayerCache(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "layers")
	e := engineWithLayerCaches(t, []string{"type=local,src=" + dir}, []string{"type=local,dest=" + dir})

	// build ends as BuildKit's client does, and gives the digest that it would have imported.
	build := func(name string) (imported string) {
		caches, err := e.openLayerCaches(t.Context(), name)
		if !assert.NoError(t, err) { //nolint:testifylint // require may not be called from another goroutine
			return ""
		}
		defer caches.close()

		export := caches.exports[0].Attrs
		manifest := ocispec.Descriptor{Digest: digest.FromString(name)}
		assert.NoError(t, ociindex.NewStoreIndex(export["dest"]).Put(manifest, ociindex.Tag(export["tag"])))
		assert.NoError(t, caches.commit(t.Context()))

		if len(caches.imports) == 0 {
			return ""
		}
		return caches.imports[0].Attrs["digest"]
	}

	var builds sync.WaitGroup
	for i := range 30 {
		builds.Go(func() {
			name := fmt.Sprint("image", i)
			assert.Empty(t, build(name))
			assert.Equal(t, digest.FromString(name).String(), build(name))
		})
	}
	builds.Wait()

	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	assert.Equal(t, []string{"blobs", "index.json", "oci-layout"}, names)
}
