package registry

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Artifact is a file that refers to an image.
type Artifact struct {
	Type, Name  string
	Data        []byte
	Annotations map[string]string
	// EmptyConfig is for a type whose specification asks for that. Otherwise the config has the artifact's type, since some
	// registries and clients read it from there, as version 1.0 of the OCI specification had it.
	EmptyConfig bool
}

// Attach pushes artifacts as OCI referrers. Give all of a subject's in one call: a registry without the referrers API
// needs a tag that lists them, and may let it be written only once. If it keeps an earlier list, the error is a *KeptError.
func (c *Client) Attach(ctx context.Context, ref string, subject ocispec.Descriptor, artifacts ...Artifact) error {
	repo, err := c.repository(ctx, ref)
	if err != nil {
		return err
	}

	var pushed []ocispec.Descriptor
	for _, a := range artifacts {
		desc, err := c.pushArtifact(ctx, repo, subject, a)
		if err != nil {
			return err
		}
		pushed = append(pushed, desc)
	}
	return c.addToList(ctx, repo, subject.Digest, pushed)
}

// pushArtifact gives the entry for a list of referrers, which repeats the manifest's type and annotations.
func (c *Client) pushArtifact(ctx context.Context, repo name.Repository, subject ocispec.Descriptor, a Artifact) (ocispec.Descriptor, error) {
	config := inMemory(a.Type, []byte("{}"))
	if a.EmptyConfig {
		config.desc.MediaType = ocispec.MediaTypeEmptyJSON
	}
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
		return ocispec.Descriptor{}, err
	}
	manifest := Manifest{Type: ocispec.MediaTypeImageManifest, Data: data}

	entry := manifest.Describe()
	entry.ArtifactType = a.Type
	entry.Annotations = a.Annotations
	return entry, c.push(ctx, repo, manifest, []blob{config, file})
}

// AttachedFiles gives the content of the artifacts of a type that refer to a manifest in the repository of ref.
func (c *Client) AttachedFiles(ctx context.Context, ref string, subject ocispec.Descriptor, artifactType string) ([][]byte, error) {
	repo, err := c.repository(ctx, ref)
	if err != nil {
		return nil, err
	}
	list, err := c.listReferrers(ctx, repo, subject.Digest)
	if err != nil {
		return nil, err
	}

	var files [][]byte
	for _, entry := range list.index.Manifests {
		// Some lists give the type of an artifact's config in place of its own.
		if entry.ArtifactType != artifactType && entry.ArtifactType != ocispec.MediaTypeEmptyJSON {
			continue
		}

		found, err := c.readArtifact(ctx, repo, entry, subject, artifactType)
		if IsNotFound(err) {
			continue // a list under a tag outlives what the registry has cleaned up
		}
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// readArtifact gives an artifact's files if its own manifest has the subject and the type, since a list is only a claim.
func (c *Client) readArtifact(ctx context.Context, repo name.Repository, entry, subject ocispec.Descriptor, artifactType string) ([][]byte, error) {
	var manifest ocispec.Manifest
	if _, err := oci.ReadJSON(ctx, c.blobs(repo), entry, &manifest); err != nil {
		return nil, err
	}
	hasType := manifest.ArtifactType == artifactType || manifest.Config.MediaType == artifactType
	if !hasType || manifest.Subject == nil || manifest.Subject.Digest != subject.Digest {
		return nil, nil
	}

	var files [][]byte
	for _, file := range manifest.Layers {
		data, err := c.readSmall(ctx, repo.Digest(file.Digest.String()))
		if err != nil {
			return nil, err
		}
		files = append(files, data)
	}
	return files, nil
}

// Attached decodes the JSON artifacts of a type that refer to a manifest in the repository of ref.
func Attached[T any](ctx context.Context, c *Client, ref string, subject ocispec.Descriptor, artifactType string) ([]T, error) {
	files, err := c.AttachedFiles(ctx, ref, subject, artifactType)
	if err != nil {
		return nil, err
	}

	values := make([]T, len(files))
	for i, data := range files {
		if err := json.Unmarshal(data, &values[i]); err != nil {
			return nil, fmt.Errorf("read the %s that is attached to %s: %w", artifactType, subject.Digest, err)
		}
	}
	return values, nil
}
