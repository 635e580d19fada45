package oci

import (
	"archive/tar"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// WriteArchive writes the platforms of one image as an OCI archive that `docker load` also takes. The same images and
// tags always give the same bytes.
func WriteArchive(ctx context.Context, name string, images []*Image, tags []string) error {
	return writeArchive(ctx, name, images, tags, 0)
}

// WriteAbove writes an archive that lacks the image's first layers, for a reader that has them.
func WriteAbove(ctx context.Context, name string, img *Image, layers int) error {
	return writeArchive(ctx, name, []*Image{img}, nil, layers)
}

// StreamArchive is WriteArchive for a reader that already has some of the layers, which are left out.
func StreamArchive(ctx context.Context, out io.Writer, images []*Image, tags []string, omit []digest.Digest) error {
	w := archiveWriter{file: out, written: map[string]bool{}}
	for _, blob := range omit {
		w.written[blobPath(blob)] = true
	}
	return w.write(ctx, images, tags)
}

func writeArchive(ctx context.Context, name string, images []*Image, tags []string, skipLayers int) error {
	f, err := os.Create(name)
	if err != nil {
		return err
	}

	w := archiveWriter{file: f, written: map[string]bool{}, skipLayers: skipLayers}
	if err := w.write(ctx, images, tags); err != nil {
		f.Close()
		return err
	}
	return f.Close()
}

type archiveWriter struct {
	file       io.Writer
	written    map[string]bool // by name, since images can share a blob
	skipLayers int
}

func (w *archiveWriter) write(ctx context.Context, images []*Image, tags []string) error {
	documents, err := documentsOf(images, tags)
	if err != nil {
		return err
	}

	// The small files come first, so that a truncated archive can still name the blob that it lacks.
	for _, d := range documents {
		if err := w.addDocument(d); err != nil {
			return err
		}
	}

	for _, img := range images {
		for _, layer := range img.Manifest.Layers[w.skipLayers:] {
			copyLayer := func() error { return w.copyLayer(ctx, img, layer) }
			if err := w.add(blobPath(layer.Digest), layer.Size, copyLayer); err != nil {
				return err
			}
		}
	}

	// Two empty blocks end a tar stream.
	_, err = w.file.Write(make([]byte, 2*tarBlock))
	return err
}

// document is one of an archive's JSON files.
type document struct {
	name string
	data []byte
}

func blobDocument(data []byte) document {
	return document{name: blobPath(digest.FromBytes(data)), data: data}
}

// documentsOf gives all of an archive's files but the layers.
func documentsOf(images []*Image, tags []string) ([]document, error) {
	names, err := parseTags(tags)
	if err != nil {
		return nil, err
	}

	var blobs []document
	top := images[0].Descriptor
	if len(images) > 1 {
		index := Index(images)
		top = Describe(ocispec.MediaTypeImageIndex, index)
		blobs = append(blobs, blobDocument(index))
	}
	for _, img := range images {
		blobs = append(blobs, blobDocument(img.RawManifest), blobDocument(img.RawConfig))
	}

	forDocker, err := json.Marshal([]dockerImage{classicEntry(images, names)})
	if err != nil {
		return nil, err
	}

	lists := []document{
		{name: ocispec.ImageLayoutFile, data: []byte(`{"imageLayoutVersion":"1.0.0"}`)},
		{name: ocispec.ImageIndexFile, data: marshalIndex(namedEntries(top, names), nil)},
		{name: dockerManifestFile, data: forDocker},
	}
	return append(lists, blobs...), nil
}

func parseTags(tags []string) ([]reference.NamedTagged, error) {
	var names []reference.NamedTagged
	for _, tag := range tags {
		named, err := reference.ParseNormalizedNamed(tag)
		if err != nil {
			return nil, fmt.Errorf("tag %q: %w", tag, err)
		}

		tagged, ok := reference.TagNameOnly(named).(reference.NamedTagged)
		if !ok {
			return nil, fmt.Errorf("%q has a digest in place of a tag", tag)
		}
		names = append(names, tagged)
	}
	return names, nil
}

// namedEntries gives the entries of index.json: one for each name, or a single one if there is no name.
func namedEntries(top ocispec.Descriptor, names []reference.NamedTagged) []ocispec.Descriptor {
	if len(names) == 0 {
		return []ocispec.Descriptor{top}
	}

	entries := make([]ocispec.Descriptor, len(names))
	for i, name := range names {
		entries[i] = top
		entries[i].Annotations = map[string]string{containerdName: name.String(), ocispec.AnnotationRefName: name.Tag()}
	}
	return entries
}

// classicEntry is for Docker's classic store, which reads manifest.json alone and holds one platform under a tag. It
// gets this machine's platform, or else the first.
func classicEntry(images []*Image, names []reference.NamedTagged) dockerImage {
	img := images[0]
	isNative := func(img *Image) bool { return SamePlatform(img.Platform(), HostPlatform()) }
	if i := slices.IndexFunc(images, isNative); i >= 0 {
		img = images[i]
	}

	entry := dockerImage{Config: blobPath(img.Manifest.Config.Digest), Layers: []string{}}
	for _, layer := range img.Manifest.Layers {
		entry.Layers = append(entry.Layers, blobPath(layer.Digest))
	}
	for _, name := range names {
		entry.RepoTags = append(entry.RepoTags, reference.FamiliarString(name))
	}
	return entry
}

func (w *archiveWriter) addDocument(d document) error {
	return w.add(d.name, int64(len(d.data)), func() error {
		_, err := w.file.Write(d.data)
		return err
	})
}

// add uses a tar writer for the header alone. The content goes straight to the file, so that the kernel can copy a
// layer from file to file.
func (w *archiveWriter) add(name string, size int64, writeContent func() error) error {
	if w.written[name] {
		return nil
	}
	w.written[name] = true

	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o444}
	if err := tar.NewWriter(w.file).WriteHeader(header); err != nil {
		return err
	}
	if err := writeContent(); err != nil {
		return err
	}

	padding := (tarBlock - size%tarBlock) % tarBlock
	_, err := w.file.Write(make([]byte, padding))
	return err
}

// copyLayer copies in pieces, so that it notices an interrupt. A wrapped reader would keep the kernel from copying.
func (w *archiveWriter) copyLayer(ctx context.Context, img *Image, layer ocispec.Descriptor) error {
	const piece = 64 << 20

	r, err := img.Blobs(ctx, layer)
	if err != nil {
		return fmt.Errorf("open blob %s: %w", layer.Digest, err)
	}
	defer r.Close()

	for left := layer.Size; left > 0; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		n, err := io.CopyN(w.file, r, min(left, piece))
		if err != nil {
			return fmt.Errorf("copy blob %s: %w", layer.Digest, err)
		}
		left -= n
	}
	return nil
}
