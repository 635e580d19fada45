package pins_test

import (
	"io"
	"log"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	testregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/internal/publish/registry"
)

// startRegistry gives a client, and a tag in a registry that runs in this process.
func startRegistry(t *testing.T) (*registry.Client, string) {
	t.Helper()
	server := httptest.NewServer(testregistry.New(testregistry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)

	client := registry.New(registry.Options{Keychain: authn.NewMultiKeychain()})
	return client, server.Listener.Addr().String() + "/base:1"
}

// push points the tag at a new index for amd64 and arm64, and gives the digests as go-containerregistry has them.
func push(t *testing.T, ref, release string) lockfile.Entry {
	t.Helper()
	digests := map[string]lockfile.Digest{}
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		config := &v1.ConfigFile{OS: "linux", Architecture: architecture, Author: release, RootFS: v1.RootFS{Type: "layers"}}
		img, err := mutate.ConfigFile(empty.Image, config)
		require.NoError(t, err)
		digest, err := img.Digest()
		require.NoError(t, err)

		digests["linux/"+architecture] = lockfile.Digest(digest.String())
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}

	tag, err := name.NewTag(ref)
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(tag, index))
	digest, err := index.Digest()
	require.NoError(t, err)
	return lockfile.Entry{Index: lockfile.Digest(digest.String()), Platforms: digests}
}

func TestAPinHasTheIndexAndEveryPlatform(t *testing.T) {
	client, ref := startRegistry(t)
	want := push(t, ref, "first")

	got, err := pins.Resolver{Registry: client}.Pin(t.Context(), ref)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	_, err = pins.Resolver{Registry: client}.Pin(t.Context(), ref+"-missing")
	assert.ErrorAs(t, err, &pins.UnreadError{})
}

func TestOnlyThePinnedIndexProvesADigest(t *testing.T) {
	client, tag := startRegistry(t)
	old := push(t, tag, "old")
	current := push(t, tag, "current")
	oldAMD, oldARM, currentAMD := old.Platforms["linux/amd64"], old.Platforms["linux/arm64"], current.Platforms["linux/amd64"]

	at := func(d lockfile.Digest) string { return tag + "@" + string(d) }
	// lockWith pins a reference to the old index, and claims a digest for amd64 unless that is empty.
	lockWith := func(ref string, amd64 lockfile.Digest) *lockfile.Lock {
		entry := lockfile.Entry{Index: old.Index, Platforms: map[string]lockfile.Digest{"linux/arm64": oldARM}}
		if amd64 != "" {
			entry.Platforms["linux/amd64"] = amd64
		}

		lock := &lockfile.Lock{}
		lock.Set(ref, entry)
		return lock
	}

	for name, c := range map[string]struct {
		ref     string
		lock    *lockfile.Lock
		locked  bool
		want    lockfile.Digest
		refusal string
	}{
		"no lock follows the tag":          {ref: tag, want: currentAMD},
		"a pin outlasts its tag":           {ref: tag, lock: lockWith(tag, oldAMD), locked: true, want: oldAMD},
		"a written index that is pinned":   {ref: at(old.Index), lock: lockWith(tag, oldAMD), want: oldAMD},
		"a written image that is pinned":   {ref: at(oldAMD), lock: lockWith(tag, oldAMD), want: oldAMD},
		"a platform that the lock lacks":   {ref: tag, lock: lockWith(tag, ""), want: oldAMD},
		"the same, with --locked":          {ref: tag, lock: lockWith(tag, ""), locked: true, refusal: "has no digest for"},
		"no pin, with --locked":            {ref: tag, locked: true, refusal: "is not in layerproof.lock"},
		"a pin of another platform":        {ref: tag, lock: lockWith(tag, oldARM), refusal: "for the wrong platform, linux/arm64"},
		"a pin from another index":         {ref: tag, lock: lockWith(tag, currentAMD), refusal: "does not list it"},
		"a written digest beside the lock": {ref: at(currentAMD), lock: lockWith(tag, oldAMD), refusal: "the Dockerfile gives"},
		"a written digest that moved":      {ref: at(current.Index), lock: lockWith(at(old.Index), oldAMD), refusal: "changed in the Dockerfile"},
		"another platform's manifest":      {ref: at(oldARM), refusal: "is the manifest for linux/arm64"},
	} {
		t.Run(name, func(t *testing.T) {
			resolver := pins.Resolver{Registry: client, Lock: c.lock, Locked: c.locked}
			got, err := resolver.Resolve(t.Context(), c.ref, ocispec.Platform{OS: "linux", Architecture: "amd64"})
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}

			require.NoError(t, err)
			assert.EqualValues(t, c.want, got.Image.Descriptor.Digest)
			assert.Equal(t, c.lock != nil, got.Pinned)
		})
	}
}

func TestAMissingPlatformIsToldWithThoseThatThereAre(t *testing.T) {
	client, ref := startRegistry(t)
	push(t, ref, "first")

	_, err := pins.Resolver{Registry: client}.Resolve(t.Context(), ref, ocispec.Platform{OS: "linux", Architecture: "s390x"})
	require.ErrorContains(t, err, "no image for linux/s390x, only for linux/amd64, linux/arm64")
}
