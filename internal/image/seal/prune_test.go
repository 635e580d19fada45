package seal_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func pruneStore(t *testing.T) *blobcache.Store {
	cache, err := blobcache.Open(t.TempDir(), blobcache.DefaultLimit)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })
	return cache
}

func importAndPrune(t it.T, cache *blobcache.Store, source *oci.Image, keep int, c seal.Compression) (before, after *image.Image, saved []report.Pruned) {
	before, err := seal.Import(t.Context(), cache, "test", source)
	require.NoError(t, err)
	after, saved, err = seal.Prune(t.Context(), cache, before, keep, c)
	require.NoError(t, err)
	return before, after, saved
}

func TestPruneKeepsTheFileSystem(t *testing.T) {
	it.SkipUnlessRoot(t)

	cache := pruneStore(t)
	it.Property(t, 40, func(t *rapid.T) {
		layers := it.Stack(t)
		source, keep := it.New(layers...).OCI(t), rapid.IntRange(0, len(layers)-1).Draw(t, "keep")
		before, after, saved := importAndPrune(t, cache, source, keep, seal.None)
		require.Equal(t, it.WithoutImplied(before, it.Unpack(t, source)), it.WithoutImplied(before, it.Unpack(t, after.OCI())))
		require.Equal(t, it.View(before), it.View(after))

		require.Len(t, after.Layers(), len(layers), "the history has an entry for each")
		files := it.Layout(t, after.OCI())
		for i, l := range after.LayerSizes() {
			if i < keep {
				require.Equal(t, string(layers[i].Tar()), files[it.BlobPath(after.OCI().Manifest.Layers[i].Digest)])
			} else {
				require.Zero(t, l.Hidden)
			}
		}
		total := after.Sizes().Stored
		for _, s := range saved {
			total += s.Bytes
		}
		require.Equal(t, before.Sizes().Stored, total)
	})
}

func TestPruneFoldsAChownIntoTheLayerOfTheContent(t *testing.T) {
	source := it.New(
		it.Layer{it.Dir("app"), it.File("app/main", "content"), it.Link("app/alias", "app/main"), it.File("app/conf", "old"), it.Sized("cache/x", 100)},
		it.Layer{it.Dir("app").Owner(7, 7), it.File("app/main", "content").Owner(7, 7), it.Link("app/alias", "app/main"), it.File("app/conf", "new")},
		it.Layer{it.File("app/main", "content").Owner(7, 7).Mode(0o555), it.Link("app/alias", "app/main"), it.Whiteout("cache")},
	).OCI(t)
	_, after, saved := importAndPrune(t, pruneStore(t), source, 0, seal.Gzip)
	main, err := after.Tree().Stat("/app/main")
	require.NoError(t, err)
	assert.Equal(t, []any{int32(0), uint32(7), uint16(0o555)}, []any{main.Layer, main.UID, main.Mode})
	conf, err := after.Tree().Stat("/app/conf")
	require.NoError(t, err)
	assert.EqualValues(t, 1, conf.Layer, "another content of the same size is no chown")
	assert.Empty(t, after.Layers()[2])
	assert.Equal(t, []report.Pruned{
		{Origin: report.Origin{Layer: 1, Instruction: "RUN step 1"}, Bytes: 103},
		{Origin: report.Origin{Layer: 2, Instruction: "RUN step 2"}, Bytes: 7},
		{Origin: report.Origin{Layer: 3, Instruction: "RUN step 3"}, Bytes: 7},
	}, saved)

	it.SkipUnlessRoot(t)
	assert.Equal(t, it.Unpack(t, source), it.Unpack(t, after.OCI()))
}

func TestPruneGivesTheSameBytesAndKeepsTheConfig(t *testing.T) {
	built := it.Many(40, 2).OCI(t)
	var config map[string]any
	require.NoError(t, json.Unmarshal(built.RawConfig, &config))
	config["x-vendor"] = "kept"
	source, err := oci.New(it.JSON(config), built.Manifest.Layers, map[string]string{"a": "b"}, built.Blobs)
	require.NoError(t, err)
	for _, c := range []seal.Compression{seal.Gzip, seal.Zstd} {
		cache := pruneStore(t)
		_, first, _ := importAndPrune(t, cache, source, 0, c)
		assert.Contains(t, string(first.OCI().RawConfig), `"x-vendor":"kept"`)
		assert.Equal(t, map[string]string{"a": "b"}, first.OCI().Manifest.Annotations)
		for _, cache := range []*blobcache.Store{cache, pruneStore(t)} {
			_, again, _ := importAndPrune(t, cache, source, 0, c)
			assert.Equal(t, first.OCI().Descriptor.Digest, again.OCI().Descriptor.Digest)
			assert.Equal(t, it.View(first), it.View(again))
		}
	}
}
