package plan

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	continuity "github.com/containerd/continuity/fs"
	"github.com/moby/patternmatcher"

	"github.com/layerproof/layerproof/internal/problem"
)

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
			pattern = path.Dir(before + "x") // the x stands for the name that ** starts or continues
		}
		paths = append(paths, path.Join(src, pattern))
	}
	return paths
}

// relative sorts the paths and drops their first slash. It gives nil, for everything, if the root is among them.
func relative(paths []string) []string {
	for i, p := range paths {
		paths[i] = strings.TrimPrefix(path.Join("/", p), "/")
		if paths[i] == "" {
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

// checkSources finds a missing source before anything is built. Each engine would find it late, and in its own words.
func (p *Plan) checkSources() error {
	for _, folder := range p.Folders() {
		if err := folder.Fetch(p.Reads(folder)); err != nil {
			return err
		}
	}

	var problems problem.List
	for _, n := range p.Nodes() {
		for i, in := range n.Inputs {
			if in.Folder == nil {
				continue
			}

			for _, src := range n.requiredSources(i) {
				if err := in.Folder.checkSource(src); err != nil {
					problems.Add(p.Errorf(n.Line(), "%v", err))
				}
			}
		}
	}
	return problems.Err()
}

// requiredSources lists what a node's copies must find in the input at an index. A wildcard may match nothing.
func (n *Node) requiredSources(input int) []string {
	var required []string
	for _, c := range n.Copies(input) {
		required = append(required, c.Src)
		required = append(required, c.RequiredPaths...)
	}
	return slices.DeleteFunc(required, hasWildcard)
}

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

func (f *Folder) checkSource(src string) error {
	name := strings.TrimPrefix(path.Clean(src), "/")
	dir, err := continuity.RootPath(f.Dir, path.Dir(name))
	if err != nil {
		return err
	}

	info, err := f.lstat(filepath.Join(dir, path.Base(name)))
	if err != nil {
		return fmt.Errorf("%q is not in the build context; sources are relative to the image's `context`, which defaults to the project file's folder", name)
	}
	if f.isLeftOut(name) {
		return fmt.Errorf("%q is Layerproof's own output, which is left out of every build context; keep a copy of it in another folder, and name that", name)
	}

	ignore, err := patternmatcher.New(f.Excludes)
	if err != nil {
		return err
	}
	// The root is never ignored, and a pattern with ! may bring back a part of any other folder.
	if name == "" || info.IsDir() && ignore.Exclusions() {
		return nil
	}
	if ignored, _ := ignore.MatchesOrParentMatches(name); ignored {
		return fmt.Errorf("%q is left out of the build context by the ignore file; remove the pattern, or the copy", name)
	}
	return nil
}
