package plan

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/ondemand"
)

// remote is where the files of a build context come from, if they are not all on the disk.
type remote struct {
	source *ondemand.Source
	// ignored is what the ignore file leaves out. Unlike Folder.Excludes it never grows, so nothing is fetched twice.
	ignored []string
}

func newRemote(source *ondemand.Source, ignored []string) remote {
	return remote{source: source, ignored: slices.Clone(ignored)}
}

// Fetch sees to it that some paths of the folder are on the disk. Nil stands for everything.
func (f *Folder) Fetch(paths []string) error {
	f.remote.source.Paths(f.Dir, paths, f.remote.ignored)
	return f.remote.source.Err()
}

// lstat finds a file that the ignore file has kept from being fetched, too.
func (f *Folder) lstat(hostPath string) (fs.FileInfo, error) {
	if info, err := os.Lstat(hostPath); err == nil {
		return info, nil
	}

	f.remote.source.Entry(hostPath)
	return os.Lstat(hostPath)
}

// contextDir is a build context as the reader of its ignore file sees it, before any of it has been fetched.
type contextDir struct {
	path   string
	source *ondemand.Source
}

func (d contextDir) hasFolder(name string) bool {
	path := filepath.Join(d.path, name)
	if filepath.IsLocal(name) {
		d.source.File(path)
	}

	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// glob gives nothing for a malformed pattern.
func (d contextDir) glob(pattern string) []string {
	if _, err := filepath.Match(pattern, ""); err != nil || !filepath.IsLocal(pattern) {
		return nil
	}

	if !strings.HasPrefix(pattern, "!") {
		d.source.Paths(d.path, []string{pattern}, []string{pattern + "/*"})
	}
	matches, _ := fs.Glob(os.DirFS(d.path), pattern) // the pattern is sound
	return matches
}
