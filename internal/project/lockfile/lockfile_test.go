package lockfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/project/lockfile"
)

var (
	one, two = "sha256:" + strings.Repeat("1", 64), "sha256:" + strings.Repeat("2", 64)
	sample   = "version: 1\nimages:\n  debian:trixie:\n    index: " + one + "\n    platforms:\n      linux/amd64: " + two + "\n"
)

func readText(t *testing.T, text string) (*lockfile.Lock, error) {
	file := filepath.Join(t.TempDir(), lockfile.File)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return lockfile.Read(file)
}

func TestALockMeansTheSameHoweverItIsSpelt(t *testing.T) {
	want, err := readText(t, sample)
	require.NoError(t, err)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		strings.Replace(sample, "debian", "docker.io/library/debian", 1),
		strings.Replace(sample, "linux/amd64", "linux/x86_64", 1),
	} {
		got, err := readText(t, text)
		require.NoError(t, err)
		assert.Equal(t, string(want.Text()), string(got.Text()))
	}
}

func TestADamagedLockNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"": "layerproof.lock: expected a mapping",
		strings.Replace(sample, two, "sha256:22", 1):                                 `layerproof.lock:6: linux/amd64: "sha256:22" is not a digest`,
		strings.Replace(sample, "linux/amd64", "win\"dows", 1):                       `layerproof.lock:4: "win\"dows" is not a Linux platform`,
		sample + strings.Replace(sample, "version: 1\nimages:\n  ", "  library/", 1): "debian:trixie is pinned twice",
	} {
		_, err := readText(t, text)
		require.ErrorContains(t, err, want)
	}
}

func FuzzLock(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := readText(t, text)
		if err != nil {
			require.ErrorContains(t, err, lockfile.File)
			return
		}
		again, err := readText(t, string(lock.Text()))
		require.NoError(t, err)
		assert.Equal(t, string(lock.Text()), string(again.Text()))
	})
}
