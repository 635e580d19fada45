package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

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
	return readCloser{Reader: Verify(Interruptible(ctx, r), desc.Digest, desc.Size), close: r.Close}, nil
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

	ended := errors.Is(err, io.EOF)
	tooLong := v.read > v.size
	tooShort := ended && v.read < v.size

	switch {
	case v.size >= 0 && (tooLong || tooShort):
		return n, fmt.Errorf("%w: %s should have %d bytes, and %d were read", ErrDamaged, v.want, v.size, v.read)
	case ended && v.hash.Digest() != v.want:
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

// ReadLayer hands read the tar stream of a layer. Both of its digests are verified if read goes on to the end.
func (img *Image) ReadLayer(ctx context.Context, i int, read func(tar io.Reader) error) error {
	desc := img.Manifest.Layers[i]
	blob, err := OpenBlob(ctx, img.Blobs, desc)
	if err != nil {
		return err
	}
	defer blob.Close()

	if err := readTar(blob, desc.Digest, img.Config.RootFS.DiffIDs[i], read); err != nil {
		return fmt.Errorf("layer %d (%s): %w", i+1, desc.Digest, err)
	}
	return nil
}

// readTar decompresses a blob that is being held to its digest, and holds the result to the diff ID.
func readTar(blob io.Reader, blobDigest, diffID digest.Digest, read func(tar io.Reader) error) error {
	stream, mediaType, err := Decompress(blob)
	if err != nil {
		return err
	}
	defer stream.Close()

	// The two digests of an uncompressed layer are the same, so one hash serves for both.
	if mediaType == ocispec.MediaTypeImageLayer && diffID == blobDigest {
		return read(stream)
	}
	return read(Verify(stream, diffID, -1))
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
	for _, document := range documents {
		held[digest.FromBytes(document)] = document
	}

	return func(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
		if data, ok := held[desc.Digest]; ok {
			return io.NopCloser(bytes.NewReader(data)), nil
		}
		return next(ctx, desc)
	}
}
