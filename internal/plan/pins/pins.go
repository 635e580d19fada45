// Package pins decides which image a reference means on a platform, and holds that to the lock file. The only proof
// that it accepts for a digest is the pinned index's own bytes.
package pins

import (
	"context"
	"fmt"
	"strings"

	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// Registry says what a reference points at.
type Registry interface {
	Resolve(ctx context.Context, ref string) (oci.Target, error)
}

// Resolver finds the image that a reference means.
type Resolver struct {
	Registry Registry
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

// Pin asks the registry what a reference means today.
func (r Resolver) Pin(ctx context.Context, ref string) (lockfile.Entry, error) {
	l, err := r.list(ctx, ref)
	if err != nil {
		return lockfile.Entry{}, err
	}

	entry := l.entry()
	if len(entry.Platforms) == 0 {
		return lockfile.Entry{}, l.noImageError(ref, "Linux")
	}
	return entry, nil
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
	manifest, _ := l.find(chosen) // choose gives only what is listed
	img, err := oci.Load(ctx, l.target.Blobs, manifest)
	if err != nil {
		return Resolved{}, fmt.Errorf("%s: %w", ref, err)
	}

	// Configs often leave out the variant that their index gives.
	listed := platforms.Normalize(*manifest.Platform)
	got := img.Platform()
	if got.OS != listed.OS || got.Architecture != listed.Architecture {
		return Resolved{}, fmt.Errorf("the index of %s lists %s for %s, but that image is for %s; use another base",
			ref, chosen, oci.FormatPlatform(listed), oci.FormatPlatform(got))
	}

	resolved := Resolved{Image: img, Pinned: pinned}
	if l.isIndex() {
		resolved.Index = l.digest()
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
			return "", l.noImageError(ref, name)
		}
		if r.Locked {
			return "", fmt.Errorf("%s has no digest for %s on %s, and --locked allows no other source; run `layerproof pin`", lockfile.File, ref, name)
		}
		return listed, nil
	}

	err := l.prove(claimed, name)
	if err == nil {
		return claimed, nil
	}

	// A digest that someone moved in the Dockerfile is the usual cause, and has a simpler way out.
	_, _, before := lockfile.Split(key)
	_, isListed := l.find(claimed)
	if before != "" && before != written && !isListed {
		return "", fmt.Errorf("the pin of %s changed in the Dockerfile since %s was written, from %s to %s; if that is meant, run `layerproof pin`",
			repository, lockfile.File, before, written)
	}
	return "", fmt.Errorf("%s gives %s for %s on %s, but %w; correct it, or run `layerproof pin --update`", claimant, claimed, repository, name, err)
}

// Any gives the image that a reference means when no platform was asked for: its only one, or else this machine's.
func (r Resolver) Any(ctx context.Context, ref string) (Resolved, error) {
	l, err := r.list(ctx, ref)
	if err != nil {
		return Resolved{}, err
	}

	platform := oci.HostPlatform()
	if images := l.images(); len(images) == 1 {
		platform = *images[0].Platform
	}

	repository, _, _ := lockfile.Split(ref)
	return r.Resolve(ctx, repository+"@"+string(l.digest()), platform)
}

// WithoutDigest gives a reference less its digest, and reports whether it had one.
func WithoutDigest(ref string) (string, bool) {
	name, _, pinned := strings.Cut(ref, "@")
	return lockfile.Normalize(name), pinned
}
