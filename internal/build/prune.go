package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/image/update"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/report"
)

// PruneOptions are the options of PruneImage.
type PruneOptions struct {
	// Base is an IMAGE whose layers are kept byte for byte, or "".
	Base        string
	Compression seal.Compression
	// Stable regroups the layers, into at most MaxLayers with those of the base.
	Stable    bool
	MaxLayers int
}

// PruneImage gives an image that was built elsewhere without its hidden bytes, and the sizes before and after.
func PruneImage(ctx context.Context, ws *workspace.Workspace, ref string, opts PruneOptions) (*oci.Image, *report.Prune, error) {
	source, err := ws.OpenGivenImage(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	shared, err := countBaseLayers(ctx, ws, source, opts.Base)
	if err != nil {
		return nil, nil, err
	}
	if opts.Stable && opts.MaxLayers <= shared {
		return nil, nil, errNoRoom(shared, opts.MaxLayers, "--max-layers")
	}
	since, err := OpenSince(ctx, ws, source.Image.Platform())
	if err != nil {
		return nil, nil, err
	}

	img, err := ws.Pull(ctx, source)
	if err != nil {
		return nil, nil, err
	}
	pruned, savings, err := opts.rewrite(ctx, ws, img, shared, since)
	if err != nil {
		return nil, nil, err
	}

	result := &report.Prune{
		Version: report.Version,
		Image:   source.Name,
		From:    source.From,
		Digest:  pruned.OCI().Descriptor.Digest.String(),
		Before:  img.Sizes(),
		After:   pruned.Sizes(),
		Pruned:  savings,
	}
	if opts.Stable {
		result.Layers = pruned.LayerSizes()
	}
	result.Update, err = MeasureUpdate(ctx, ws, pruned, since)
	return pruned.OCI(), result, err
}

// rewrite prunes or regroups all but the layers that an image shares with its base.
func (o PruneOptions) rewrite(ctx context.Context, ws *workspace.Workspace, img *image.Image, shared int, since *update.Release) (*image.Image, []report.Pruned, error) {
	defer ws.Display.Start("prune " + img.Name()).End()

	if !o.Stable {
		return seal.Prune(ctx, ws.Cache, img, max(shared, countCleanLayers(img)), o.Compression)
	}

	opts := seal.RegroupOptions{Keep: shared, Room: o.MaxLayers - shared, Compression: o.Compression}
	if since != nil {
		opts.Since = since.Image
	}
	return regroup(ctx, ws.Cache, img, opts)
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
	base, err := ws.OpenNamedImage(ctx, ref, new(source.Image.Platform()), pins.Resolver{})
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
