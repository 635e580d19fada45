package caches

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	continuity "github.com/containerd/continuity/fs"
	"github.com/moby/patternmatcher"

	"github.com/layerproof/layerproof/internal/plan"
)

// maxFileSize is how much of a file the rules look at.
const maxFileSize = 1 << 20

// fileFinder reads the wanted files of build contexts. It looks at each source once, and at nothing beside it, so a
// step costs the same however many others there are. A file that cannot be read is left for the build to report.
type fileFinder struct {
	wanted map[string]bool
	found  map[source][]file
}

// source is a path of a build context, with wildcards.
type source struct {
	folder  *plan.Folder
	pattern string
}

func newFileFinder(wanted map[string]bool) *fileFinder {
	return &fileFinder{wanted: wanted, found: map[source][]file{}}
}

// broughtBy gives the wanted files that a node copies or mounts.
func (f *fileFinder) broughtBy(ctx context.Context, n *plan.Node) ([]file, error) {
	var files []file
	for i, in := range n.Inputs {
		if in.Folder == nil {
			continue
		}

		patterns := n.Reads(i)
		if patterns == nil {
			patterns = []string{"."}
		}
		for _, pattern := range patterns {
			found, err := f.find(ctx, source{in.Folder, pattern})
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
		}

		// A copy may give a file another name.
		for _, c := range n.Copies(i) {
			if name := path.Base(c.Dest); f.wanted[name] && !strings.HasSuffix(c.Dest, "/") {
				files = append(files, readFile(in.Folder, c.Src, name)...)
			}
		}
	}
	return files, nil
}

func (f *fileFinder) find(ctx context.Context, src source) ([]file, error) {
	if files, ok := f.found[src]; ok {
		return files, nil
	}
	ignore, err := patternmatcher.New(src.folder.Excludes)
	if err != nil {
		return nil, err
	}

	var files []file
	visit := func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() && !f.wanted[path.Base(name)] {
			return ctx.Err()
		}

		ignored, _ := ignore.MatchesOrParentMatches(name)
		switch {
		case !d.IsDir() && !ignored:
			files = append(files, readFile(src.folder, name, path.Base(name))...)
		case d.IsDir() && name != "." && (ignored && !ignore.Exclusions() || d.Name() == "node_modules" || d.Name() == ".git"):
			return fs.SkipDir
		}
		return ctx.Err()
	}

	root, err := os.OpenRoot(src.folder.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	names, _ := fs.Glob(root.FS(), src.pattern) // a bad pattern fails the copy
	for _, name := range names {
		if err := fs.WalkDir(root.FS(), name, visit); err != nil {
			return nil, err
		}
	}
	f.found[src] = files
	return files, nil
}

// readFile gives a regular file of a build context under a name, or nothing.
func readFile(folder *plan.Folder, src, name string) []file {
	resolved, err := continuity.RootPath(folder.Dir, filepath.FromSlash(src))
	if err != nil {
		return nil
	}
	if info, err := os.Stat(resolved); err != nil || !info.Mode().IsRegular() {
		return nil
	}

	opened, err := os.Open(resolved)
	if err != nil {
		return nil
	}
	defer opened.Close()

	data, _ := io.ReadAll(io.LimitReader(opened, maxFileSize))
	return []file{{name, string(data)}}
}
