// Package index lists the entries of image layers, and stacks those lists into the file system that they describe.
//
// Scan reads a layer's tar stream once, and gives an Entry for each header. Tree.Apply stacks such lists, and the tree
// then answers as a file system would: Stat, Glob, Walk.
//
// A file is hidden once a later layer deletes or replaces it. The final view is what is not hidden, and so what a
// container sees. The tree keeps the hidden files too, since they are still in the image for anyone to read.
package index

import (
	"archive/tar"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/limits"
)

// Type is the kind of an entry.
type Type uint8

// The kinds of entry. A Whiteout's path is that of the thing it deletes, and an Opaque's that of the folder it empties.
const (
	Regular Type = iota
	Dir
	Symlink
	HardLink
	CharDevice
	BlockDevice
	FIFO
	Whiteout
	Opaque
	Socket // only a running container has one
)

var typeNames = [...]string{"file", "dir", "symlink", "hardlink", "char", "block", "fifo", "whiteout", "opaque", "socket"}

var typeFlags = [...]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeChar, tar.TypeBlock, tar.TypeFifo}

func (t Type) String() string { return typeNames[t] }

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	xattrPrefix    = "SCHILY.xattr."
)

// Entry is one header of a layer. There can be millions, so what few entries have is kept behind a pointer.
type Entry struct {
	Path     string // absolute and clean
	Size     int64
	ModTime  int64 // Unix seconds
	UID, GID uint32
	Mode     uint16 // all twelve permission bits
	Type     Type
	// Processor is that of an executable, if Peeked is set. An index that an earlier release cached has neither.
	Peeked    bool
	Processor Processor
	Extra     *Extra
}

// Extra holds the rarer parts of an entry.
//
// Entries are kept in the cache with gob, so the names of these fields, and of Entry's, must stay.
type Extra struct {
	Link         string
	Xattrs       map[string]string
	Major, Minor int64
	Sum          string // the content's SHA-256 in hex, if the scan was asked for sums
	Digest       string // not a hash, but a summary of a well-known file; see summary.go
}

// More gives the entry's rarer parts, which are zero if it has none.
func (e *Entry) More() Extra {
	if e.Extra == nil {
		return Extra{}
	}
	return *e.Extra
}

// extra gives the rarer parts for writing, and makes room for them first if need be.
func (e *Entry) extra() *Extra {
	if e.Extra == nil {
		e.Extra = &Extra{}
	}
	return e.Extra
}

// Header gives a tar header that describes the entry under the name p.
func (e *Entry) Header(p string) *tar.Header {
	name := strings.TrimPrefix(p, "/")
	if e.Type == Whiteout {
		marker := path.Join(path.Dir(name), whiteoutPrefix+path.Base(name))
		return &tar.Header{Typeflag: tar.TypeReg, Name: marker, ModTime: time.Unix(0, 0)}
	}
	if e.Type == Dir {
		name = path.Clean(name) + "/"
	}

	more := e.More()
	h := &tar.Header{
		Typeflag: typeFlags[e.Type],
		Name:     name,
		Size:     e.Size,
		Mode:     int64(e.Mode),
		Uid:      int(e.UID),
		Gid:      int(e.GID),
		ModTime:  time.Unix(e.ModTime, 0),
		Linkname: more.Link,
		Devmajor: more.Major,
		Devminor: more.Minor,
	}

	if len(more.Xattrs) > 0 {
		h.PAXRecords = map[string]string{}
	}
	for attribute, value := range more.Xattrs {
		h.PAXRecords[xattrPrefix+attribute] = value
	}
	return h
}

// fromHeader reports false for a header that describes no file.
func fromHeader(h *tar.Header) (Entry, bool, error) {
	if len(h.Name) > limits.PathLength || len(h.Linkname) > limits.PathLength {
		return Entry{}, false, fmt.Errorf("the entry %.60q… has a path longer than the limit of %d bytes", h.Name, limits.PathLength)
	}

	// Cleaning from the root keeps "../x" inside the image, as unpackers do.
	p := path.Clean("/" + h.Name)
	dir, base := path.Split(p)

	switch {
	case h.Typeflag == tar.TypeXGlobalHeader:
		return Entry{}, false, nil
	case base == opaqueMarker:
		return Entry{Path: path.Clean(dir), Type: Opaque}, true, nil
	case strings.Contains(p, "/"+whiteoutPrefix+whiteoutPrefix):
		return Entry{}, false, nil // the bookkeeping of AUFS, Docker's first storage driver
	case strings.HasPrefix(base, whiteoutPrefix):
		name := base[len(whiteoutPrefix):]
		if name == "" || name == "." || name == ".." {
			return Entry{}, false, fmt.Errorf("the whiteout %q names no file", h.Name)
		}
		return Entry{Path: dir + name, Type: Whiteout}, true, nil
	}

	e := Entry{Path: p, ModTime: h.ModTime.Unix(), UID: uint32(h.Uid), GID: uint32(h.Gid), Mode: uint16(h.Mode & 0o7777)}
	if err := e.setType(h); err != nil {
		return Entry{}, false, err
	}
	e.setXattrs(h)
	return e, true, nil
}

// setType takes from a header its type, and the fields that only that type has.
func (e *Entry) setType(h *tar.Header) error {
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		e.Type = Regular
		e.Size = h.Size
	case tar.TypeDir:
		e.Type = Dir
	case tar.TypeSymlink:
		e.Type = Symlink
		e.Mode = 0o777 // Linux gives every symlink this mode, whatever the header says
		e.Extra = &Extra{Link: strings.Clone(h.Linkname)}
	case tar.TypeLink:
		e.Type = HardLink
		e.Extra = &Extra{Link: path.Clean("/" + h.Linkname)}
	case tar.TypeChar:
		e.Type = CharDevice
		e.Extra = &Extra{Major: h.Devmajor, Minor: h.Devminor}
	case tar.TypeBlock:
		e.Type = BlockDevice
		e.Extra = &Extra{Major: h.Devmajor, Minor: h.Devminor}
	case tar.TypeFifo:
		e.Type = FIFO
	default:
		return fmt.Errorf("the entry %q has the unknown tar type %q", h.Name, h.Typeflag)
	}
	return nil
}

func (e *Entry) setXattrs(h *tar.Header) {
	for key, value := range h.PAXRecords {
		name, ok := strings.CutPrefix(key, xattrPrefix)
		if !ok {
			continue
		}

		extra := e.extra()
		if extra.Xattrs == nil {
			extra.Xattrs = map[string]string{}
		}
		// Without a copy, the index would hold on to the whole PAX header.
		extra.Xattrs[strings.Clone(name)] = strings.Clone(value)
	}
}
