package oci

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// files is a folder or an archive, read in place.
type files interface {
	open(name string) (io.ReadCloser, error)
	Close() error
}

// openFiles opens a folder or an archive, or standard input for "-".
func openFiles(ctx context.Context, name string) (files, error) {
	if name == "-" {
		return spool(ctx, os.Stdin)
	}

	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no such file or folder")
	}
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		root, err := os.OpenRoot(name)
		return folder{root: root}, err
	}

	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() && isUncompressed(f) {
		return listArchive(f)
	}

	defer f.Close()
	return spool(ctx, f)
}

func isUncompressed(f *os.File) bool {
	head := make([]byte, archiveSniffLength)
	_, err := f.ReadAt(head, 0)
	return err == nil && Sniff(head) == ocispec.MediaTypeImageLayer && !isXz(head) && !isBzip2(head)
}

// folder confines reads to the layout, whatever its manifests and symlinks say.
type folder struct{ root *os.Root }

func (f folder) open(name string) (io.ReadCloser, error) {
	// Opening a FIFO would wait for ever.
	if info, err := f.root.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	return f.root.Open(name)
}

func (f folder) Close() error { return f.root.Close() }
