// Package sudo keeps a command that runs under sudo from leaving root's files to the user who called it.
package sudo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Caller is the user who ran sudo.
type Caller struct {
	uid, gid int
	watched  []watched
}

// watched is a path as it was before the command.
type watched struct {
	path string
	// missing are the folders above it that were not there.
	missing []string
	// roots has the paths at and beneath it that were root's already.
	roots map[string]bool
}

// FindCaller gives nil unless this process is root on behalf of another user.
func FindCaller(getenv func(string) string) *Caller {
	uid, uidErr := strconv.Atoi(getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(getenv("SUDO_GID"))
	if os.Geteuid() != 0 || uidErr != nil || gidErr != nil || uid == 0 {
		return nil
	}
	return &Caller{uid: uid, gid: gid}
}

// Holds reports whether a path is, or would be, somewhere within a folder of the caller's.
func (c *Caller) Holds(path string) bool {
	for _, dir := range upFrom(path) {
		if info, err := os.Stat(dir); err == nil && Owner(info) == c.uid {
			return true
		}
	}
	return false
}

// upFrom gives a path in full, and then each folder above it.
func upFrom(path string) []string {
	if full, err := filepath.Abs(path); err == nil {
		path = full
	}

	paths := []string{path}
	for filepath.Dir(path) != path {
		path = filepath.Dir(path)
		paths = append(paths, path)
	}
	return paths
}

// Owner gives the ID of the user who owns a file.
func Owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// Watch has HandBack give the caller what the command creates at a path. What root had there before stays root's. So does
// everything in a folder of the system's, such as /etc.
func (c *Caller) Watch(path string) {
	if exists(path) && !c.Holds(path) {
		return
	}

	paths := upFrom(path)
	w := watched{path: paths[0], roots: map[string]bool{}}
	for _, dir := range paths[1:] {
		if !exists(dir) {
			w.missing = append(w.missing, dir)
		}
	}

	_ = eachOfRoot(w.path, func(_ *os.Root, _, full string) error { // this visitor has no failure
		w.roots[full] = true
		return nil
	})
	c.watched = append(c.watched, w)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// HandBack gives the caller what is new at the watched paths.
func (c *Caller) HandBack() error {
	var errs []error
	for _, w := range c.watched {
		for _, dir := range w.missing {
			errs = append(errs, ignoreHarmless(os.Lchown(dir, c.uid, c.gid)))
		}
		errs = append(errs, c.give(w.path, w.roots))
	}
	return errors.Join(errs...)
}

// Give gives the caller all that root has at a path, however old.
func (c *Caller) Give(path string) error { return c.give(path, nil) }

func (c *Caller) give(path string, except map[string]bool) error {
	return eachOfRoot(path, func(dir *os.Root, name, full string) error {
		if except[full] {
			return nil
		}
		return ignoreHarmless(dir.Lchown(name, c.uid, c.gid))
	})
}

// ignoreHarmless passes over a file that is gone, and a file system without owners, such as FAT.
func ignoreHarmless(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// eachOfRoot visits what root owns at and beneath a path. Links beneath it may lead to a file of the system's, so it follows
// no symlink there, and passes over a file with several names.
func eachOfRoot(path string, visit func(dir *os.Root, name, full string) error) error {
	top, start := path, "."
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		top, start = filepath.Dir(path), filepath.Base(path)
	}

	dir, err := os.OpenRoot(top)
	if err != nil {
		return ignoreHarmless(err)
	}
	defer dir.Close()

	return fs.WalkDir(dir.FS(), start, func(name string, _ fs.DirEntry, _ error) error {
		// What cannot be read even by root was not written by this command.
		info, unreadable := dir.Lstat(name)
		if unreadable == nil && Owner(info) == 0 && (info.IsDir() || info.Sys().(*syscall.Stat_t).Nlink == 1) {
			return visit(dir, name, filepath.Join(top, name))
		}
		return nil
	})
}
