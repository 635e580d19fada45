// Package foldertar carries a folder as one tar stream, with its modes, times, links and extended attributes.
//
// Unlike the libraries that unpack layers, it takes no name for a whiteout and refuses no symlink, since a build
// context may have either.
package foldertar

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tonistiigi/fsutil"
	"github.com/tonistiigi/fsutil/types"
	"golang.org/x/sys/unix"
)

// Verb has the helper pack the folder that follows it into the file that follows that.
const Verb = "pack-folder"

const (
	bufferSize  = 256 << 10
	xattrPrefix = "SCHILY.xattr."
)

// Pack writes what a folder holds to a file.
func Pack(ctx context.Context, dir, file string) error {
	// A tar header rounds a time to the nearest second, while a layer has the second in which it lies.
	truncateTime := func(_ string, stat *types.Stat) fsutil.MapResult {
		stat.ModTime -= stat.ModTime % int64(time.Second)
		return fsutil.MapResultKeep
	}

	folder, err := fsutil.NewFS(dir)
	if err != nil {
		return err
	}
	folder, err = fsutil.NewFilterFS(folder, &fsutil.FilterOpt{Map: truncateTime})
	if err != nil {
		return err
	}

	out, err := os.Create(file)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, bufferSize)
	err = fsutil.WriteTar(ctx, folder, buffered)
	return errors.Join(err, buffered.Flush(), out.Close())
}

// Unpack fills an empty folder from a file that Pack wrote.
func Unpack(file, dir string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()

	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	var headers []*tar.Header
	archive := tar.NewReader(bufio.NewReaderSize(in, bufferSize))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}

		if err := create(root, header, archive); err != nil {
			return err
		}
		headers = append(headers, header)
	}

	// A folder comes after its files, since making those changes its time, and its mode may forbid that.
	for _, header := range slices.Backward(headers) {
		if err := setMetadata(filepath.Join(dir, header.Name), header); err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
	return nil
}

func create(root *os.Root, header *tar.Header, content io.Reader) error {
	name := filepath.Clean(header.Name)

	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(name, 0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(header.Linkname, name)
	case tar.TypeFifo:
		return unix.Mkfifo(filepath.Join(root.Name(), name), 0o600)
	case tar.TypeReg:
		f, err := root.Create(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	default:
		return fmt.Errorf("%s is a device, which a module cannot make; add it to .dockerignore", name)
	}
}

func setMetadata(path string, header *tar.Header) error {
	if header.Typeflag == tar.TypeLink {
		return nil // it shares that of its target
	}

	for key, value := range header.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrPrefix); ok {
			_ = unix.Lsetxattr(path, name, []byte(value), 0) // as Dagger's own export does, for those that need privileges
		}
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := os.Chmod(path, header.FileInfo().Mode()); err != nil {
			return err
		}
	}

	modified := unix.NsecToTimeval(header.ModTime.UnixNano())
	return unix.Lutimes(path, []unix.Timeval{modified, modified})
}
