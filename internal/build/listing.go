package build

import (
	"context"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// listingOf gives the platforms and the index of an image from outside the project.
func (w *workspace) listingOf(ctx context.Context, s *source) (oci.Listing, error) {
	if s.archive != nil {
		return s.archive.Listing(ctx, s.Image, s.tag)
	}
	if s.Index == "" {
		return oci.Alone(s.Image), nil
	}

	// The digest names the very index that the image was chosen from, even if the tag has moved since.
	repository, _ := pins.WithoutDigest(s.name)
	index, err := w.registry.Resolve(ctx, repository+"@"+string(s.Index))
	if err != nil {
		return oci.Listing{}, err
	}
	return oci.ReadListing(ctx, index.Blobs, index.Descriptor)
}

// listingOfBuilt gives the platforms of a job's image. Where --platform splits a project between machines, it gives
// those of the project file, and requireCheckedPlatforms sees to it that all of them are published.
func (r *run) listingOfBuilt(j *job) oci.Listing {
	var built, planned []ocispec.Platform
	for _, t := range r.targets {
		if t.Name == j.Name {
			built = append(built, t.platform)
		}
	}
	for _, p := range j.Image.Platforms {
		planned = append(planned, p.Platform)
	}

	if isPartOf(platformNames(built), platformNames(planned)) {
		return oci.Listing{Platforms: planned, HasIndex: true, Planned: true}
	}
	return oci.Listing{Platforms: built, HasIndex: len(built) > 1}
}

// requireCheckedPlatforms refuses to publish some of an image's platforms, if its contract passed on having them all.
func requireCheckedPlatforms(images []report.Image) error {
	built := map[string][]string{}
	for _, img := range images {
		built[img.Name] = append(built[img.Name], img.Platform)
	}

	for _, img := range images {
		at := slices.IndexFunc(img.Checks, func(c report.Check) bool { return c.Kind == contract.PlatformsKind })
		if at >= 0 && len(img.Publish) > 0 && isPartOf(built[img.Name], img.Platforms) {
			return problem.At(img.Checks[at].File, img.Checks[at].Line,
				"%s must have the platforms %s, and only %s would be published; build them all, or join the runs with `publish --from`",
				img.Name, strings.Join(img.Platforms, ", "), strings.Join(built[img.Name], ", "))
		}
	}
	return nil
}

func platformNames(platforms []ocispec.Platform) []string {
	names := make([]string, len(platforms))
	for i, p := range platforms {
		names[i] = oci.FormatPlatform(p)
	}
	return names
}

// isPartOf is false for the whole.
func isPartOf(part, whole []string) bool {
	return len(part) < len(whole) && !slices.ContainsFunc(part, func(name string) bool { return !slices.Contains(whole, name) })
}
