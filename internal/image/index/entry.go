// Package index lists the entries of image layers, and stacks those lists into the file system that they describe.
package index

import (
	"archive/tar"
	"path"
	"strings"
	"time"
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
type Extra struct {
	Link         string
	Xattrs       map[string]string
	Major, Minor int64
	Sum          string // the content's SHA-256 in hex, if the scan was asked for sums
	Digest       string // what a check needs of a well-known file; see digests.go
}

// More gives the entry's rarer parts, which are zero if it has none.
func (e *Entry) More() Extra {
	if e.Extra == nil {
		return Extra{}
	}
	return *e.Extra
}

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
		return &tar.Header{Typeflag: tar.TypeReg, Name: path.Join(path.Dir(name), whiteoutPrefix+path.Base(name)), ModTime: time.Unix(0, 0)}
	}
	if e.Type == Dir {
		name = path.Clean(name) + "/"
	}
	more := e.More()
	h := &tar.Header{
		Typeflag: typeFlags[e.Type], Name: name, Size: e.Size, Mode: int64(e.Mode), Uid: int(e.UID), Gid: int(e.GID),
		ModTime: time.Unix(e.ModTime, 0), Linkname: more.Link, Devmajor: more.Major, Devminor: more.Minor,
	}
	for k, v := range more.Xattrs {
		if h.PAXRecords == nil {
			h.PAXRecords = map[string]string{}
		}
		h.PAXRecords[xattrPrefix+k] = v
	}
	return h
}
