package seal_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/plan"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

var baseLayer = it.Layer{it.Dir("dev"), it.Dir("proc"), it.Dir("sys")}

// planOnBase plans instructions that follow a FROM of one layer.
func planOnBase(t *testing.T, instructions string, args map[string]string) *plan.Plan {
	base := it.New(baseLayer).Scan(t)
	platform := base.OCI().Platform()
	input := plan.Input{
		File: "Dockerfile", Dockerfile: []byte("FROM base\n" + instructions), Args: args,
		Context: &plan.Folder{Dir: t.TempDir()}, Platform: platform, BuildPlatform: platform,
	}

	p, err := plan.Build(t.Context(), input, func(context.Context, string, ocispec.Platform) (*plan.Base, error) {
		return &plan.Base{Config: base.OCI().Config, Image: base}, nil
	})
	require.NoError(t, err)
	return p
}

func newSealer(cache *blobcache.Store, p *plan.Plan, secret string) *seal.Sealer {
	return seal.New(cache, p, seal.Options{Compression: seal.None, MountRoot: "/dev/layerproof", Secrets: map[string][]byte{"token": []byte(secret)}})
}

// send hands the sealer the layers that it wants, of an image that starts with the base's layer.
func send(t *testing.T, s *seal.Sealer, layers ...it.Layer) engine.Export {
	var export engine.Export
	img := it.New(append([]it.Layer{baseLayer}, layers...)...).OCI(t)
	require.NoError(t, export.Collect(t.Context(), img, s))
	return export
}

func storedBlobs(t *testing.T, cache *blobcache.Store) []os.DirEntry {
	blobs, err := os.ReadDir(filepath.Join(cache.Dir(), "blobs", "sha256"))
	require.NoError(t, err)
	return blobs
}

func TestABlobThatDoesNotMatchItsDigestIsRefused(t *testing.T) {
	promised, sent := it.Layer{it.File("note", "one")}.Tar(), it.Layer{it.File("note", "two")}.Tar()

	for name, compress := range map[string]func([]byte) []byte{"tar": bytes.Clone, "gzip": it.Gzip, "zstd": it.Zstd} {
		for _, args := range []map[string]string{nil, {"SOURCE_DATE_EPOCH": "1000"}} {
			t.Run(fmt.Sprint(name, args), func(t *testing.T) {
				cache := pruneStore(t)
				s := newSealer(cache, planOnBase(t, "RUN make", args), "")
				blob := digest.FromBytes(compress(promised))

				require.ErrorIs(t, s.Take(t.Context(), blob, bytes.NewReader(compress(sent))), oci.ErrDamaged)
				assert.Empty(t, storedBlobs(t, cache))
				assert.True(t, s.Wants(blob))

				require.NoError(t, s.Take(t.Context(), blob, bytes.NewReader(compress(promised))))
				assert.False(t, s.Wants(blob))
			})
		}
	}
}

func TestAResultMustStandOnItsBase(t *testing.T) {
	s := newSealer(pruneStore(t), planOnBase(t, "RUN make", nil), "")

	var export engine.Export
	onAnotherBase := it.New(it.Layer{it.Dir("other")}, it.Layer{it.File("note", "")}).OCI(t)
	require.NoError(t, export.Collect(t.Context(), onAnotherBase, s))
	require.ErrorContains(t, s.Approve(t.Context(), export), "does not start with the layers of")

	assert.ErrorContains(t, s.Approve(t.Context(), send(t, s)), "the engine made 1 layers, where the base has 1 and the Dockerfile adds 1")
}

func TestASecretIsFoundInEveryPartOfAnEntry(t *testing.T) {
	secret := rand.Text()

	for name, entry := range map[string]it.Entry{
		"content":   it.File("leak", strings.Repeat("x", 128<<10-5)+secret),
		"name":      it.Dir("cache-" + secret),
		"link":      it.Symlink("leak", "/"+secret),
		"attribute": it.File("leak", "").Xattr("user.url", "https://example.invalid/"+secret),
	} {
		t.Run(name, func(t *testing.T) {
			cache := pruneStore(t)
			s := newSealer(cache, planOnBase(t, "RUN --mount=type=secret,id=token make", nil), secret)

			err := s.Approve(t.Context(), send(t, s, it.Layer{entry}))
			require.ErrorAs(t, err, new(*seal.LeakError))
			assert.NotContains(t, err.Error(), secret)

			require.NoError(t, s.Close())
			assert.Empty(t, storedBlobs(t, cache))
		})
	}
}

func TestASealedLayerOutlivesAChangeOfSecret(t *testing.T) {
	cache := pruneStore(t)
	p := planOnBase(t, "RUN --mount=type=secret,id=token make\nRUN echo postgres > /word", nil)

	first := newSealer(cache, p, "postgres")
	export := send(t, first, it.Layer{it.File("made", "clean")}, it.Layer{it.File("word", "postgres")})
	_, _, err := first.Seal(t.Context(), "app", export, nil)
	require.NoError(t, err)
	require.NoError(t, first.Close())

	second := newSealer(cache, p, rand.Text())
	for _, blob := range export.Blobs {
		assert.False(t, second.Wants(blob))
	}
}
