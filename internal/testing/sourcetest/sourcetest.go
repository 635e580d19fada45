// Package sourcetest makes folders for tests, and copies of them that are filled on demand.
package sourcetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	fscopy "github.com/tonistiigi/fsutil/copy"

	"github.com/layerproof/layerproof/internal/ondemand"
)

// Write makes a folder of files, given by name. A content of "-> TARGET" makes a symlink.
func Write(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := TempDir(t)

	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))

		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

// TempDir gives a temporary folder by a path without symlinks.
func TempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return dir
}

// Origin copies from a folder with the library that BuildKit copies with.
func Origin(t *testing.T, dir string) ondemand.Origin {
	return func(folder string, filter ondemand.Filter, dest string) error {
		info := fscopy.CopyInfo{CopyDirContents: true, IncludePatterns: filter.Include, ExcludePatterns: filter.Exclude}
		return fscopy.Copy(t.Context(), filepath.Join(dir, folder), "/", dest, "/", fscopy.WithCopyInfo(info))
	}
}

// Mirror gives a Source for a folder, and the path of its copy.
func Mirror(t *testing.T, dir string) (*ondemand.Source, string) {
	t.Helper()
	source := &ondemand.Source{}
	root := filepath.Join(TempDir(t), "source")

	require.NoError(t, source.Add(root, Origin(t, dir)))
	return source, root
}

// Files lists the files and symlinks beneath a folder.
func Files(t *testing.T, dir string) []string {
	t.Helper()

	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	require.NoError(t, err)
	return names
}
