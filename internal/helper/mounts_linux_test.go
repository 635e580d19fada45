package helper

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeTree makes a folder of files, from their content by name.
func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()

	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()

	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

func assertEmptyFolder(t *testing.T, dir string) {
	t.Helper()

	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func save(t *testing.T, dir string) []byte {
	t.Helper()

	var saved bytes.Buffer
	require.NoError(t, Mounts{Do: Pack, Dirs: []string{dir}}.run(nil, &saved))
	return saved.Bytes()
}

func restore(dir string, saved []byte) error {
	return Mounts{Do: Unpack, Dirs: []string{dir}}.run(bytes.NewReader(saved), io.Discard)
}

func TestARestoredCacheHasItsFilesModesTimesAndLinks(t *testing.T) {
	cache := writeTree(t, map[string]string{"bin/tool": "a program"})
	tool := filepath.Join(cache, "bin/tool")
	modified := time.Unix(1700000000, 0)
	require.NoError(t, os.Chmod(tool, 0o751))
	require.NoError(t, os.Chtimes(tool, modified, modified))
	require.NoError(t, os.Symlink("/nowhere", filepath.Join(cache, "link")))
	require.NoError(t, os.Mkdir(filepath.Join(cache, "empty"), 0o755))

	restored := t.TempDir()
	require.NoError(t, restore(restored, save(t, cache)))

	assert.Equal(t, "a program", readFile(t, restored, "bin/tool"))
	assert.DirExists(t, filepath.Join(restored, "empty"))

	info, err := os.Stat(filepath.Join(restored, "bin/tool"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o751), info.Mode())
	assert.Equal(t, modified.Unix(), info.ModTime().Unix())

	link, err := os.Readlink(filepath.Join(restored, "link"))
	require.NoError(t, err)
	assert.Equal(t, "/nowhere", link)
}

func TestSavingLeavesOutTheSocketsAndPipesThatAToolLeftBehind(t *testing.T) {
	cache := writeTree(t, map[string]string{"daemon/registry": "kept"})
	require.NoError(t, syscall.Mkfifo(filepath.Join(cache, "pipe"), 0o600))
	require.NoError(t, syscall.Mknod(filepath.Join(cache, "daemon/socket"), syscall.S_IFSOCK|0o600, 0))

	restored := t.TempDir()
	require.NoError(t, restore(restored, save(t, cache)))

	assert.Equal(t, "kept", readFile(t, restored, "daemon/registry"))
	assert.NoFileExists(t, filepath.Join(restored, "pipe"))
	assert.NoFileExists(t, filepath.Join(restored, "daemon/socket"))
}

func TestRestoringKeepsWhatTheCacheAlreadyHas(t *testing.T) {
	saved := save(t, writeTree(t, map[string]string{"a/index": "old", "a/package": "saved"}))
	cache := writeTree(t, map[string]string{"a/index": "new"})

	require.NoError(t, restore(cache, saved))
	assert.Equal(t, "new", readFile(t, cache, "a/index"))
	assert.Equal(t, "saved", readFile(t, cache, "a/package"))
}

func TestACutOffArchiveLeavesNoPartOfAFile(t *testing.T) {
	saved := save(t, writeTree(t, map[string]string{"package": strings.Repeat("x", 1<<16)}))
	cache := t.TempDir()

	require.ErrorIs(t, restore(cache, saved[:len(saved)/2]), io.ErrUnexpectedEOF)
	assertEmptyFolder(t, cache)
}

func TestRestoringWritesNothingOutsideTheCache(t *testing.T) {
	for name, headers := range map[string][]tar.Header{
		"a name that climbs": {{Name: "../outside/file", Typeflag: tar.TypeReg}},
		"a symlink":          {{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../outside"}, {Name: "link/file", Typeflag: tar.TypeReg}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			cache, outside := filepath.Join(dir, "cache"), filepath.Join(dir, "outside")
			require.NoError(t, os.Mkdir(cache, 0o755))
			require.NoError(t, os.Mkdir(outside, 0o755))

			var saved bytes.Buffer
			archive := tar.NewWriter(&saved)
			for _, header := range headers {
				header.Uid = os.Getuid()
				header.Gid = os.Getgid()
				require.NoError(t, archive.WriteHeader(&header))
			}
			require.NoError(t, archive.Close())

			require.ErrorContains(t, restore(cache, saved.Bytes()), "escapes")
			assertEmptyFolder(t, outside)
		})
	}
}

func TestMeasureCountsTheRegularFilesOfEachCache(t *testing.T) {
	cache := writeTree(t, map[string]string{"a": "123", "b/c": "4567"})
	require.NoError(t, os.Symlink("a", filepath.Join(cache, "link")))

	var sizes bytes.Buffer
	job := Mounts{Do: Measure, Dirs: []string{cache, t.TempDir(), filepath.Join(cache, "missing")}}
	require.NoError(t, job.run(nil, &sizes))
	assert.JSONEq(t, "[7, 0, 0]", sizes.String())
}

func TestClearGoesOnAfterAFailure(t *testing.T) {
	cache := writeTree(t, map[string]string{".hidden": "", "b/c": ""})

	job := Mounts{Do: Clear, Dirs: []string{filepath.Join(cache, "missing"), cache}}
	require.ErrorIs(t, job.run(nil, io.Discard), fs.ErrNotExist)
	assertEmptyFolder(t, cache)
}

func TestOpenLetsAnyUserWrite(t *testing.T) {
	cache := t.TempDir()
	require.NoError(t, Mounts{Do: Open, Dirs: []string{cache}}.run(nil, io.Discard))

	info, err := os.Stat(cache)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o777), info.Mode().Perm())
}
