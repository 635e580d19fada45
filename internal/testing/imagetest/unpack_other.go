//go:build !linux

package imagetest

import (
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Unpack fails, since a test that was not run has proved nothing.
func Unpack(t T, _ *oci.Image) map[string]Stat {
	require.FailNow(t, "umoci unpacks on Linux only")
	return nil
}
