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
)

func tendMounts(m Mounts, _ []string) (int, error) {
	switch m.Do {
	case Measure:
		sizes := make([]int64, len(m.Dirs))
		for i, dir := range m.Dirs {
			sizes[i] = measure(dir)
		}
		return 0, json.NewEncoder(os.Stdout).Encode(sizes)
	case Open:
		var errs []error
		for _, dir := range m.Dirs {
			errs = append(errs, os.Chmod(dir, 0o777))
		}
		return 0, errors.Join(errs...)
	case Clear:
		var errs []error
		for _, dir := range m.Dirs {
			entries, err := os.ReadDir(dir)
			errs = append(errs, err)
			for _, e := range entries {
				errs = append(errs, os.RemoveAll(filepath.Join(dir, e.Name())))
			}
		}
		return 0, errors.Join(errs...)
	case Pack:
		out := bufio.NewWriterSize(os.Stdout, 256<<10)
		tw := tar.NewWriter(out)
		return 0, errors.Join(tw.AddFS(os.DirFS(m.Dirs[0])), tw.Close(), out.Flush())
	case Unpack:
		return 0, unpack(m.Dirs[0], bufio.NewReaderSize(os.Stdin, 256<<10))
	}
	return 0, fmt.Errorf("unknown job %q", m.Do)
}

// measure skips what it cannot read, since another build may be changing the cache.
func measure(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// unpack keeps the files that the mount already has, which are at least as fresh as the saved ones.
func unpack(dir string, r io.Reader) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for tr := tar.NewReader(r); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, r)
			return err
		}
		if err != nil {
			return err
		}
		name := path.Clean(h.Name)
		if _, err := root.Lstat(name); err == nil {
			continue
		}
		switch h.Typeflag {
		case tar.TypeDir:
			err = root.Mkdir(name, 0o700)
		case tar.TypeSymlink:
			err = root.Symlink(h.Linkname, name)
		case tar.TypeReg:
			err = unpackFile(root, name, tr)
		default:
			continue
		}
		if err == nil {
			err = root.Lchown(name, h.Uid, h.Gid)
		}
		if err == nil && h.Typeflag != tar.TypeSymlink {
			err = errors.Join(root.Chmod(name, h.FileInfo().Mode().Perm()), root.Chtimes(name, h.ModTime, h.ModTime))
		}
		if err != nil {
			return err
		}
	}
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
