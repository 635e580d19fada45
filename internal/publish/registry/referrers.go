package registry

import (
	"context"
	"encoding/json"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Artifact is a file that refers to an image.
type Artifact struct {
	Type, Name  string
	Data        []byte
	Annotations map[string]string
}

// Attach pushes an artifact as an OCI referrer. The library keeps the fallback tag for a registry without that API.
func (c *Client) Attach(ctx context.Context, ref string, subject ocispec.Descriptor, a Artifact) error {
	// Some registries and clients read an artifact's type from its config, as version 1.0 of the specification had it.
	config := inMemory(a.Type, []byte("{}"))
	file := inMemory(a.Type, a.Data)
	file.desc.Annotations = map[string]string{ocispec.AnnotationTitle: a.Name}

	data, err := json.Marshal(ocispec.Manifest{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    ocispec.MediaTypeImageManifest,
		ArtifactType: a.Type,
		Config:       config.desc,
		Layers:       []ocispec.Descriptor{file.desc},
		Subject:      &ocispec.Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
		Annotations:  a.Annotations,
	})
	if err != nil {
		return err
	}
	return c.push(ctx, ref, Manifest{Type: ocispec.MediaTypeImageManifest, Data: data}, []blob{config, file})
}

// Attached decodes the JSON artifacts of a type that refer to a manifest in the repository of ref.
func Attached[T any](ctx context.Context, c *Client, ref string, subject ocispec.Descriptor, artifactType string) ([]T, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, err
	}
	repo := parsed.Context()

	options := append([]remote.Option{remote.WithContext(ctx)}, c.options...)
	referrers, err := remote.Referrers(repo.Digest(subject.Digest.String()), options...)
	if err != nil {
		return nil, explain(parsed, err)
	}
	index, err := referrers.IndexManifest()
	if err != nil {
		return nil, err
	}

	var all []T
	for _, referrer := range index.Manifests {
		if referrer.ArtifactType != artifactType {
			continue
		}

		values, err := readArtifact[T](ctx, c, repo.Digest(referrer.Digest.String()))
		if err != nil {
			return nil, err
		}
		all = append(all, values...)
	}
	return all, nil
}

// readArtifact decodes each file of an artifact.
func readArtifact[T any](ctx context.Context, c *Client, ref name.Digest) ([]T, error) {
	target, err := c.Resolve(ctx, ref.String())
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if _, err := oci.ReadJSON(ctx, target.Blobs, target.Descriptor, &manifest); err != nil {
		return nil, err
	}

	values := make([]T, len(manifest.Layers))
	for i, file := range manifest.Layers {
		if _, err := oci.ReadJSON(ctx, target.Blobs, file, &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}
