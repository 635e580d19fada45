package helper

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// streamBuffer is how much of a tar stream passes between the helper and the engine at a time.
const streamBuffer = 256 << 10

func serveMounts(m Mounts, _ []string) (int, error) {
	return 0, m.run(os.Stdin, os.Stdout)
}

// run does a job on cache mounts.
func (m Mounts) run(in io.Reader, out io.Writer) error {
	switch m.Do {
	case Measure:
		sizes := make([]int64, len(m.Dirs))
		for i, dir := range m.Dirs {
			sizes[i] = measure(dir)
		}
		return json.NewEncoder(out).Encode(sizes)
	case Open:
		return forEach(m.Dirs, func(dir string) error { return os.Chmod(dir, 0o777) })
	case Clear:
		return forEach(m.Dirs, emptyFolder)
	case Pack:
		return pack(m.Dirs[0], out)
	case Unpack:
		return unpack(m.Dirs[0], bufio.NewReaderSize(in, streamBuffer))
	default:
		return fmt.Errorf("unknown job %q", m.Do)
	}
}

// forEach goes on after a failure, and reports them all.
func forEach(dirs []string, do func(dir string) error) error {
	var errs []error
	for _, dir := range dirs {
		errs = append(errs, do(dir))
	}
	return errors.Join(errs...)
}

// emptyFolder leaves the folder itself, which is a mount point.
func emptyFolder(dir string) error {
	entries, err := os.ReadDir(dir)

	errs := []error{err}
	for _, entry := range entries {
		errs = append(errs, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return errors.Join(errs...)
}

// measure skips what it cannot read, since another build may be changing the cache.
func measure(dir string) int64 {
	var total int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func pack(dir string, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, streamBuffer)
	archive := tar.NewWriter(buffered)

	err := archive.AddFS(worthSaving{os.DirFS(dir).(fs.ReadLinkFS)})
	return errors.Join(err, archive.Close(), buffered.Flush())
}

// worthSaving is a cache without its sockets, pipes and devices. A tool's daemon may leave one, and AddFS refuses them.
type worthSaving struct{ fs.ReadLinkFS }

// ReadDir implements fs.ReadDirFS.
func (w worthSaving) ReadDir(name string) ([]fs.DirEntry, error) {
	const special = fs.ModeType &^ (fs.ModeDir | fs.ModeSymlink)

	entries, err := fs.ReadDir(w.ReadLinkFS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Type()&special != 0 }), err
}

// unpack restores a saved cache. It writes nothing outside dir, whatever the archive's names and symlinks say.
func unpack(dir string, r io.Reader) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The sender must get to finish, though there is only padding left.
			_, err = io.Copy(io.Discard, r)
			return err
		}
		if err != nil {
			return err
		}

		if err := unpackEntry(root, header, archive); err != nil {
			return err
		}
	}
}

// unpackEntry keeps a file that the mount already has, which is at least as fresh as the saved one.
func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if _, err := root.Lstat(name); err == nil {
		return nil
	}

	var err error
	switch header.Typeflag {
	case tar.TypeDir:
		err = root.Mkdir(name, 0o700)
	case tar.TypeSymlink:
		err = root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		err = unpackFile(root, name, content)
	default:
		return nil // a cache needs no other kind of file
	}
	if err != nil {
		return err
	}

	if err := root.Lchown(name, header.Uid, header.Gid); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return nil // a mode or a time would go to its target
	}
	return errors.Join(root.Chmod(name, header.FileInfo().Mode().Perm()), root.Chtimes(name, header.ModTime, header.ModTime))
}

// unpackFile leaves no part of a file behind, which a package manager might take for the whole.
func unpackFile(root *os.Root, name string, content io.Reader) error {
	const partial = ".layerproof-partial"

	f, err := root.Create(partial)
	if err != nil {
		return err
	}

	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	return root.Rename(partial, name)
}
