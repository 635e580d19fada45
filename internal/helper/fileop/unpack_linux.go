package fileop

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"os"
	"syscall"

	continuity "github.com/containerd/continuity/fs"
	"github.com/moby/go-archive"
	"github.com/moby/go-archive/compression"
	fscopy "github.com/tonistiigi/fsutil/copy"
	"github.com/ulikunitz/xz"
)

// xzMagic starts every xz stream.
const xzMagic = "\xfd7zXZ\x00"

// unpack extracts an archive for ADD. It reports false for a source that is no archive, which ADD then copies.
func unpack(source, name, target, dest string, owner *fscopy.User, info fscopy.CopyInfo) (bool, error) {
	name, err := continuity.RootPath(source, name)
	if err != nil {
		return false, err
	}
	if !isArchive(name) {
		return false, nil
	}

	dest, err = continuity.RootPath(target, dest)
	if err != nil {
		return false, err
	}
	if _, err := fscopy.MkdirAll(dest, 0o755, info.Chown, info.Utime); err != nil {
		return false, err
	}

	options := &archive.TarOptions{BestEffortXattrs: true}
	if owner != nil {
		options.ChownOpts = &archive.ChownOpts{UID: owner.UID, GID: owner.GID}
	}
	return true, decompress(name, func(r io.Reader) error {
		return chrooted(dest, func() error { return archive.Unpack(r, "/", options) })
	})
}

// isArchive goes by a file's content, not its name, as Docker does.
func isArchive(name string) bool {
	info, err := os.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}

	err = decompress(name, func(r io.Reader) error {
		_, err := tar.NewReader(r).Next()
		return err
	})
	return err == nil
}

// decompress hands read the content of a file, which need not be compressed.
func decompress(name string, read func(io.Reader) error) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReader(f)

	// For xz the library would run a program, and this container has none.
	if head, _ := r.Peek(len(xzMagic)); string(head) == xzMagic {
		stream, err := xz.NewReader(r)
		if err != nil {
			return err
		}
		return read(stream)
	}

	stream, err := compression.DecompressStream(r)
	if err != nil {
		return err
	}
	defer stream.Close()
	return read(stream)
}

// chrooted has an archive's absolute symlinks resolve within the destination, as they do in BuildKit.
func chrooted(dir string, work func() error) error {
	outside, err := os.Open("/")
	if err != nil {
		return err
	}
	defer outside.Close()

	if err := errors.Join(syscall.Chroot(dir), os.Chdir("/")); err != nil {
		return err
	}
	err = work()

	// The folder that was opened before is the way back to the real root.
	return errors.Join(err, outside.Chdir(), syscall.Chroot("."))
}
