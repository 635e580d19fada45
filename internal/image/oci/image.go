// Package oci reads and writes the envelopes of images: OCI folders and archives, and `docker save` archives.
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
	if img.RawManifest, err = ReadJSON(ctx, blobs, desc, &img.Manifest); err != nil {
		return nil, err
	}
	if kind := img.Manifest.Config.MediaType; kind != ocispec.MediaTypeImageConfig && kind != dockerConfig {
		return nil, fmt.Errorf("%s is not a container image: its config has the type %q", desc.Digest, kind)
	}
	if img.RawConfig, err = ReadJSON(ctx, blobs, img.Manifest.Config, &img.Config); err != nil {
		return nil, err
	}
	if have, want := len(img.Manifest.Layers), len(img.Config.RootFS.DiffIDs); have != want {
		return nil, fmt.Errorf("the manifest %s lists %d layers, but its config lists %d", desc.Digest, have, want)
	}
	for i, layer := range img.Manifest.Layers {
		if layer.Size < 0 {
			return nil, fmt.Errorf("the manifest %s gives the layer %q a negative size", desc.Digest, layer.Digest)
		}
		// A digest becomes a file name, so it must be one.
		for _, d := range []digest.Digest{layer.Digest, img.Config.RootFS.DiffIDs[i]} {
			if err := d.Validate(); err != nil {
				return nil, fmt.Errorf("the manifest %s names the layer %q: %w", desc.Digest, d, err)
			}
		}
	}
	img.Descriptor = ocispec.Descriptor{MediaType: desc.MediaType, Digest: desc.Digest, Size: desc.Size, Platform: new(img.Platform())}
	return img, nil
}

// New makes an OCI image of a config and the layers that it lists.
func New(rawConfig []byte, layers []ocispec.Descriptor, annotations map[string]string, blobs Blobs) (*Image, error) {
	config := Describe(ocispec.MediaTypeImageConfig, rawConfig)
	raw, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: config, Layers: append([]ocispec.Descriptor{}, layers...), Annotations: annotations,
	})
	if err != nil {
		return nil, err
	}
	manifest := Describe(ocispec.MediaTypeImageManifest, raw)
	return Load(context.Background(), withDocuments(blobs, raw, rawConfig), manifest)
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
	data, err := limits.ReadAll(r, limits.Document)
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", desc.Digest, err)
	}
	return data, nil
}

// Index gives the bytes of an OCI index that lists the images.
func Index(images []*Image) []byte {
	descs := make([]ocispec.Descriptor, len(images))
	for i, img := range images {
		descs[i] = img.Descriptor
	}
	return marshalIndex(descs)
}

func marshalIndex(descs []ocispec.Descriptor) []byte {
	raw, _ := json.Marshal(ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: descs}) // plain data cannot fail
	return raw
}
