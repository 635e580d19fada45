package ondemand

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tonistiigi/fsutil"
)

// fetchPaths fetches some paths of a build context, then what their symlinks lead to, and so on until nothing is new.
func (m *mirror) fetchPaths(dir string, paths, excludes []string) error {
	everything := Filter{Exclude: excludes}
	if paths == nil || m.fetched[describe(dir, everything)] {
		return m.fetch(dir, everything)
	}

	context, err := fsutil.NewFS(dir)
	if err != nil {
		return err
	}

	asked := map[string]bool{}
	for missing := paths; len(missing) > 0; {
		if err := m.fetch(dir, Filter{Include: missing, Exclude: excludes}); err != nil {
			return err
		}
		if err := m.fetchParents(dir, missing, excludes); err != nil {
			return err
		}
		for _, name := range missing {
			asked[name] = true
		}

		followed, err := fsutil.FollowLinks(context, paths)
		if err != nil {
			return err
		}
		if followed == nil { // a symlink leads to the context itself
			return m.fetch(dir, everything)
		}
		missing = slices.DeleteFunc(followed, func(name string) bool { return asked[name] })
	}
	return nil
}

// fetchParents fetches the names on the way to some paths. One that is a symlink has not come with the paths, since a
// filter does not look through it.
func (m *mirror) fetchParents(dir string, paths, excludes []string) error {
	byDepth := map[int][]string{}
	for _, name := range paths {
		for parent := path.Dir(name); parent != "." && parent != "/"; parent = path.Dir(parent) {
			_, err := os.Lstat(filepath.Join(dir, parent))
			if err != nil || strings.ContainsAny(parent, "*?[") {
				depth := strings.Count(parent, "/") + 1
				byDepth[depth] = append(byDepth[depth], parent)
			}
		}
	}

	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		filter := Filter{Include: byDepth[depth], Exclude: append(slices.Clip(excludes), belowDepth(depth))}
		if err := m.fetch(dir, filter); err != nil {
			return err
		}
	}
	return nil
}
