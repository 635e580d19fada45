package oci

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
)

// What Docker and containerd add to the OCI specification.
const (
	dockerConfig = "application/vnd.docker.container.image.v1+json"
	dockerIndex  = "application/vnd.docker.distribution.manifest.list.v2+json"
	// containerdName is the annotation that holds an image's whole name, where OCI's often has only the tag.
	containerdName = "io.containerd.image.name"
)

// IsIndex reports whether a media type is that of a list of manifests.
func IsIndex(mediaType string) bool {
	return mediaType == ocispec.MediaTypeImageIndex || mediaType == dockerIndex
}

func isImageConfig(mediaType string) bool {
	return mediaType == ocispec.MediaTypeImageConfig || mediaType == dockerConfig
}

// IsAttestation reports whether an index's entry is about an image, instead of being one.
func IsAttestation(d ocispec.Descriptor) bool {
	isMarked := d.Annotations["vnd.docker.reference.type"] == "attestation-manifest"
	runsNowhere := d.Platform != nil && d.Platform.OS == "unknown"
	isArtifact := d.ArtifactType != "" && !isImageConfig(d.ArtifactType)
	return isMarked || runsNowhere || isArtifact
}

// Manifests lists the manifests beneath desc, through any nested indexes. It reads only verified bytes.
func Manifests(ctx context.Context, blobs Blobs, desc ocispec.Descriptor) ([]ocispec.Descriptor, error) {
	var all []ocispec.Descriptor
	err := eachManifest(ctx, blobs, []ocispec.Descriptor{desc}, func(d ocispec.Descriptor) error {
		all = append(all, d)
		return nil
	})
	return all, err
}

// eachManifest visits each manifest beneath the entries once, however many indexes list it.
func eachManifest(ctx context.Context, blobs Blobs, entries []ocispec.Descriptor, visit func(ocispec.Descriptor) error) error {
	w := indexWalker{blobs: blobs, visit: visit, seen: map[digest.Digest]bool{}}
	return w.walk(ctx, entries, 0)
}

type indexWalker struct {
	blobs Blobs
	visit func(ocispec.Descriptor) error
	seen  map[digest.Digest]bool
}

func (w indexWalker) walk(ctx context.Context, entries []ocispec.Descriptor, depth int) error {
	if depth > limits.IndexDepth {
		return fmt.Errorf("its indexes are nested deeper than the limit of %d", limits.IndexDepth)
	}

	for _, entry := range entries {
		if w.seen[entry.Digest] {
			continue
		}
		w.seen[entry.Digest] = true

		if err := w.enter(ctx, entry, depth); err != nil {
			return err
		}
	}
	return nil
}

func (w indexWalker) enter(ctx context.Context, entry ocispec.Descriptor, depth int) error {
	if !IsIndex(entry.MediaType) {
		return w.visit(entry)
	}

	var index ocispec.Index
	if _, err := ReadJSON(ctx, w.blobs, entry, &index); err != nil {
		return err
	}
	return w.walk(ctx, index.Manifests, depth+1)
}

// Index gives the bytes of an OCI index that lists the images.
func Index(images []*Image) []byte {
	descs := make([]ocispec.Descriptor, len(images))
	for i, img := range images {
		descs[i] = img.Descriptor
	}
	return marshalIndex(descs, IndexAnnotations(images...))
}

func marshalIndex(entries []ocispec.Descriptor, annotations map[string]string) []byte {
	index := ocispec.Index{
		Versioned:   specs.Versioned{SchemaVersion: 2},
		MediaType:   ocispec.MediaTypeImageIndex,
		Manifests:   entries,
		Annotations: annotations,
	}
	raw, _ := json.Marshal(index) // plain data cannot fail
	return raw
}
