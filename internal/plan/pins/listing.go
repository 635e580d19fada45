package pins

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// listing is what an index's own bytes say. An image without an index is listed as if it had one.
type listing struct {
	target oci.Target
	// manifests have a platform each, unless they are attestations.
	manifests []ocispec.Descriptor
}

func (r Resolver) list(ctx context.Context, ref string) (listing, error) {
	target, err := r.Registry.Resolve(ctx, ref)
	if err != nil {
		return listing{}, UnreadError{err}
	}
	manifests, err := oci.Manifests(ctx, target.Blobs, target.Descriptor)
	if err != nil {
		return listing{}, fmt.Errorf("%s: %w", ref, err)
	}

	// A lone manifest, or an entry without a platform, has its platform in its config.
	for i, manifest := range manifests {
		if manifest.Platform != nil || oci.IsAttestation(manifest) {
			continue
		}

		img, err := oci.Load(ctx, target.Blobs, manifest)
		if err != nil {
			return listing{}, fmt.Errorf("%s: %w", ref, err)
		}
		manifests[i].Platform = new(img.Platform())
	}
	return listing{target: target, manifests: manifests}, nil
}

func (l listing) digest() lockfile.Digest { return lockfile.Digest(l.target.Descriptor.Digest) }

func (l listing) isIndex() bool { return oci.IsIndex(l.target.Descriptor.MediaType) }

// images lists the manifests that are no attestations.
func (l listing) images() []ocispec.Descriptor {
	return slices.DeleteFunc(slices.Clone(l.manifests), oci.IsAttestation)
}

func (l listing) find(d lockfile.Digest) (ocispec.Descriptor, bool) {
	for _, manifest := range l.manifests {
		if lockfile.Digest(manifest.Digest) == d {
			return manifest, true
		}
	}
	return ocispec.Descriptor{}, false
}

// plainPlatform matches the Linux platforms whose names can stand in a lock file without quotes.
var plainPlatform = regexp.MustCompile(`^linux(/[a-z0-9_.]+){1,2}$`)

// entry pins every Linux platform, so that one lock serves every machine.
func (l listing) entry() lockfile.Entry {
	entry := lockfile.Entry{Index: l.digest(), Platforms: map[string]lockfile.Digest{}}
	for _, manifest := range slices.Backward(l.images()) { // the first of a platform wins
		if platform := oci.FormatPlatform(*manifest.Platform); plainPlatform.MatchString(platform) {
			entry.Platforms[platform] = lockfile.Digest(manifest.Digest)
		}
	}
	return entry
}

// closest names the listed platform that serves the wanted one best. If none does, it names the wanted one.
func (l listing) closest(wanted ocispec.Platform) string {
	var offers []ocispec.Platform
	for _, manifest := range l.images() {
		offers = append(offers, *manifest.Platform)
	}

	if best := oci.BestPlatform(offers, wanted); best >= 0 {
		return oci.FormatPlatform(offers[best])
	}
	return oci.FormatPlatform(wanted)
}

// platformServing names the platform of one manifest, if that is the wanted one or an earlier variant. Otherwise it
// names the wanted one.
func (l listing) platformServing(d lockfile.Digest, wanted ocispec.Platform) string {
	for _, manifest := range l.images() {
		if lockfile.Digest(manifest.Digest) == d && oci.Covers(*manifest.Platform, wanted) {
			return oci.FormatPlatform(*manifest.Platform)
		}
	}
	return oci.FormatPlatform(wanted)
}

// prove succeeds exactly when the listing has the digest for the platform.
func (l listing) prove(d lockfile.Digest, platform string) error {
	manifest, listed := l.find(d)
	switch {
	case !listed:
		return fmt.Errorf("the pinned index %s does not list it, and being in the same repository proves nothing", l.digest())
	case oci.IsAttestation(manifest):
		return fmt.Errorf("in the pinned index %s that is an attestation manifest, not an image", l.digest())
	case oci.FormatPlatform(*manifest.Platform) != platform:
		return fmt.Errorf("the pinned index %s lists it for the wrong platform, %s", l.digest(), oci.FormatPlatform(*manifest.Platform))
	}
	return nil
}

// noImageError explains that the listing has no image for a platform.
func (l listing) noImageError(ref, platform string) error {
	if l.isIndex() {
		offered := slices.Sorted(maps.Keys(l.entry().Platforms))
		return fmt.Errorf("the index of %s has no image for %s, only for %s; build for one of those, or use another base",
			ref, platform, strings.Join(offered, ", "))
	}

	only := l.manifests[0]
	if oci.IsAttestation(only) {
		return fmt.Errorf("%s is an attestation manifest, not an image; pin the digest of the index", ref)
	}
	return fmt.Errorf("%s is the manifest for %s, not for %s; pin the digest of the index, which serves every platform",
		ref, oci.FormatPlatform(*only.Platform), platform)
}
