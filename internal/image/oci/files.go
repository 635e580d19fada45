package oci

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
)

// files is a folder or an archive, read in place.
type files interface {
	open(name string) (io.ReadCloser, error)
	Close() error
}

// folder confines reads to the layout, whatever its manifests and symlinks say.
type folder struct{ *os.Root }

func (f folder) open(name string) (io.ReadCloser, error) {
	// Opening a FIFO would wait for ever.
	if info, err := f.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	return f.Open(name)
}

type member struct {
	offset, size int64
	link         string
}

type archive struct {
	*os.File
	members map[string]member
	cut     error // why the listing stopped early, if it did
}

func (a *archive) open(name string) (io.ReadCloser, error) {
	// `docker save` writes a repeated layer as a symlink to its first copy.
	for range 8 {
		m, ok := a.members[path.Clean("/"+name)]
		if !ok {
			break
		}
		if m.link == "" {
			return io.NopCloser(io.NewSectionReader(a.File, m.offset, m.size)), nil
		}
		name = m.link
	}
	if a.cut != nil {
		return nil, fmt.Errorf("%w, since %w", fs.ErrNotExist, a.cut)
	}
	return nil, fs.ErrNotExist
}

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
		return folder{root}, err
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	head := make([]byte, 4)
	if _, err := f.ReadAt(head, 0); err == nil && info.Mode().IsRegular() && Sniff(head) == ocispec.MediaTypeImageLayer {
		return listArchive(f)
	}
	defer f.Close()
	return spool(ctx, f)
}

// spool copies a pipe or a compressed archive to where it can be read out of order.
func spool(ctx context.Context, r io.Reader) (files, error) {
	stream, _, err := Decompress(Interruptible(ctx, r))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	f, err := os.CreateTemp("", "layerproof-")
	if err != nil {
		return nil, fmt.Errorf("make a temporary copy: %w; set TMPDIR to a folder that you can write to", err)
	}
	// Without a name, the copy goes away however the process ends.
	if err = os.Remove(f.Name()); err == nil {
		err = copyArchive(f, stream)
	}
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return listArchive(f)
}

// copyArchive reads the headers as they pass, so that it stops at once on what is no archive or is too large. Any other
// fault is left for listArchive to describe.
func copyArchive(w io.Writer, r io.Reader) error {
	tr := tar.NewReader(io.TeeReader(r, w))
	for total := int64(0); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
			// The writer of a pipe fails if its padding is left unread.
			_, _ = io.CopyN(io.Discard, r, limits.LayerPadding)
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if total += h.Size + 512; total > limits.LayerBytes || total < 0 {
			return fmt.Errorf("it unpacks to more than the limit of %d GiB", limits.LayerBytes>>30)
		}
	}
}

func listArchive(f *os.File) (files, error) {
	a := &archive{File: f, members: map[string]member{}}
	tr := tar.NewReader(f)
	for last := ""; len(a.members) < limits.Entries; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			if last != "" {
				a.cut = fmt.Errorf("the archive is truncated or damaged at %s", last[1:])
			}
			break
		}
		last = path.Clean("/" + h.Name)
		switch h.Typeflag {
		case tar.TypeReg:
			offset, err := f.Seek(0, io.SeekCurrent)
			if err != nil {
				f.Close()
				return nil, err
			}
			a.members[last] = member{offset: offset, size: h.Size}
		case tar.TypeSymlink:
			a.members[last] = member{link: path.Join(path.Dir(last), h.Linkname)}
		case tar.TypeLink:
			a.members[last] = member{link: h.Linkname}
		}
	}
	return a, nil
}
