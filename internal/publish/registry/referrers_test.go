package registry_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/publish/registry"
)

func TestEveryPageOfReferrersIsReadAndNoneIsTakenAtItsWord(t *testing.T) {
	n := newNetwork(t)
	h := n.add("localhost", nil)
	client := n.client(nil)

	subject := oci.Describe(ocispec.MediaTypeImageManifest, []byte("subject"))
	other := oci.Describe(ocispec.MediaTypeImageManifest, []byte("other"))
	note := func(text string) registry.Artifact { return registry.Artifact{Type: "text/plain", Data: []byte(text)} }
	require.NoError(t, client.Attach(t.Context(), repository, subject, note("one"), note("two")))
	require.NoError(t, client.Attach(t.Context(), repository, other, note("about another image")))

	entries := []ocispec.Descriptor{{MediaType: ocispec.MediaTypeImageManifest, Digest: other.Digest, ArtifactType: "text/plain"}} // not there
	for _, d := range []ocispec.Descriptor{other, subject} {
		data, err := crane.Manifest(h.back.Listener.Addr().String() + "/app:sha256-" + d.Digest.Encoded())
		require.NoError(t, err)
		var index ocispec.Index
		require.NoError(t, json.Unmarshal(data, &index))
		entries = append(entries, index.Manifests...)
	}

	// From here on the registry has the API, and gives one of all those entries on each page.
	h.fault = func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, "/referrers/") {
			return false
		}
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		if page+1 < len(entries) {
			w.Header().Set("Link", "<"+r.URL.Path+"?page="+strconv.Itoa(page+1)+`>; rel="next"`)
		}
		w.Header().Set("Content-Type", ocispec.MediaTypeImageIndex+"; charset=utf-8")
		assert.NoError(t, json.NewEncoder(w).Encode(ocispec.Index{Manifests: entries[page : page+1]}))
		return true
	}

	files, err := client.AttachedFiles(t.Context(), repository, subject, "text/plain")
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("one"), []byte("two")}, files)
	assert.Len(t, h.seen("?page="), 3)
}
