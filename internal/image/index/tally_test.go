package index

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/limits"
)

// The counts start near the limits, since ten million real headers take too long to parse in a test.
func TestTheLimitsHoldAcrossLayers(t *testing.T) {
	var layer bytes.Buffer
	tw := tar.NewWriter(&layer)
	require.NoError(t, tw.WriteHeader(&tar.Header{Name: "a", PAXRecords: map[string]string{xattrPrefix + "user.a": strings.Repeat("x", 1000)}}))
	require.NoError(t, tw.Close())
	for want, start := range map[string][2]int64{"10000000 entries": {limits.Entries - 1, 0}, "1 GiB of names, attributes": {0, limits.Text - 1500}} {
		opts := Options{Tally: &Tally{}}
		opts.Tally.entries.Store(start[0])
		opts.Tally.text.Store(start[1])
		_, err := Scan(bytes.NewReader(layer.Bytes()), opts)
		require.NoError(t, err)
		_, err = Scan(bytes.NewReader(layer.Bytes()), opts)
		require.ErrorContains(t, err, want)
	}
}

func TestImpliedFoldersCountAsEntries(t *testing.T) {
	tree := NewTree()
	tree.entries = limits.Entries - 3
	require.ErrorIs(t, tree.Apply([]Entry{{Path: "/a/b/c/d"}, {Path: "/e"}}), errTooMany)
}
