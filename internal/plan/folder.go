package plan

import (
	"context"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/tonistiigi/fsutil"

	"github.com/layerproof/layerproof/internal/ondemand"
)

// Folder is a build context.
type Folder struct {
	Dir      string   // absolute, without symlinks
	Excludes []string // in the syntax of .dockerignore
	// Cache keeps the digests of the folder's files from run to run. It may be nil.
	Cache Cache

	remote  remote
	leftOut map[string]bool // what Layerproof wrote here, by name

	mu        sync.Mutex
	snapshots map[string]*Snapshot // by the paths that they cover
}

// OpenFolder reads the first of the ignore files that exists, or else the folder's .dockerignore. The folders in ours,
// such as Layerproof's cache, are left out too.
func OpenFolder(dir string, ours []string, ignoreFiles ...string) (*Folder, error) {
	return OpenFolderFrom(nil, dir, ours, ignoreFiles...)
}

// OpenFolderFrom is OpenFolder for a folder whose files are fetched as they are needed.
func OpenFolderFrom(source *ondemand.Source, dir string, ours []string, ignoreFiles ...string) (*Folder, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}

	excludes, err := readIgnoreFile(contextDir{dir, source}, append(ignoreFiles, filepath.Join(dir, ".dockerignore")))
	if err != nil {
		return nil, err
	}

	f := &Folder{Dir: dir, Excludes: excludes, remote: newRemote(source, excludes)}
	for _, own := range ours {
		if name, ok := f.NameOf(own); ok {
			f.leaveOut(name)
		}
	}
	return f, nil
}

// NameOf gives the name that a path of the host has in the folder, if it lies beneath it.
func (f *Folder) NameOf(hostPath string) (string, bool) {
	if resolved, err := filepath.EvalSymlinks(hostPath); err == nil {
		hostPath = resolved
	}

	name, err := filepath.Rel(f.Dir, hostPath)
	return filepath.ToSlash(name), err == nil && name != "." && filepath.IsLocal(name)
}

// Follow adds to paths those that their symlinks lead to. Nil stands for everything.
func (f *Folder) Follow(paths []string) ([]string, error) {
	if paths == nil {
		return nil, nil
	}

	root, err := fsutil.NewFS(f.Dir)
	if err != nil {
		return nil, err
	}
	return fsutil.FollowLinks(root, paths)
}

// Walk visits what is at and beneath the paths, less the ignored files. It gives names relative to the folder.
func (f *Folder) Walk(ctx context.Context, paths []string, visit func(name string, d fs.DirEntry) error) error {
	root, err := fsutil.NewFS(f.Dir)
	if err != nil {
		return err
	}
	filtered, err := fsutil.NewFilterFS(root, &fsutil.FilterOpt{FollowPaths: paths, ExcludePatterns: f.Excludes})
	if err != nil {
		return err
	}

	return filtered.Walk(ctx, "", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return visit(filepath.ToSlash(name), d)
	})
}
