package plan

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	continuity "github.com/containerd/continuity/fs"
	"github.com/moby/patternmatcher"
	"github.com/tonistiigi/fsutil"

	"github.com/layerproof/layerproof/internal/problem"
)

// Folder is a build context.
type Folder struct {
	Dir      string   // absolute, without symlinks
	Excludes []string // in the syntax of .dockerignore
	// Cache keeps the digests of the folder's files from run to run. It may be nil.
	Cache Cache

	leftOut map[string]bool // what Layerproof wrote here, by name

	mu        sync.Mutex
	snapshots map[string]*Snapshot // by the paths that they cover
}

// OpenFolder reads the first of the ignore files that exists, or else the folder's .dockerignore. The folders in ours,
// such as Layerproof's cache, are left out too.
func OpenFolder(dir string, ours []string, ignoreFiles ...string) (*Folder, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}

	excludes, err := readIgnoreFile(dir, append(ignoreFiles, filepath.Join(dir, ".dockerignore")))
	if err != nil {
		return nil, err
	}

	f := &Folder{Dir: dir, Excludes: excludes}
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

// Reads lists the paths, with wildcards, that a node reads of the input at an index. Nil stands for everything.
func (n *Node) Reads(input int) []string {
	var paths []string
	for _, c := range n.Copies(input) {
		paths = append(paths, sources(c.Src, c.IncludePatterns)...)
	}
	for _, m := range n.Op.GetExec().GetMounts() {
		if m.Input == int64(input) {
			paths = append(paths, m.Selector)
		}
	}
	return relative(paths)
}

// sources narrows a copy with --parents, whose source is the pivot, to the fixed start of each pattern.
func sources(src string, includes []string) []string {
	if len(includes) == 0 {
		return []string{src}
	}
	var paths []string
	for _, pattern := range includes {
		if before, _, deep := strings.Cut(pattern, "**"); deep {
			pattern = path.Dir(before + "x")
		}
		paths = append(paths, path.Join(src, pattern))
	}
	return paths
}

func relative(paths []string) []string {
	for i, p := range paths {
		if paths[i] = strings.TrimPrefix(path.Join("/", p), "/"); paths[i] == "" {
			return nil
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Reads lists the paths that the whole plan reads of a folder. Nil stands for everything.
func (p *Plan) Reads(folder *Folder) []string {
	var paths []string
	for _, n := range p.Nodes() {
		for i, in := range n.Inputs {
			if in.Folder != folder {
				continue
			}
			reads := n.Reads(i)
			if reads == nil {
				return nil
			}
			paths = append(paths, reads...)
		}
	}
	return relative(paths)
}

// Folders lists the build contexts that the plan reads.
func (p *Plan) Folders() []*Folder {
	var folders []*Folder
	for _, n := range p.Nodes() {
		if n.Folder != nil && !slices.Contains(folders, n.Folder) {
			folders = append(folders, n.Folder)
		}
	}
	return folders
}

// folderRef gives the reference that a folder stands in for, or "" for the image's own context.
func (p *Plan) folderRef(folder *Folder) string {
	for _, base := range p.Bases {
		if base.Folder == folder {
			return base.Ref
		}
	}
	return ""
}

// describe names a file of a build context so that it is not taken for one of another context.
func (p *Plan) describe(folder *Folder, name string) string {
	if ref := p.folderRef(folder); ref != "" {
		return name + " in " + ref
	}
	return name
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
	if err == nil {
		root, err = fsutil.NewFilterFS(root, &fsutil.FilterOpt{FollowPaths: paths, ExcludePatterns: f.Excludes})
	}
	if err != nil {
		return err
	}
	return root.Walk(ctx, "", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return visit(filepath.ToSlash(name), d)
	})
}

// checkSources finds a missing source before anything is built. Each engine would find it late, and in its own words.
func (p *Plan) checkSources() error {
	var problems problem.List
	for _, n := range p.Nodes() {
		for i, in := range n.Inputs {
			for _, c := range n.Copies(i) {
				for _, src := range append([]string{c.Src}, c.RequiredPaths...) {
					if in.Folder == nil || strings.ContainsAny(src, `*?[\`) {
						continue
					}
					if err := in.Folder.check(src); err != nil {
						problems.Add(p.Errorf(n.Line(), "%v", err))
					}
				}
			}
		}
	}
	return problems.Err()
}

func (f *Folder) check(src string) error {
	name := strings.TrimPrefix(path.Clean(src), "/")
	dir, err := continuity.RootPath(f.Dir, path.Dir(name))
	if err != nil {
		return err
	}
	info, err := os.Lstat(filepath.Join(dir, path.Base(name)))
	if err != nil {
		return fmt.Errorf("%q is not in the build context; sources are relative to the image's `context`, which defaults to the project file's folder", name)
	}
	if f.isLeftOut(name) {
		return fmt.Errorf("%q is Layerproof's own output, which is left out of every build context; keep a copy of it in another folder, and name that", name)
	}

	ignore, err := patternmatcher.New(f.Excludes)
	if err != nil || name == "" || info.IsDir() && ignore.Exclusions() {
		return err
	}
	if ignored, _ := ignore.MatchesOrParentMatches(name); ignored {
		return fmt.Errorf("%q is left out of the build context by the ignore file; remove the pattern, or the copy", name)
	}
	return nil
}
