// Package pins ties the outside images of a project to digests, and decides which manifest a reference means on a
// platform. The only proof that it accepts is the pinned index's own bytes.
package pins

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/internal/publish/registry"
)

// Resolver finds the image that a reference means.
type Resolver struct {
	Registry *registry.Client
	Lock     *lockfile.Lock // may be nil
	// Locked makes a reference that the lock does not settle an error.
	Locked bool
}

// Resolved is an image, and how it was found.
type Resolved struct {
	Image  *oci.Image
	Index  lockfile.Digest // empty for an image without one
	Pinned bool            // by the lock
}

// UnreadError is the failure to get an index, which says nothing about whether a pin is right.
type UnreadError struct{ error }

func (e UnreadError) Unwrap() error { return e.error }

// listing is what an index's own bytes say.
type listing struct {
	registry.Target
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
	for i, d := range manifests {
		if d.Platform == nil && !oci.IsAttestation(d) {
			img, err := oci.Load(ctx, target.Blobs, d)
			if err != nil {
				return listing{}, fmt.Errorf("%s: %w", ref, err)
			}
			manifests[i].Platform = new(img.Platform())
		}
	}
	return listing{target, manifests}, nil
}

var plainPlatform = regexp.MustCompile(`^linux(/[a-z0-9_.]+){1,2}$`)

// entry pins every Linux platform, so that one lock serves every machine.
func (l listing) entry() lockfile.Entry {
	e := lockfile.Entry{Index: lockfile.Digest(l.Descriptor.Digest), Platforms: map[string]lockfile.Digest{}}
	for _, d := range slices.Backward(l.manifests) { // the first of a platform wins
		if !oci.IsAttestation(d) && plainPlatform.MatchString(oci.FormatPlatform(*d.Platform)) {
			e.Platforms[oci.FormatPlatform(*d.Platform)] = lockfile.Digest(d.Digest)
		}
	}
	return e
}

// Pin asks the registry what a reference means today.
func (r Resolver) Pin(ctx context.Context, ref string) (lockfile.Entry, error) {
	l, err := r.list(ctx, ref)
	if err != nil {
		return lockfile.Entry{}, err
	}
	if len(l.entry().Platforms) == 0 {
		return lockfile.Entry{}, l.lacks(ref, "Linux")
	}
	return l.entry(), nil
}

func (l listing) lacks(ref, platform string) error {
	if !oci.IsIndex(l.Descriptor.MediaType) {
		if oci.IsAttestation(l.manifests[0]) {
			return fmt.Errorf("%s is an attestation manifest, not an image; pin the digest of the index", ref)
		}
		return fmt.Errorf("%s is the manifest for %s, not for %s; pin the digest of the index, which serves every platform", ref, oci.FormatPlatform(*l.manifests[0].Platform), platform)
	}
	have := slices.Sorted(maps.Keys(l.entry().Platforms))
	return fmt.Errorf("the index of %s has no image for %s, only for %s; build for one of those, or use another base", ref, platform, strings.Join(have, ", "))
}

// Resolve gives the image for a platform, or the closest one that runs there. With a lock entry, it asks the registry
// for digests only, never for a tag.
func (r Resolver) Resolve(ctx context.Context, ref string, platform ocispec.Platform) (Resolved, error) {
	key, pinned := r.Lock.Governing(ref)
	if !pinned && r.Locked {
		return Resolved{}, fmt.Errorf("%s is not in %s, and --locked allows no other source; run `layerproof pin`", ref, lockfile.File)
	}

	top := ref
	if entry, ok := r.Lock.Get(key); ok {
		repository, _, _ := lockfile.Split(ref)
		top = repository + "@" + string(entry.Index)
	}
	l, err := r.list(ctx, top)
	if err != nil {
		return Resolved{}, err
	}

	chosen, err := r.choose(l, ref, platform)
	if err != nil {
		return Resolved{}, err
	}
	manifest := l.manifests[slices.IndexFunc(l.manifests, hasDigest(chosen))]
	img, err := oci.Load(ctx, l.Blobs, manifest)
	if err != nil {
		return Resolved{}, fmt.Errorf("%s: %w", ref, err)
	}

	// Configs often leave out the variant that their index gives.
	listed, got := platforms.Normalize(*manifest.Platform), img.Platform()
	if got.OS != listed.OS || got.Architecture != listed.Architecture {
		return Resolved{}, fmt.Errorf("the index of %s lists %s for %s, but that image is for %s; use another base",
			ref, chosen, oci.FormatPlatform(listed), oci.FormatPlatform(got))
	}

	resolved := Resolved{Image: img, Pinned: pinned}
	if oci.IsIndex(l.Descriptor.MediaType) {
		resolved.Index = lockfile.Digest(l.Descriptor.Digest)
	}
	return resolved, nil
}

