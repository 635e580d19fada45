package foldertar_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/engine/dagger/foldertar"
	"github.com/layerproof/layerproof/internal/testing/sourcetest"
)

func describe(t *testing.T, dir string) (entries []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)

		content, _ := os.ReadFile(filepath.Join(dir, name))
		target, _ := os.Readlink(filepath.Join(dir, name))
		entries = append(entries, fmt.Sprintf("%s %s %d %q %q", name, info.Mode(), info.ModTime().Unix(), content, target))
		return nil
	})
	require.NoError(t, err)
	return entries[1:]
}

func TestAFolderArrivesAsItWas(t *testing.T) {
	dir := sourcetest.Write(t, map[string]string{
		"bin/tool": "program", "empty": "", ".wh.name": "no whiteout", "a/b/out": "-> ../../../absent", "a/near": "-> ../bin/tool",
	})
	require.NoError(t, os.Link(filepath.Join(dir, "bin/tool"), filepath.Join(dir, "same")))
	require.NoError(t, os.Chmod(filepath.Join(dir, "bin/tool"), 0o755|fs.ModeSetuid))
	for _, name := range []string{"bin", "a/b", "empty"} {
		require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(1e9, 9e8)))
	}

	file, copied := filepath.Join(t.TempDir(), "folder.tar"), t.TempDir()
	require.NoError(t, foldertar.Pack(t.Context(), dir, file))
	require.NoError(t, foldertar.Unpack(file, copied))
	assert.Equal(t, describe(t, dir), describe(t, copied))

	tool, err := os.Stat(filepath.Join(copied, "bin/tool"))
	require.NoError(t, err)
	same, err := os.Stat(filepath.Join(copied, "same"))
	require.NoError(t, err)
	assert.True(t, os.SameFile(tool, same))
}
