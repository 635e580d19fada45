// Package oci reads and writes the envelopes of images: their manifests, configs and indexes, and the OCI folders, OCI
// archives and `docker save` archives that hold them. What is inside a layer is left to package index.
//
// A layer has two digests. The manifest gives that of its blob, which is usually compressed. The config gives its diff
// ID, which is that of the tar stream within.
package oci

import (
	"context"
	_ "crypto/sha256" // go-digest needs its algorithms linked in
	_ "crypto/sha512"
	"encoding/json"
	"fmt"
	"io"

	"github.com/containerd/platforms"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
)

// Blobs opens a blob. What it gives is not yet verified.
type Blobs func(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error)

// Image is one platform's manifest and config, and a way to its layers.
type Image struct {
	Descriptor  ocispec.Descriptor // of the manifest
	Manifest    ocispec.Manifest
	Config      dockerspec.DockerOCIImage
	RawManifest []byte
	RawConfig   []byte
	Blobs       Blobs
}

// Platform is the one that the image's config states.
func (img *Image) Platform() ocispec.Platform { return platforms.Normalize(img.Config.Platform) }

// Load reads the image whose manifest is desc.
func Load(ctx context.Context, blobs Blobs, desc ocispec.Descriptor) (*Image, error) {
	img := &Image{Blobs: blobs}

	var err error
	img.RawManifest, err = ReadJSON(ctx, blobs, desc, &img.Manifest)
	if err != nil {
		return nil, err
	}
	if mediaType := img.Manifest.Config.MediaType; !isImageConfig(mediaType) {
		return nil, fmt.Errorf("%s is not a container image: its config has the type %q", desc.Digest, mediaType)
	}

	img.RawConfig, err = ReadJSON(ctx, blobs, img.Manifest.Config, &img.Config)
	if err != nil {
		return nil, err
	}

	img.Descriptor = ocispec.Descriptor{MediaType: desc.MediaType, Digest: desc.Digest, Size: desc.Size, Platform: new(img.Platform())}
	if err := img.checkLayers(); err != nil {
		return nil, err
	}
	return img, nil
}

// checkLayers makes sure of what every reader of an image takes for granted.
func (img *Image) checkLayers() error {
	manifest := img.Descriptor.Digest
	layers, diffIDs := img.Manifest.Layers, img.Config.RootFS.DiffIDs
	if len(layers) != len(diffIDs) {
		return fmt.Errorf("the manifest %s lists %d layers, but its config lists %d", manifest, len(layers), len(diffIDs))
	}

	for i, layer := range layers {
		if layer.Size < 0 {
			return fmt.Errorf("the manifest %s gives the layer %q a negative size", manifest, layer.Digest)
		}

		// A digest becomes a file name, so it must be nothing but a digest.
		for _, d := range []digest.Digest{layer.Digest, diffIDs[i]} {
			if err := d.Validate(); err != nil {
				return fmt.Errorf("the manifest %s names the layer %q: %w", manifest, d, err)
			}
		}
	}
	return nil
}

// New makes an OCI image of a config and the layers that it lists.
func New(rawConfig []byte, layers []ocispec.Descriptor, annotations map[string]string, blobs Blobs) (*Image, error) {
	rawManifest, err := json.Marshal(ocispec.Manifest{
		Versioned:   specs.Versioned{SchemaVersion: 2},
		MediaType:   ocispec.MediaTypeImageManifest,
		Config:      Describe(ocispec.MediaTypeImageConfig, rawConfig),
		Layers:      append([]ocispec.Descriptor{}, layers...), // never null
		Annotations: annotations,
	})
	if err != nil {
		return nil, err
	}

	// Both documents are in memory, so there is nothing to interrupt.
	manifest := Describe(ocispec.MediaTypeImageManifest, rawManifest)
	return Load(context.Background(), withDocuments(blobs, rawManifest, rawConfig), manifest)
}

// Bare gives the image with nothing but its layers and platform. An engine is given this, so that a new label or
// annotation on a base does not cost a child its cache.
func (img *Image) Bare() (*Image, error) {
	config, err := json.Marshal(ocispec.Image{Platform: img.Platform(), RootFS: img.Config.RootFS})
	if err != nil {
		return nil, err
	}

	layers := make([]ocispec.Descriptor, len(img.Manifest.Layers))
	for i, l := range img.Manifest.Layers {
		layers[i] = ocispec.Descriptor{MediaType: l.MediaType, Digest: l.Digest, Size: l.Size}
	}
	return New(config, layers, nil, img.Blobs)
}

// Describe gives the descriptor of a blob.
func Describe(mediaType string, data []byte) ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

// ReadJSON verifies and decodes a manifest, index or config, and gives its bytes too.
func ReadJSON(ctx context.Context, blobs Blobs, desc ocispec.Descriptor, v any) ([]byte, error) {
	r, err := OpenBlob(ctx, blobs, desc)
	if err != nil {
		return nil, err
	}
	defer r.Close()

	data, err := decodeJSON(r, v)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", desc.Digest, err)
	}
	return data, nil
}

func decodeJSON(r io.Reader, v any) ([]byte, error) {
	data, err := limits.ReadAll(r, limits.Document)
	if err != nil {
		return nil, err
	}
	return data, json.Unmarshal(data, v)
}