// choose picks the manifest for a platform. A digest from the lock file or the Dockerfile must be proved by the listing.
func (r Resolver) choose(l listing, ref string, platform ocispec.Platform) (lockfile.Digest, error) {
	repository, _, written := lockfile.Split(ref)
	key, pinned := r.Lock.Governing(ref)
	entry, _ := r.Lock.Get(key)

	// The index decides which platform serves, so that a line missing from the lock file cannot select another.
	name := l.closest(platform)
	claimed, claimant := entry.Platforms[name], lockfile.File
	if pinned && written != "" && written != entry.Index {
		claimed, claimant = written, "the Dockerfile"
		name = l.platformServing(written, platform)
	}

	if claimed == "" {
		listed := l.entry().Platforms[name]
		if listed == "" {
			return "", l.lacks(ref, name)
		}
		if r.Locked {
			return "", fmt.Errorf("%s has no digest for %s on %s, and --locked allows no other source; run `layerproof pin`", lockfile.File, ref, name)
		}
		return listed, nil
	}

	err := l.proves(claimed, name)
	if err == nil {
		return claimed, nil
	}
	if _, _, before := lockfile.Split(key); before != "" && before != written && !l.lists(claimed) {
		return "", fmt.Errorf("the pin of %s changed in the Dockerfile since %s was written, from %s to %s; if that is meant, run `layerproof pin`",
			repository, lockfile.File, before, written)
	}
	return "", fmt.Errorf("%s gives %s for %s on %s, but %w; correct it, or run `layerproof pin --update`", claimant, claimed, repository, name, err)
}

// closest names the listed platform that serves the wanted one best. If none does, it names the wanted one.
func (l listing) closest(wanted ocispec.Platform) string {
	var offers []ocispec.Platform
	for _, d := range l.manifests {
		if !oci.IsAttestation(d) {
			offers = append(offers, *d.Platform)
		}
	}

	if best := oci.BestPlatform(offers, wanted); best >= 0 {
		return oci.FormatPlatform(offers[best])
	}
	return oci.FormatPlatform(wanted)
}

// platformServing names the platform of one manifest, if that is the wanted one or an earlier variant. Otherwise it
// names the wanted one.
func (l listing) platformServing(manifest lockfile.Digest, wanted ocispec.Platform) string {
	for _, d := range l.manifests {
		if hasDigest(manifest)(d) && !oci.IsAttestation(d) && oci.Covers(*d.Platform, wanted) {
			return oci.FormatPlatform(*d.Platform)
		}
	}
	return oci.FormatPlatform(wanted)
}

func hasDigest(d lockfile.Digest) func(ocispec.Descriptor) bool {
	return func(desc ocispec.Descriptor) bool { return lockfile.Digest(desc.Digest) == d }
}

func (l listing) lists(d lockfile.Digest) bool { return slices.ContainsFunc(l.manifests, hasDigest(d)) }

// proves succeeds exactly when the listing has the digest for the platform.
func (l listing) proves(d lockfile.Digest, platform string) error {
	at := slices.IndexFunc(l.manifests, hasDigest(d))
	switch {
	case at < 0:
		return fmt.Errorf("the pinned index %s does not list it, and being in the same repository proves nothing", l.Descriptor.Digest)
	case oci.IsAttestation(l.manifests[at]):
		return fmt.Errorf("in the pinned index %s that is an attestation manifest, not an image", l.Descriptor.Digest)
	case oci.FormatPlatform(*l.manifests[at].Platform) != platform:
		return fmt.Errorf("the pinned index %s lists it for the wrong platform, %s", l.Descriptor.Digest, oci.FormatPlatform(*l.manifests[at].Platform))
	}
	return nil
}

// Any gives the image that a reference means when no platform was asked for: its only one, or else this machine's.
func (r Resolver) Any(ctx context.Context, ref string) (Resolved, error) {
	l, err := r.list(ctx, ref)
	if err != nil {
		return Resolved{}, err
	}
	platform := oci.HostPlatform()
	if images := slices.DeleteFunc(slices.Clone(l.manifests), oci.IsAttestation); len(images) == 1 {
		platform = *images[0].Platform
	}
	repository, _, _ := lockfile.Split(ref)
	return r.Resolve(ctx, repository+"@"+l.Descriptor.Digest.String(), platform)
}

// WithoutDigest gives a reference less its digest, and reports whether it had one.
func WithoutDigest(ref string) (string, bool) {
	name, _, pinned := strings.Cut(ref, "@")
	return lockfile.Normalize(name), pinned
}
