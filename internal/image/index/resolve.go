package index

import (
	"errors"
	"path"
	"strings"
)

// The reasons why a path does not resolve.
var (
	ErrNotExist = errors.New("no such file")
	ErrNotDir   = errors.New("a parent is not a folder")
	ErrLoop     = errors.New("too many levels of symbolic links")
)

const maxLinks = 40 // as in Linux

// Lstat finds p in the final view, without following its last component.
func (t *Tree) Lstat(p string) (*File, error) { return t.Resolve(p, t.Top(), false, nil) }

// Stat finds p in the final view, following every symlink.
func (t *Tree) Stat(p string) (*File, error) { return t.Resolve(p, t.Top(), true, nil) }

// Resolve finds p as the kernel would once the given layer is applied. Without follow, a symlink at p itself is the
// result. If searched is set, it is called with each folder in which a name is looked up.
func (t *Tree) Resolve(p string, layer int, follow bool, searched func(dir *File)) (*File, error) {
	at := t.root.At(layer)
	todo := strings.Split(p, "/")
	links := 0

	for len(todo) > 0 {
		name := todo[0]
		todo = todo[1:]

		if at.Type != Dir {
			return nil, ErrNotDir
		}
		if name == "" || name == "." {
			continue
		}
		if searched != nil {
			searched(at)
		}
		if name == ".." {
			if at.Node.parent != nil {
				at = at.Node.parent.At(layer)
			}
			continue
		}

		next := at.Node.children[name].At(layer)
		if next == nil {
			return nil, ErrNotExist
		}
		if next.Type != Symlink || (len(todo) == 0 && !follow) {
			at = next
			continue
		}

		// The symlink's target takes its place in the path.
		links++
		if links > maxLinks {
			return nil, ErrLoop
		}
		target := next.More().Link
		if target == "" {
			return nil, ErrNotExist
		}
		if path.IsAbs(target) {
			at = t.root.At(layer)
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return at, nil
}
