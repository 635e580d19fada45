package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/report"
)

// PruneImage gives an image that was built elsewhere without its hidden bytes, and the sizes before and after. The
// layers of base, which is an IMAGE or "", are kept byte for byte.
func PruneImage(ctx context.Context, ws *workspace.Workspace, ref, base string, compression seal.Compression) (*oci.Image, *report.Prune, error) {
	source, err := ws.OpenGivenImage(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	shared, err := countBaseLayers(ctx, ws, source, base)
	if err != nil {
		return nil, nil, err
	}
	img, err := ws.Pull(ctx, source)
	if err != nil {
		return nil, nil, err
	}

	defer ws.Display.Start("prune " + source.Name).End()
	pruned, savings, err := seal.Prune(ctx, ws.Cache, img, max(shared, countCleanLayers(img)), compression)
	if err != nil {
		return nil, nil, err
	}

	return pruned.OCI(), &report.Prune{
		Version: report.Version,
		Image:   source.Name,
		Digest:  pruned.OCI().Descriptor.Digest.String(),
		Before:  img.Sizes(),
		After:   pruned.Sizes(),
		Pruned:  savings,
	}, nil
}

// countCleanLayers counts the first layers that have no hidden bytes, which there is no reason to write again.
func countCleanLayers(img *image.Image) int {
	for i, layer := range img.LayerSizes() {
		if layer.Hidden > 0 {
			return i
		}
	}
	return len(img.Layers())
}

// countBaseLayers fails unless the image starts with the layers of the base.
func countBaseLayers(ctx context.Context, ws *workspace.Workspace, source *workspace.Source, ref string) (int, error) {
	if ref == "" {
		return 0, nil
	}
	base, err := ws.OpenImage(ctx, ref, new(source.Image.Platform()), pins.Resolver{})
	if err != nil {
		return 0, err
	}

	have := source.Image.Config.RootFS.DiffIDs
	want := base.Image.Config.RootFS.DiffIDs
	if len(want) > len(have) || !slices.Equal(have[:len(want)], want) {
		return 0, fmt.Errorf("%s does not start with the layers of %s; correct --base, or leave it out", source.Name, base.Name)
	}
	return len(want), nil
}
