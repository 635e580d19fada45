package oci_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
)

func TestArchivesThatXzAndBzip2Compressed(t *testing.T) {
	img := imagetest.New(imagetest.Layer{imagetest.Sized("app", 50_000)}).OCI(t)
	plain := filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, oci.WriteArchive(t.Context(), plain, []*oci.Image{img}, nil))

	// read gives the digest of the image in a file, whose name does not give its format away.
	read := func(t *testing.T, data []byte) (string, error) {
		name := filepath.Join(t.TempDir(), "image")
		require.NoError(t, os.WriteFile(name, data, 0o600))

		local, err := oci.OpenLocal(t.Context(), name, "")
		if err != nil {
			return "", err
		}
		defer local.Close()
		return local.Images[0].Descriptor.Digest.String(), local.Images[0].VerifyLayer(t.Context(), 0)
	}

	// pbzip2 and pixz write several streams, as the last two do.
	for _, command := range []string{
		`xz < "$0"`,
		`xz -T2 --block-size=1000 --check=sha256 < "$0"`,
		`busybox bzip2 < "$0"`,
		`head -c 2000 "$0" | xz; tail -c +2001 "$0" | xz`,
		`head -c 2000 "$0" | busybox bzip2; tail -c +2001 "$0" | busybox bzip2`,
	} {
		t.Run(command, func(t *testing.T) {
			data, err := exec.CommandContext(t.Context(), "sh", "-ec", command, plain).Output()
			require.NoError(t, err)

			found, err := read(t, data)
			require.NoError(t, err)
			assert.Equal(t, img.Descriptor.Digest.String(), found)

			_, err = read(t, data[:len(data)/2])
			assert.Error(t, err, "a truncated archive")
		})
	}
}

func TestAMistypedArchiveIsNotSentToARegistry(t *testing.T) {
	for _, name := range []string{"app.tar.xz", "app.txz", "app.tar.bz2", "app.tbz2"} {
		assert.True(t, oci.LooksLikePath(name), name)
	}
}
