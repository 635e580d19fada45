package seal_test

import (
	"context"
	"io"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/seal"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

var largeLayer = it.Layer{it.Dir("app").At(100), it.Dir("app/lib").At(100), it.Sized("app/lib/large", 1<<20).At(100), it.File("app/lock", "v1").At(100)}

func TestALaterEditLeavesAPrunedLayerAsItWas(t *testing.T) {
	it.SkipUnlessRoot(t)

	for name, edits := range map[string][2]it.Layer{
		"a file in its folder": {
			{it.Dir("app").At(200), it.File("app/note", "one").At(200)},
			{it.Dir("app").At(300), it.File("app/note", "two").At(300)},
		},
		"a file that was the same as its own": {
			{it.Dir("app").At(200), it.File("app/lock", "v1").At(200)},
			{it.Dir("app").At(300), it.File("app/lock", "v2").At(300)},
		},
		"that, with all times fixed": {
			{it.Dir("app").At(100), it.File("app/lock", "v1").At(100)},
			{it.Dir("app").At(100), it.File("app/lock", "v2").At(100)},
		},
		"the mode of its folder": {
			{it.Dir("app").At(100), it.Dir("app/lib").At(100).Mode(0o750)},
			{it.Dir("app").At(100), it.Dir("app/lib").At(100).Mode(0o700)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var digests []digest.Digest
			for _, last := range edits {
				source := it.New(largeLayer, last).OCI(t)
				_, pruned, _ := importAndPrune(t, pruneStore(t), source, 0, seal.Gzip)

				assert.Equal(t, it.Unpack(t, source), it.Unpack(t, pruned.OCI()))
				digests = append(digests, pruned.OCI().Manifest.Layers[0].Digest)
			}
			assert.Equal(t, digests[0], digests[1])
		})
	}
}

// watchedStorage fails a test that reads a blob of the large layer's size.
type watchedStorage struct {
	blobcache.Storage
	t *testing.T
}

func (s watchedStorage) Blobs(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
	assert.Less(s.t, desc.Size, int64(1<<20), "the large layer was read again")
	return s.Storage.Blobs(ctx, desc)
}

func TestALayerThatStaysAsItWasIsNotPrunedAgain(t *testing.T) {
	cache := pruneStore(t)
	importAndPrune(t, cache, it.New(largeLayer, it.Layer{it.Dir("app").At(200), it.File("app/note", "one")}).OCI(t), 0, seal.Gzip)

	cache.Storage = watchedStorage{cache.Storage, t}
	edited := it.New(largeLayer, it.Layer{it.Dir("app").At(300), it.File("app/note", "two")}).OCI(t)
	_, pruned, _ := importAndPrune(t, cache, edited, 0, seal.Gzip)

	note, err := pruned.Tree().Stat("/app/note")
	require.NoError(t, err)
	content, err := pruned.ReadFile(t.Context(), note)
	require.NoError(t, err)
	assert.Equal(t, "two", string(content))
}

func TestLayersWithTheSameHeadersAndOtherContentAreToldApart(t *testing.T) {
	it.SkipUnlessRoot(t)

	cache := pruneStore(t)

	for _, content := range []string{"one", "two"} {
		source := it.New(it.Layer{it.File("note", content)}).OCI(t)
		_, pruned, _ := importAndPrune(t, cache, source, 0, seal.Gzip)
		assert.Equal(t, it.Unpack(t, source), it.Unpack(t, pruned.OCI()))
	}
}
