package index

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
)

// Visit is called for each entry of a layer, with a reader of its content. The ordinal is the entry's place in the
// layer's index.
type Visit func(ordinal int, e *Entry, content io.Reader) error

// Walk reads an uncompressed layer to its very end, so that a verifying reader beneath it gets to give its verdict.
func Walk(r io.Reader, visit Visit) error {
	tr := tar.NewReader(r)
	var declared int64
	for ordinal := 0; ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return drain(r)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		e, ok, err := fromHeader(h)
		if err != nil {
			return err
		}
		// A header is enough to refuse a decompression bomb, without inflating it.
		if declared += h.Size; declared > limits.LayerBytes || declared < 0 {
			return fmt.Errorf("it unpacks to more than the limit of %d GiB", limits.LayerBytes>>30)
		}
		if !ok {
			continue
		}
		if ordinal >= limits.Entries {
			return errTooMany
		}
		if err := visit(ordinal, &e, tr); err != nil {
			return err
		}
		ordinal++
	}
}

func drain(r io.Reader) error {
	n, err := io.Copy(io.Discard, io.LimitReader(r, limits.LayerPadding+1))
	if n > limits.LayerPadding {
		return fmt.Errorf("it has more than the limit of %d MiB after the end of its tar stream", limits.LayerPadding>>20)
	}
	return err
}

// Options says what a scan does beside listing.
type Options struct {
	Sums bool // hash each regular file
	// Tap, if set, gives a writer that receives a regular file's content.
	Tap func(e *Entry) io.Writer
	// Tally, if set, is shared with the scans of the image's other layers.
	Tally *Tally
}

// Scan lists the entries of an uncompressed layer.
func Scan(r io.Reader, opts Options) ([]Entry, error) {
	var entries []Entry
	buf, tally := make([]byte, 128<<10), cmp.Or(opts.Tally, &Tally{})
	err := Walk(r, func(_ int, e *Entry, content io.Reader) error {
		if e.Type == Regular {
			if err := opts.read(e, content, buf); err != nil {
				return err
			}
		}
		entries = append(entries, *e)
		return tally.add(e)
	})
	return entries, err
}

func (o Options) read(e *Entry, content io.Reader, buf []byte) error {
	content, err := e.peekProcessor(content)
	if err != nil {
		return err
	}

	reduce := digester(e)
	if reduce == nil && !o.Sums && o.Tap == nil {
		return nil // the tar reader skips the content, and the holes of a sparse file at no cost
	}
	var sinks []io.Writer
	sum := sha256.New()
	if o.Sums {
		sinks = append(sinks, sum)
	}
	if o.Tap != nil {
		sinks = append(sinks, o.Tap(e))
	}
	all := io.MultiWriter(sinks...)
	if reduce != nil {
		data := make([]byte, e.Size)
		if _, err := io.ReadFull(io.TeeReader(content, all), data); err != nil {
			return err
		}
		if text := reduce(data); text != "" {
			e.extra().Digest = text
		}
	} else if _, err := io.CopyBuffer(all, content, buf); err != nil {
		return err
	}
	if o.Sums {
		e.extra().Sum = hex.EncodeToString(sum.Sum(nil))
	}
	return nil
}

// fromHeader reports false for a header that describes no file.
func fromHeader(h *tar.Header) (Entry, bool, error) {
	if len(h.Name) > limits.PathLength || len(h.Linkname) > limits.PathLength {
		return Entry{}, false, fmt.Errorf("the entry %.60q… has a path longer than the limit of %d bytes", h.Name, limits.PathLength)
	}
	// Cleaning from the root keeps "../x" inside the image, as unpackers do.
	e := Entry{Path: path.Clean("/" + h.Name), ModTime: h.ModTime.Unix(), UID: uint32(h.Uid), GID: uint32(h.Gid), Mode: uint16(h.Mode & 0o7777)}
	switch dir, base := path.Split(e.Path); {
	case h.Typeflag == tar.TypeXGlobalHeader:
		return e, false, nil
	case base == opaqueMarker:
		return Entry{Path: path.Clean(dir), Type: Opaque}, true, nil
	case strings.Contains(e.Path, "/"+whiteoutPrefix+whiteoutPrefix):
		return e, false, nil // AUFS bookkeeping
	case strings.HasPrefix(base, whiteoutPrefix):
		name := base[len(whiteoutPrefix):]
		if name == "" || name == "." || name == ".." {
			return e, false, fmt.Errorf("the whiteout %q names no file", h.Name)
		}
		return Entry{Path: dir + name, Type: Whiteout}, true, nil
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		e.Size = h.Size
	case tar.TypeDir:
		e.Type = Dir
	case tar.TypeSymlink:
		// Linux gives every symlink this mode, whatever the header says.
		e.Type, e.Mode, e.extra().Link = Symlink, 0o777, strings.Clone(h.Linkname)
	case tar.TypeLink:
		e.Type, e.extra().Link = HardLink, path.Clean("/"+h.Linkname)
	case tar.TypeChar:
		e.Type, e.Extra = CharDevice, &Extra{Major: h.Devmajor, Minor: h.Devminor}
	case tar.TypeBlock:
		e.Type, e.Extra = BlockDevice, &Extra{Major: h.Devmajor, Minor: h.Devminor}
	case tar.TypeFifo:
		e.Type = FIFO
	default:
		return e, false, fmt.Errorf("the entry %q has the unknown tar type %q", h.Name, h.Typeflag)
	}
	for k, v := range h.PAXRecords {
		if name, ok := strings.CutPrefix(k, xattrPrefix); ok {
			if e.extra().Xattrs == nil {
				e.Extra.Xattrs = map[string]string{}
			}
			// Without a copy, the index would hold on to the whole PAX header.
			e.Extra.Xattrs[strings.Clone(name)] = strings.Clone(v)
		}
	}
	return e, true, nil
}
