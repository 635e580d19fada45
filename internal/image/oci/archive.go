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

	"github.com/layerproof/layerproof/internal/limits"
)

// tarBlock is the unit of a tar stream: the size of a header, and what content is padded to.
const tarBlock = 512

// archive is a tar file whose members are read in place, in any order.
type archive struct {
	file    *os.File
	members map[string]member // by memberName
	damage  error             // why the listing stopped early, if it did
}

// member is a part of the archive, or a link to another member.
type member struct {
	offset, size int64
	link         string
}

// memberName gives one spelling for "a", "./a" and "/a".
func memberName(name string) string { return path.Clean("/" + name) }

// listArchive takes over f. A truncated archive is no error yet, since what is wanted may come before the cut.
func listArchive(f *os.File) (files, error) {
	a := &archive{file: f, members: map[string]member{}}
	tr := tar.NewReader(f)
	name := ""

	for len(a.members) < limits.Entries {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			// A file without even one good header is not damaged, but no archive at all.
			if name != "" {
				a.damage = fmt.Errorf("the archive is truncated or damaged at %s", name[1:])
			}
			break
		}

		name = memberName(h.Name)
		switch h.Typeflag {
		case tar.TypeReg:
			offset, err := f.Seek(0, io.SeekCurrent)
			if err != nil {
				f.Close()
				return nil, err
			}
			a.members[name] = member{offset: offset, size: h.Size}
		case tar.TypeSymlink:
			a.members[name] = member{link: path.Join(path.Dir(name), h.Linkname)}
		case tar.TypeLink:
			a.members[name] = member{link: h.Linkname}
		}
	}
	return a, nil
}

// open follows links, since `docker save` writes a repeated layer as a symlink to its first copy.
func (a *archive) open(name string) (io.ReadCloser, error) {
	const mostLinks = 8

	for range mostLinks {
		m, ok := a.members[memberName(name)]
		if !ok {
			break
		}
		if m.link == "" {
			return io.NopCloser(io.NewSectionReader(a.file, m.offset, m.size)), nil
		}
		name = m.link
	}

	if a.damage != nil {
		return nil, fmt.Errorf("%w, since %w", fs.ErrNotExist, a.damage)
	}
	return nil, fs.ErrNotExist
}

func (a *archive) Close() error { return a.file.Close() }

// spool copies a pipe or a compressed archive to a temporary file, where it can be read out of order.
func spool(ctx context.Context, r io.Reader) (files, error) {
	stream, err := decompressArchive(Interruptible(ctx, r))
	if err != nil {
		return nil, err
	}
	defer stream.Close()

	f, err := os.CreateTemp("", "layerproof-")
	if err != nil {
		return nil, fmt.Errorf("make a temporary copy: %w; set TMPDIR to a folder that you can write to", err)
	}
	if err := fillSpool(f, stream); err != nil {
		f.Close()
		return nil, err
	}
	return listArchive(f)
}

// fillSpool copies an archive into f, and rewinds it.
func fillSpool(f *os.File, stream io.Reader) error {
	// Without a name, the copy goes away however the process ends.
	if err := os.Remove(f.Name()); err != nil {
		return err
	}
	if err := copyArchive(f, stream); err != nil {
		return err
	}

	_, err := f.Seek(0, io.SeekStart)
	return err
}

// copyArchive reads the headers as they pass, so that it stops at once on what is no archive or is too large. Any other
// fault is left for listArchive to describe.
func copyArchive(w io.Writer, r io.Reader) error {
	tr := tar.NewReader(io.TeeReader(r, w))
	var total int64

	for {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
			// The writer of a pipe fails if its padding is left unread.
			_, _ = io.CopyN(io.Discard, r, limits.LayerPadding)
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}

		total += tarBlock + h.Size
		if total > limits.LayerBytes || total < 0 {
			return fmt.Errorf("it unpacks to more than the limit of %d GiB", limits.LayerBytes>>30)
		}
	}
}
