package imagetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"path"
	"time"

	"github.com/klauspost/compress/zstd"
)

// Entry is a tar header and its content.
type Entry struct {
	Header tar.Header
	Body   string
}

// Layer is the entries of a tar stream, in order.
type Layer []Entry

// Special gives an entry of any tar type.
func Special(flag byte, name string) Entry {
	return Entry{Header: tar.Header{Typeflag: flag, Name: name, Mode: 0o644, ModTime: time.Unix(1_700_000_000, 0)}}
}

// File gives a regular file that root owns, with the mode 0644.
func File(name, body string) Entry {
	e := Special(tar.TypeReg, name)
	e.Header.Size = int64(len(body))
	e.Body = body
	return e
}

// Sized gives a file of so many bytes.
func Sized(name string, size int) Entry { return File(name, string(make([]byte, size))) }

// Dir gives a folder with the mode 0755.
func Dir(name string) Entry { return Special(tar.TypeDir, name+"/").Mode(0o755) }

// Symlink gives a symbolic link.
func Symlink(name, target string) Entry { return Special(tar.TypeSymlink, name).to(target) }

// Link gives a hard link.
func Link(name, target string) Entry { return Special(tar.TypeLink, name).to(target) }

// Whiteout gives the marker that deletes a path.
func Whiteout(name string) Entry { return File(path.Join(path.Dir(name), ".wh."+path.Base(name)), "") }

// Opaque gives the marker that empties a folder.
func Opaque(dir string) Entry { return File(path.Join(dir, ".wh..wh..opq"), "") }

func (e Entry) to(target string) Entry {
	e.Header.Linkname = target
	return e
}

// Mode gives the entry with another mode.
func (e Entry) Mode(mode int64) Entry {
	e.Header.Mode = mode
	return e
}

// Owner gives the entry with another owner.
func (e Entry) Owner(uid, gid int) Entry {
	e.Header.Uid, e.Header.Gid = uid, gid
	return e
}

// At gives the entry with another time.
func (e Entry) At(unix int64) Entry {
	e.Header.ModTime = time.Unix(unix, 0)
	return e
}

// Format gives the entry in a certain dialect of tar.
func (e Entry) Format(f tar.Format) Entry {
	e.Header.Format = f
	return e
}

// Xattr gives the entry with one more extended attribute.
func (e Entry) Xattr(name, value string) Entry {
	records := map[string]string{"SCHILY.xattr." + name: value}
	maps.Copy(records, e.Header.PAXRecords)
	e.Header.PAXRecords = records
	return e
}

// NetRaw is the value of security.capability that permits CAP_NET_RAW.
const NetRaw = "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

// Tar gives the layer's bytes.
func (l Layer) Tar() []byte {
	var buf bytes.Buffer
	tw := tar.NewWriter(&buf)
	for _, e := range l {
		must(tw.WriteHeader(&e.Header))
		_, err := io.WriteString(tw, e.Body)
		must(err)
	}
	must(tw.Close())
	return buf.Bytes()
}

// Gzip compresses with the standard library, which shares no code with the reader under test.
func Gzip(data []byte) []byte {
	var buf bytes.Buffer
	zw, err := gzip.NewWriterLevel(&buf, gzip.BestSpeed)
	must(err)
	_, err = zw.Write(data)
	must(err)
	must(zw.Close())
	return buf.Bytes()
}

// Zstd compresses into one frame.
func Zstd(data []byte) []byte {
	zw, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	must(err)
	return zw.EncodeAll(data, nil)
}

// must is for writes to memory, which fail only if the test itself is wrong.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
