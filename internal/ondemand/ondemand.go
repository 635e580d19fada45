// Package ondemand fills a local folder from one that is elsewhere, with only the files that are asked for.
//
// The Dagger module needs it: its source is in the engine, and most of a repository, such as .git and node_modules,
// is of no use to a build. So code that reads a file of the user's first asks a Source for it, and then reads the disk.
package ondemand

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// Filter selects files by patterns in the syntax of .dockerignore. Without Include, it starts from everything.
type Filter struct{ Include, Exclude []string }

// Origin copies what a filter selects of one of its folders to dest, an empty folder. It follows no symlink.
type Origin func(folder string, filter Filter, dest string) error

// Source is a set of folders that are filled on demand. It is safe for use by several goroutines.
//
// A nil Source does nothing, which suits the command line, where every file is on the disk already.
//
// Its methods give no errors, so that a reader needs only one more line. A file that could not be fetched then looks
// as if it did not exist, so nothing may be built or judged before Err has been asked.
type Source struct {
	mu       sync.Mutex
	mirrors  []*mirror
	failures []error
}

// Add makes root, which must not exist, the local copy of an origin.
func (s *Source) Add(root string, origin Origin) error {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.mirrors = append(s.mirrors, &mirror{root: root, origin: origin, fetched: map[string]bool{}})
	return os.Mkdir(root, 0o755)
}

// AddWhole names a folder that has all of its files already.
func (s *Source) AddWhole(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mirrors = append(s.mirrors, &mirror{root: dir})
}

// File fetches a file, and the symlinks that lead to it. A folder arrives empty. A path that does not exist is left
// for the reader to report.
func (s *Source) File(path string) {
	s.within(path, func(m *mirror) error {
		_, err := m.resolve(path)
		return err
	})
}

// Entry is File for a path whose last name is not to be followed if it is a symlink.
func (s *Source) Entry(path string) {
	s.within(path, func(m *mirror) error {
		dir, err := m.resolve(filepath.Dir(path))
		if err != nil || !isFolder(dir) {
			return err
		}
		return m.fetchEntry(dir, filepath.Base(path))
	})
}

// Tree fetches a file, or a folder with all that it holds.
func (s *Source) Tree(path string) { s.Paths(path, nil, nil) }

// Top fetches the first levels of a folder. The folders of the last level arrive empty.
func (s *Source) Top(dir string, levels int) { s.Paths(dir, nil, []string{belowDepth(levels)}) }

// Paths fetches what is at and beneath some paths of a build context, less what its excludes leave out. The paths may
// have wildcards, and nil stands for everything. Symlinks on their way are followed as BuildKit does, within the context.
func (s *Source) Paths(dir string, paths, excludes []string) {
	s.within(dir, func(m *mirror) error {
		resolved, err := m.resolve(dir)
		if err != nil || !isFolder(resolved) {
			return err
		}
		return m.fetchPaths(resolved, paths, excludes)
	})
}

// Err gives the failures since it was last asked.
func (s *Source) Err() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()

	err := errors.Join(s.failures...)
	s.failures = nil
	return err
}

// within runs fetch on the mirror that a path is in, and keeps its failure.
func (s *Source) within(path string, fetch func(*mirror) error) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()

	for _, m := range s.mirrors {
		if name, err := filepath.Rel(m.root, path); err == nil && filepath.IsLocal(name) {
			s.fail(fetch(m))
			return
		}
	}
	s.fail(errOutside)
}

func (s *Source) fail(err error) {
	// One mistake can lead to many paths outside the source, such as a context and its ignore file.
	isRepeat := errors.Is(err, errOutside) && errors.Is(errors.Join(s.failures...), errOutside)
	if err != nil && !isRepeat {
		s.failures = append(s.failures, err)
	}
}

var errOutside = errors.New("the project names a path outside its source; give a folder that holds all of its files as --source, " +
	"and the project file within that as --file, such as `--source . --file images/layerproof.yaml`")

// mirror is the local copy of one origin.
type mirror struct {
	root    string
	origin  Origin          // nil if nothing is missing
	fetched map[string]bool // by the request
}

// fetch copies a part of a folder, once. The folder is a local path without symlinks.
func (m *mirror) fetch(dir string, filter Filter) error {
	request := describe(dir, filter)
	if m.origin == nil || m.fetched[request] {
		return nil
	}

	arrivals, err := os.MkdirTemp(filepath.Dir(m.root), "arrivals")
	if err != nil {
		return err
	}
	defer os.RemoveAll(arrivals)

	folder := m.name(dir)
	if err := m.origin(folder, filter, arrivals); err != nil {
		return fmt.Errorf("read the folder %q of the source: %w", folder, err)
	}
	if err := merge(arrivals, dir); err != nil {
		return err
	}

	m.fetched[request] = true
	return nil
}

func describe(dir string, filter Filter) string {
	return fmt.Sprintf("%q %q %q", dir, filter.Include, filter.Exclude)
}

// name gives a local path as the origin knows it.
func (m *mirror) name(path string) string {
	return filepath.ToSlash(filepath.Clean("." + strings.TrimPrefix(path, m.root)))
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
