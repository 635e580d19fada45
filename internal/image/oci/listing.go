package oci

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Listing is what a reference names as a whole: the platforms of an image, and the index that lists them.
type Listing struct {
	Platforms []ocispec.Platform
	// HasIndex is false for a lone manifest.
	HasIndex bool
	// Annotations are the index's own.
	Annotations map[string]string
	// Planned is set if the index is yet to be made, from the runs of several machines.
	Planned bool
}

// Alone gives the listing of an image that no index lists.
func Alone(img *Image) Listing { return Listing{Platforms: []ocispec.Platform{img.Platform()}} }

// ReadListing reads an index, and the config of each image in it, since the index's word for a platform is only a claim.
func ReadListing(ctx context.Context, blobs Blobs, desc ocispec.Descriptor) (Listing, error) {
	var index ocispec.Index
	if _, err := ReadJSON(ctx, blobs, desc, &index); err != nil {
		return Listing{}, err
	}
	return listingOf(ctx, blobs, index)
}

func listingOf(ctx context.Context, blobs Blobs, index ocispec.Index) (Listing, error) {
	listing := Listing{HasIndex: true, Annotations: index.Annotations}

	for _, entry := range index.Manifests {
		manifests, err := Manifests(ctx, blobs, entry)
		if err != nil {
			return Listing{}, err
		}

		for _, desc := range slices.DeleteFunc(manifests, IsAttestation) {
			platform, err := verifiedPlatform(ctx, blobs, desc)
			if err != nil {
				return Listing{}, err
			}
			listing.Platforms = append(listing.Platforms, platform)
		}
	}
	return listing, nil
}

func verifiedPlatform(ctx context.Context, blobs Blobs, desc ocispec.Descriptor) (ocispec.Platform, error) {
	img, err := Load(ctx, blobs, desc)
	if errors.Is(err, fs.ErrNotExist) && desc.Platform != nil {
		return ocispec.Platform{}, fmt.Errorf("the index lists %s, but that image was not saved with it; save every platform", FormatPlatform(*desc.Platform))
	}
	if err != nil {
		return ocispec.Platform{}, err
	}

	actual := img.Platform()
	if desc.Platform == nil {
		return actual, nil
	}

	// Configs often leave out the variant that their index gives, so only the index can say which it is.
	claimed := ocispec.Platform{OS: desc.Platform.OS, Architecture: desc.Platform.Architecture}
	if !SamePlatform(claimed, ocispec.Platform{OS: actual.OS, Architecture: actual.Architecture}) {
		return ocispec.Platform{}, fmt.Errorf("the index lists %s for %s, but that image is for %s", desc.Digest, FormatPlatform(*desc.Platform), FormatPlatform(actual))
	}
	return *desc.Platform, nil
}

// Listing gives the whole that one of the images belongs to. The tag is the one that l was opened with.
func (l *Local) Listing(ctx context.Context, img *Image, tag string) (Listing, error) {
	var top ocispec.Index
	_, err := l.readJSON(ocispec.ImageIndexFile, &top)
	if errors.Is(err, fs.ErrNotExist) {
		return Alone(img), nil // the classic `docker save` has no index
	}
	if err != nil {
		return Listing{}, err
	}

	entry, err := l.entryOf(ctx, top, img, tag)
	if err != nil {
		return Listing{}, err
	}
	if IsIndex(entry.MediaType) {
		return ReadListing(ctx, l.blob, entry)
	}

	// Some tools list the platforms in index.json itself. Entries under another name are other images.
	top.Manifests = slices.DeleteFunc(top.Manifests, func(other ocispec.Descriptor) bool {
		return IsIndex(other.MediaType) || !slices.Equal(namesOf(other), namesOf(entry))
	})
	if len(top.Manifests) == 1 {
		return Alone(img), nil
	}
	return listingOf(ctx, l.blob, top)
}

// entryOf finds the entry of index.json that leads to an image.
func (l *Local) entryOf(ctx context.Context, top ocispec.Index, img *Image, tag string) (ocispec.Descriptor, error) {
	isImage := func(d ocispec.Descriptor) bool { return d.Digest == img.Descriptor.Digest }

	var found ocispec.Descriptor
	for _, entry := range top.Manifests {
		if !hasTag(namesOf(entry), tag) {
			continue
		}

		manifests, err := Manifests(ctx, l.blob, entry)
		if err != nil {
			return found, err
		}
		if !slices.ContainsFunc(manifests, isImage) {
			continue
		}

		if found.Digest != "" && found.Digest != entry.Digest {
			return found, errors.New("the image is part of several others in this folder or archive; pick one as PATH:TAG")
		}
		found = entry
	}

	if found.Digest == "" {
		return found, fmt.Errorf("%s no longer lists the image", ocispec.ImageIndexFile)
	}
	return found, nil
}
