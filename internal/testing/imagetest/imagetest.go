// Package imagetest builds small real layers and images for tests, and holds them against a real unpacker, umoci.
package imagetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// T is what a test, a benchmark and a property have in common.
type T interface {
	require.TestingT
	Helper()
	Context() context.Context
}

// Builder is an image for linux/amd64 in the making.
type Builder struct {
	Config dockerspec.DockerOCIImage
	Layers []ocispec.Descriptor
	Blobs  map[digest.Digest][]byte
}

// New starts an image with uncompressed layers. The history has "RUN step N" for layer N.
func New(layers ...Layer) *Builder {
	b := &Builder{Blobs: map[digest.Digest][]byte{}}
	b.Config.Platform = ocispec.Platform{OS: "linux", Architecture: "amd64"}
	b.Config.RootFS = ocispec.RootFS{Type: "layers", DiffIDs: []digest.Digest{}}

	for _, l := range layers {
		b.Add(l.Tar(), bytes.Clone)
	}
	return b
}

// Add appends a tar stream as a layer.
func (b *Builder) Add(stream []byte, compress func([]byte) []byte) *Builder {
	blob := compress(stream)
	desc := oci.Describe(oci.Sniff(blob), blob)
	b.Layers = append(b.Layers, desc)
	b.Blobs[desc.Digest] = blob

	step := ocispec.History{CreatedBy: fmt.Sprintf("RUN /bin/sh -c step %d # buildkit", len(b.Layers))}
	b.Config.History = append(b.Config.History, step)
	b.Config.RootFS.DiffIDs = append(b.Config.RootFS.DiffIDs, digest.FromBytes(stream))
	return b
}

// OCI gives the envelope, whose blobs stay in the builder.
func (b *Builder) OCI(t T) *oci.Image {
	t.Helper()
	img, err := oci.New(JSON(b.Config), b.Layers, nil, func(_ context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
		if blob, ok := b.Blobs[desc.Digest]; ok {
			return io.NopCloser(bytes.NewReader(blob)), nil
		}
		return nil, fs.ErrNotExist
	})
	require.NoError(t, err)
	return img
}

// Scan gives the indexed image, with sums.
func (b *Builder) Scan(t T) *image.Image {
	t.Helper()
	img, err := image.Scan(t.Context(), "test", b.OCI(t), index.Options{Sums: true})
	require.NoError(t, err)
	return img
}

// JSON encodes plain data.
func JSON(v any) []byte {
	data, err := json.Marshal(v)
	must(err)
	return data
}

// WriteFiles writes texts at their relative names, and gives dir back.
func WriteFiles(t T, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
	return dir
}

// BlobPath is where an OCI layout has a blob.
func BlobPath(d digest.Digest) string { return "blobs/sha256/" + d.Encoded() }

// Layout gives the files of an OCI layout that has the image as "latest".
func Layout(t T, img *oci.Image) map[string]string {
	t.Helper()

	top := img.Descriptor
	top.Annotations = map[string]string{ocispec.AnnotationRefName: "latest"}
	files := map[string]string{
		"oci-layout":                         `{"imageLayoutVersion":"1.0.0"}`,
		"index.json":                         Index(top),
		BlobPath(top.Digest):                 string(img.RawManifest),
		BlobPath(img.Manifest.Config.Digest): string(img.RawConfig),
	}

	for _, desc := range img.Manifest.Layers {
		r, err := img.Blobs(t.Context(), desc)
		require.NoError(t, err)
		blob, err := io.ReadAll(r)
		require.NoError(t, err)
		require.NoError(t, r.Close())

		files[BlobPath(desc.Digest)] = string(blob)
	}
	return files
}

// Index gives the text of an OCI index.
func Index(manifests ...ocispec.Descriptor) string {
	return string(JSON(map[string]any{"schemaVersion": 2, "manifests": manifests}))
}

// Many gives an image with so many files, ten to a folder, in so many layers. Each layer deletes a folder of the last.
func Many(files, layers int) *Builder {
	b := New()
	for l := range layers {
		layer := Layer{Whiteout(fmt.Sprintf("opt/%d/0", l-1))}
		for i := range files / layers {
			layer = append(layer, File(fmt.Sprintf("opt/%d/%d/%d.js", l, i/10, i), fmt.Sprint("export default ", i)))
		}
		b.Add(layer.Tar(), bytes.Clone)
	}
	return b
}
