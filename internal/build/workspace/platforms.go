package workspace

import (
	"context"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan/pins"
)

// LacksPlatform reports whether an IMAGE is there, and has nothing that runs on a platform. It is false for one that
// cannot be read.
func (w *Workspace) LacksPlatform(ctx context.Context, ref string, platform ocispec.Platform) bool {
	listing, err := w.listingOf(ctx, ref)
	if err != nil || len(listing.Platforms) == 0 {
		return false
	}
	return !slices.ContainsFunc(listing.Platforms, func(offer ocispec.Platform) bool { return oci.RunsOn(offer, platform) })
}

func (w *Workspace) listingOf(ctx context.Context, ref string) (oci.Listing, error) {
	source, err := w.OpenImage(ctx, ref, nil, pins.Resolver{})
	if err != nil {
		return oci.Listing{}, err
	}
	return w.Listing(ctx, source)
}
