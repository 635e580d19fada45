package oci

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// OpenBlob gives a reader that fails at its end unless the blob has the digest and size of desc.
func OpenBlob(ctx context.Context, blobs Blobs, desc ocispec.Descriptor) (io.ReadCloser, error) {
	if err := desc.Digest.Validate(); err != nil {
		return nil, fmt.Errorf("%q is not a digest: %w", desc.Digest, err)
	}
	r, err := blobs(ctx, desc)
	if err != nil {
		return nil, fmt.Errorf("open blob %s: %w", desc.Digest, err)
	}
	return readCloser{Verify(Interruptible(ctx, r), desc.Digest, desc.Size), r.Close}, nil
}

// ErrDamaged marks bytes that are not the ones that their digest names.
var ErrDamaged = errors.New("truncated or altered")

// Verify gives a reader that fails at its end unless r has the digest and, if it is not negative, the size.
func Verify(r io.Reader, want digest.Digest, size int64) io.Reader {
	return &verifier{r: r, want: want, size: size, hash: want.Algorithm().Digester()}
}

type verifier struct {
	r          io.Reader
	want       digest.Digest
	size, read int64
	hash       digest.Digester
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.r.Read(p)
	v.hash.Hash().Write(p[:n])
	v.read += int64(n)
	end := errors.Is(err, io.EOF)
	switch {
	case v.size >= 0 && (v.read > v.size || end && v.read < v.size):
		return n, fmt.Errorf("%w: %s should have %d bytes, and %d were read", ErrDamaged, v.want, v.size, v.read)
	case end && v.hash.Digest() != v.want:
		return n, fmt.Errorf("%w: %s has the content of %s", ErrDamaged, v.want, v.hash.Digest())
	}
	return n, err
}

// Interruptible gives a reader that fails once ctx is done.
func Interruptible(ctx context.Context, r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return r.Read(p)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// Sniff names a layer's media type from its first bytes, since archives often mislabel it.
func Sniff(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b, 0x08}):
		return ocispec.MediaTypeImageLayerGzip
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}),
		len(head) >= 4 && head[0]&0xf0 == 0x50 && bytes.Equal(head[1:4], []byte{0x2a, 0x4d, 0x18}): // a skippable frame
		return ocispec.MediaTypeImageLayerZstd
	}
	return ocispec.MediaTypeImageLayer
}

// Decompress gives the tar stream in r, and r's media type. Closing the stream does not close r.
func Decompress(r io.Reader) (io.ReadCloser, string, error) {
	br := bufio.NewReaderSize(r, 256<<10)
	head, err := br.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, "", err
	}
	switch kind := Sniff(head); kind {
	case ocispec.MediaTypeImageLayerGzip:
		zr, err := pgzip.NewReaderN(br, 256<<10, 8)
		if err != nil {
			return nil, kind, err
		}
		return readCloser{zr, zr.Close}, kind, nil
	case ocispec.MediaTypeImageLayerZstd:
		zr, err := zstd.NewReader(br)
		if err != nil {
			return nil, kind, err
		}
		return readCloser{zr, func() error { zr.Close(); return nil }}, kind, nil
	default:
		return io.NopCloser(br), kind, nil
	}
}

// ReadLayer hands read the tar stream of a layer. Both of its digests are verified if read goes on to the end.
func (img *Image) ReadLayer(ctx context.Context, i int, read func(tar io.Reader) error) error {
	desc, diffID := img.Manifest.Layers[i], img.Config.RootFS.DiffIDs[i]
	blob, err := OpenBlob(ctx, img.Blobs, desc)
	if err != nil {
		return err
	}
	defer blob.Close()
	stream, kind, err := Decompress(blob)
	if err == nil {
		defer stream.Close()
		if kind == ocispec.MediaTypeImageLayer && diffID == desc.Digest {
			err = read(stream)
		} else {
			err = read(Verify(stream, diffID, -1))
		}
	}
	if err != nil {
		return fmt.Errorf("layer %d (%s): %w", i+1, desc.Digest, err)
	}
	return nil
}

// VerifyLayer holds a layer's blob to its digest, without decompressing it.
func (img *Image) VerifyLayer(ctx context.Context, i int) error {
	desc := img.Manifest.Layers[i]
	blob, err := OpenBlob(ctx, img.Blobs, desc)
	if err != nil {
		return err
	}
	defer blob.Close()

	if _, err := io.Copy(io.Discard, blob); err != nil {
		return fmt.Errorf("layer %d (%s): %w", i+1, desc.Digest, err)
	}
	return nil
}

// withDocuments serves some blobs from memory.
func withDocuments(next Blobs, documents ...[]byte) Blobs {
	held := map[digest.Digest][]byte{}
	for _, d := range documents {
		held[digest.FromBytes(d)] = d
	}
	return func(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
		if data, ok := held[desc.Digest]; ok {
			return io.NopCloser(bytes.NewReader(data)), nil
		}
		return next(ctx, desc)
	}
}
