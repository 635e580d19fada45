package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
)

// Copier copies manifests from one repository to another, byte for byte, so that each keeps its digest.
type Copier struct {
	client   *Client
	from, to name.Repository
}

// NewCopier takes a reference in each of the two repositories.
func (c *Client) NewCopier(ctx context.Context, from, to string) (*Copier, error) {
	source, err := c.repository(ctx, from)
	if err != nil {
		return nil, err
	}
	destination, err := c.repository(ctx, to)
	if err != nil {
		return nil, err
	}
	return &Copier{client: c, from: source, to: destination}, nil
}

// IsInPlace reports whether the two repositories are the same, however they were spelled.
func (c *Copier) IsInPlace() bool { return c.from.Name() == c.to.Name() }

// Copy copies an index, an image or an artifact by digest, with all that it lists.
func (c *Copier) Copy(ctx context.Context, desc ocispec.Descriptor) error {
	_, err := c.copy(ctx, desc, 0)
	return err
}

// contents are the fields of a manifest and of an index that name something else.
type contents struct {
	Config    *ocispec.Descriptor  `json:"config"`
	Layers    []ocispec.Descriptor `json:"layers"`
	Manifests []ocispec.Descriptor `json:"manifests"`
}

func (c *Copier) copy(ctx context.Context, desc ocispec.Descriptor, depth int) (Manifest, error) {
	if depth > limits.IndexDepth {
		return Manifest{}, fmt.Errorf("the indexes in %s are nested deeper than the limit of %d", c.from, limits.IndexDepth)
	}
	if err := desc.Digest.Validate(); err != nil {
		return Manifest{}, fmt.Errorf("%q is not a digest: %w", desc.Digest, err)
	}

	doc, err := c.client.manifest(ctx, c.from.Digest(desc.Digest.String()))
	if err != nil {
		return Manifest{}, err
	}
	var named contents
	if err := json.Unmarshal(doc.Data, &named); err != nil {
		return Manifest{}, fmt.Errorf("read %s: %w", desc.Digest, err)
	}

	for _, child := range named.Manifests {
		if _, err := c.copy(ctx, child, depth+1); err != nil {
			return Manifest{}, err
		}
	}

	m := Manifest{Type: doc.MediaType, Data: doc.Data}
	return m, c.client.push(ctx, c.to, m, c.blobsOf(ctx, named))
}

func (c *Copier) blobsOf(ctx context.Context, named contents) []blob {
	descs := named.Layers
	if named.Config != nil {
		descs = append(descs, *named.Config)
	}

	var blobs []blob
	for _, desc := range descs {
		b := lazily(ctx, c.client.blobs(c.from), desc)
		if c.from.RegistryStr() == c.to.RegistryStr() {
			b.mountFrom = c.from.Digest(desc.Digest.String())
		}
		blobs = append(blobs, b)
	}
	return blobs
}

// CopyReferrers copies all that refers to a manifest, whoever attached it. As with Attach, the error may be a *KeptError.
func (c *Copier) CopyReferrers(ctx context.Context, subject digest.Digest) error {
	if err := c.copyCosignTags(ctx, subject); err != nil {
		return err
	}
	return c.copyReferrers(ctx, subject, 0)
}

func (c *Copier) copyReferrers(ctx context.Context, subject digest.Digest, depth int) error {
	if depth > limits.IndexDepth {
		return fmt.Errorf("the referrers in %s are nested deeper than the limit of %d", c.from, limits.IndexDepth)
	}
	list, err := c.client.listReferrers(ctx, c.from, subject)
	if err != nil {
		return err
	}

	var copied []ocispec.Descriptor
	for _, entry := range list.index.Manifests {
		_, err := c.client.manifest(ctx, c.from.Digest(entry.Digest.String()))
		if IsNotFound(err) {
			continue // a list under a tag outlives what the registry has cleaned up
		}
		if err := c.Copy(ctx, entry); err != nil {
			return err
		}
		copied = append(copied, entry)
	}
	if copied == nil {
		return nil
	}

	kept := c.client.addToList(ctx, c.to, subject, copied)
	if _, isKept := errors.AsType[*KeptError](kept); kept != nil && !isKept {
		return kept
	}

	// A referrer may have its own, as an SBOM has its signature.
	for _, entry := range copied {
		if err := c.copyReferrers(ctx, entry.Digest, depth+1); err != nil {
			return err
		}
	}
	return kept
}

// copyCosignTags copies what cosign kept under tags of its own before version 3. It replaces none at the destination,
// which may hold other signatures.
func (c *Copier) copyCosignTags(ctx context.Context, subject digest.Digest) error {
	for _, ending := range []string{".sig", ".att", ".sbom"} {
		tag := fallbackTag(c.from, subject).TagStr() + ending

		found, err := c.client.digestAt(ctx, c.from.Tag(tag))
		if IsNotFound(err) {
			continue
		}
		if err != nil {
			return explain(c.from.Tag(tag), err)
		}

		if held, err := c.client.digestAt(ctx, c.to.Tag(tag)); err == nil {
			if held != found {
				c.client.opts.Notify(fmt.Sprintf("%s is kept as it is, and differs from that in %s", c.to.Tag(tag), c.from))
			}
			continue
		}

		m, err := c.copy(ctx, ocispec.Descriptor{Digest: found}, 0)
		if err != nil {
			return err
		}
		if err := c.client.put(ctx, c.to.Tag(tag), m); err != nil {
			return err
		}
	}
	return nil
}
