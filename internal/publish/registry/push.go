package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Manifest is the bytes of a manifest or an index.
type Manifest struct {
	Type string
	Data []byte
}

// RawManifest implements remote.Taggable.
func (m Manifest) RawManifest() ([]byte, error) { return m.Data, nil }

// MediaType tells the library the type, which it would otherwise guess.
func (m Manifest) MediaType() (types.MediaType, error) { return types.MediaType(m.Type), nil }

// Describe gives the descriptor of the manifest.
func (m Manifest) Describe() ocispec.Descriptor { return oci.Describe(m.Type, m.Data) }

// blob is a partial.CompressedLayer.
type blob struct {
	desc ocispec.Descriptor
	open func() (io.ReadCloser, error)
}

func (b blob) Digest() (v1.Hash, error)            { return v1.NewHash(b.desc.Digest.String()) }
func (b blob) Compressed() (io.ReadCloser, error)  { return b.open() }
func (b blob) Size() (int64, error)                { return b.desc.Size, nil }
func (b blob) MediaType() (types.MediaType, error) { return types.MediaType(b.desc.MediaType), nil }

func inMemory(mediaType string, data []byte) blob {
	return blob{oci.Describe(mediaType, data), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
}

// PushImage uploads an image to the repository of ref, by digest. It skips the blobs that the registry has.
func (c *Client) PushImage(ctx context.Context, ref string, img *oci.Image) error {
	blobs := []blob{inMemory(img.Manifest.Config.MediaType, img.RawConfig)}
	for _, desc := range img.Manifest.Layers {
		blobs = append(blobs, blob{desc, func() (io.ReadCloser, error) { return oci.OpenBlob(ctx, img.Blobs, desc) }})
	}
	return c.push(ctx, ref, Manifest{img.Descriptor.MediaType, img.RawManifest}, blobs)
}

// PushIndex uploads an index by digest, once its images are there.
func (c *Client) PushIndex(ctx context.Context, ref string, index Manifest) error {
	return c.push(ctx, ref, index, nil)
}

func (c *Client) push(ctx context.Context, ref string, m Manifest, blobs []blob) error {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return err
	}
	g, uploading := errgroup.WithContext(ctx)
	g.SetLimit(4)
	for _, b := range blobs {
		g.Go(func() error {
			layer, err := partial.CompressedToLayer(b)
			if err != nil {
				return err
			}
			return c.write(uploading, func(pusher *remote.Pusher) error {
				return pusher.Upload(uploading, parsed.Context(), layer)
			})
		})
	}
	if err := g.Wait(); err != nil {
		return explain(parsed, err)
	}
	return c.put(ctx, parsed.Context().Digest(m.Describe().Digest.String()), m)
}

// write retries an upload. The library's pusher remembers a failure, so each further try gets a new one.
func (c *Client) write(ctx context.Context, upload func(*remote.Pusher) error) error {
	pusher := c.pusher
	return Retry(ctx, func() error {
		failure := upload(pusher)
		if failure == nil {
			return nil
		}

		var err error
		pusher, err = remote.NewPusher(c.options...)
		return errors.Join(failure, err)
	})
}

// put reads the manifest back, since a tag must never be moved to something that the registry has mangled.
func (c *Client) put(ctx context.Context, ref name.Reference, m Manifest) error {
	err := c.write(ctx, func(pusher *remote.Pusher) error { return pusher.Put(ctx, ref, m) })
	if err != nil {
		return explain(ref, err)
	}
	return explain(ref, Retry(ctx, func() error {
		got, err := c.puller.Get(ctx, ref)
		if err == nil && !bytes.Equal(got.Manifest, m.Data) {
			return fmt.Errorf("the registry gives %s where %s was pushed", got.Digest, m.Describe().Digest)
		}
		return err
	}))
}

// Tag moves a tag to a manifest or index that has been pushed.
func (c *Client) Tag(ctx context.Context, ref string, m Manifest) error {
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	return c.put(ctx, tag, m)
}

// Artifact is a file that refers to an image.
type Artifact struct {
	Type, Name  string
	Data        []byte
	Annotations map[string]string
}

// Attach pushes an artifact as an OCI referrer. The library keeps the fallback tag for a registry without that API.
func (c *Client) Attach(ctx context.Context, ref string, subject ocispec.Descriptor, a Artifact) error {
	// Some registries and clients read an artifact's type from its config, as version 1.0 of the specification had it.
	config, file := inMemory(a.Type, []byte("{}")), inMemory(a.Type, a.Data)
	file.desc.Annotations = map[string]string{ocispec.AnnotationTitle: a.Name}
	data, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, ArtifactType: a.Type,
		Config: config.desc, Layers: []ocispec.Descriptor{file.desc}, Annotations: a.Annotations,
		Subject: &ocispec.Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
	})
	if err != nil {
		return err
	}
	return c.push(ctx, ref, Manifest{ocispec.MediaTypeImageManifest, data}, []blob{config, file})
}

// Attached decodes the JSON artifacts of a type that refer to a manifest in the repository of ref.
func Attached[T any](ctx context.Context, c *Client, ref string, subject ocispec.Descriptor, artifactType string) ([]T, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, err
	}
	repo := parsed.Context()
	referrers, err := remote.Referrers(repo.Digest(subject.Digest.String()), append([]remote.Option{remote.WithContext(ctx)}, c.options...)...)
	if err != nil {
		return nil, explain(parsed, err)
	}
	list, err := referrers.IndexManifest()
	if err != nil {
		return nil, err
	}
	var all []T
	for _, d := range list.Manifests {
		if d.ArtifactType != artifactType {
			continue
		}
		target, err := c.Resolve(ctx, repo.Digest(d.Digest.String()).String())
		if err != nil {
			return nil, err
		}
		var manifest ocispec.Manifest
		if _, err := oci.ReadJSON(ctx, target.Blobs, target.Descriptor, &manifest); err != nil {
			return nil, err
		}
		for _, layer := range manifest.Layers {
			var v T
			if _, err := oci.ReadJSON(ctx, target.Blobs, layer, &v); err != nil {
				return nil, err
			}
			all = append(all, v)
		}
	}
	return all, nil
}
