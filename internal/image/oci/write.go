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

func writeArchive(ctx context.Context, name string, images []*Image, tags []string, skip int) error {
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	w := archiveWriter{file: f, written: map[string]bool{}, skip: skip}
	if err := w.write(ctx, images, tags); err != nil {
		f.Close()
		return err
	}
	return f.Close()
}

type archiveWriter struct {
	file    *os.File
	written map[string]bool
	skip    int // layers
}

func (w *archiveWriter) write(ctx context.Context, images []*Image, tags []string) error {
	top := images[0].Descriptor
	var documents [][]byte
	if len(images) > 1 {
		documents = append(documents, Index(images))
		top = Describe(ocispec.MediaTypeImageIndex, documents[0])
	}
	// Docker's classic store reads manifest.json alone, and holds one platform under a tag.
	classic := images[max(0, slices.IndexFunc(images, func(img *Image) bool { return SamePlatform(img.Platform(), HostPlatform()) }))]
	saved := dockerImage{Config: blobPath(classic.Manifest.Config.Digest), Layers: []string{}}
	for _, layer := range classic.Manifest.Layers {
		saved.Layers = append(saved.Layers, blobPath(layer.Digest))
	}
	var entries []ocispec.Descriptor
	for _, tag := range tags {
		named, err := reference.ParseNormalizedNamed(tag)
		if err != nil {
			return fmt.Errorf("tag %q: %w", tag, err)
		}
		tagged, ok := reference.TagNameOnly(named).(reference.NamedTagged)
		if !ok {
			return fmt.Errorf("%q has a digest in place of a tag", tag)
		}
		entry := top
		entry.Annotations = map[string]string{containerdName: tagged.String(), ocispec.AnnotationRefName: tagged.Tag()}
		entries, saved.RepoTags = append(entries, entry), append(saved.RepoTags, reference.FamiliarString(tagged))
	}
	if len(entries) == 0 {
		entries = append(entries, top)
	}
	manifestJSON, err := json.Marshal([]dockerImage{saved})
	if err != nil {
		return err
	}
	// The small files come first, so that a truncated archive can still name the blob that it lacks.
	type file struct {
		name string
		data []byte
	}
	small := []file{{ocispec.ImageLayoutFile, []byte(`{"imageLayoutVersion":"1.0.0"}`)}, {ocispec.ImageIndexFile, marshalIndex(entries)}, {"manifest.json", manifestJSON}}
	for _, img := range images {
		documents = append(documents, img.RawManifest, img.RawConfig)
	}
	for _, d := range documents {
		small = append(small, file{blobPath(digest.FromBytes(d)), d})
	}
	for _, f := range small {
		if err := w.add(f.name, int64(len(f.data)), func() error { _, err := w.file.Write(f.data); return err }); err != nil {
			return err
		}
	}
	for _, img := range images {
		for _, layer := range img.Manifest.Layers[w.skip:] {
			if err := w.add(blobPath(layer.Digest), layer.Size, func() error { return w.copyLayer(ctx, img, layer) }); err != nil {
				return err
			}
		}
	}
	_, err = w.file.Write(make([]byte, 1024))
	return err
}

// add writes the content past the tar writer, so that the kernel can copy a layer from file to file.
func (w *archiveWriter) add(name string, size int64, content func() error) error {
	if w.written[name] {
		return nil
	}
	w.written[name] = true
	if err := tar.NewWriter(w.file).WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o444}); err != nil {
		return err
	}
	if err := content(); err != nil {
		return err
	}
	_, err := w.file.Write(make([]byte, -size&511))
	return err
}

func (w *archiveWriter) copyLayer(ctx context.Context, img *Image, layer ocispec.Descriptor) error {
	r, err := img.Blobs(ctx, layer)
	if err != nil {
		return fmt.Errorf("open blob %s: %w", layer.Digest, err)
	}
	defer r.Close()
	for left := layer.Size; left > 0; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		n, err := io.CopyN(w.file, r, min(left, 64<<20))
		if err != nil {
			return fmt.Errorf("copy blob %s: %w", layer.Digest, err)
		}
		left -= n
	}
	return nil
}
