package oci

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/ulikunitz/xz"
)

// SniffLength is how many bytes Sniff looks at.
const SniffLength = 4

var (
	gzipMagic = []byte{0x1f, 0x8b, 0x08}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// Sniff names a layer's media type from its first bytes, since archives often mislabel it.
func Sniff(head []byte) string {
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		return ocispec.MediaTypeImageLayerGzip
	case bytes.HasPrefix(head, zstdMagic), isSkippableFrame(head):
		return ocispec.MediaTypeImageLayerZstd
	default:
		return ocispec.MediaTypeImageLayer
	}
}

// isSkippableFrame knows the zstd frames that hold no data, with which a zstd:chunked layer may start.
func isSkippableFrame(head []byte) bool {
	return len(head) >= SniffLength && head[0]&0xf0 == 0x50 && bytes.HasPrefix(head[1:], []byte{0x2a, 0x4d, 0x18})
}

// Decompress gives the tar stream in r, and r's media type. Closing the stream does not close r.
func Decompress(r io.Reader) (io.ReadCloser, string, error) {
	const blockSize, blocksAhead = 256 << 10, 8

	buffered := bufio.NewReaderSize(r, blockSize)
	head, err := buffered.Peek(SniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, "", err
	}

	// readCloser also hides the decompressors' WriteTo methods, so that every byte goes through Read.
	switch mediaType := Sniff(head); mediaType {
	case ocispec.MediaTypeImageLayerGzip:
		zr, err := pgzip.NewReaderN(buffered, blockSize, blocksAhead)
		if err != nil {
			return nil, mediaType, err
		}
		return readCloser{Reader: zr, close: zr.Close}, mediaType, nil

	case ocispec.MediaTypeImageLayerZstd:
		zr, err := zstd.NewReader(buffered)
		if err != nil {
			return nil, mediaType, err
		}
		return readCloser{Reader: zr, close: zr.IOReadCloser().Close}, mediaType, nil

	default:
		return io.NopCloser(buffered), mediaType, nil
	}
}

// archiveSniffLength is how many bytes isXz and isBzip2 look at.
const archiveSniffLength = 10

func isXz(head []byte) bool { return bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")) }

// isBzip2 also asks for the mark of the first block, since "BZh" could be the start of a tar member's name.
func isBzip2(head []byte) bool {
	return len(head) >= archiveSniffLength && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY"
}

// decompressArchive is Decompress for a whole archive. That may also be xz or bzip2, which OCI does not allow for a layer.
func decompressArchive(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(archiveSniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}

	switch {
	case isXz(head):
		stream, err := xz.NewReader(buffered)
		return io.NopCloser(stream), err
	case isBzip2(head):
		return io.NopCloser(bzip2.NewReader(buffered)), nil
	default:
		stream, _, err := Decompress(buffered)
		return stream, err
	}
}
