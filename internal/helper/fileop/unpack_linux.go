package fileop

import (
	"archive/tar"
	"bufio"
	"bytes"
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

// unpack reports false for a source that is no archive, which ADD then copies.
func unpack(source, name, target, dest string, user *fscopy.User, info fscopy.CopyInfo) (bool, error) {
	name, err := continuity.RootPath(source, name)
	if err != nil || !isArchive(name) {
		return false, err
	}
	if dest, err = continuity.RootPath(target, dest); err != nil {
		return false, err
	}
	if _, err := fscopy.MkdirAll(dest, 0o755, info.Chown, info.Utime); err != nil {
		return false, err
	}
	options := &archive.TarOptions{BestEffortXattrs: true}
	if user != nil {
		options.ChownOpts = &archive.ChownOpts{UID: user.UID, GID: user.GID}
	}
	return true, decompress(name, func(r io.Reader) error {
		return chrooted(dest, func() error { return archive.Unpack(r, "/", options) })
	})
}

func isArchive(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode().IsRegular() && decompress(name, func(r io.Reader) error {
		_, err := tar.NewReader(r).Next()
		return err
	}) == nil
}

func decompress(name string, read func(io.Reader) error) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReader(f)
	// The library would run an xz program, and this container has none.
	if head, _ := r.Peek(6); bytes.Equal(head, []byte("\xfd7zXZ\x00")) {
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
	return errors.Join(work(), outside.Chdir(), syscall.Chroot("."))
}
