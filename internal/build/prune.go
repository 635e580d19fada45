package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/report"
)

// PruneOptions are the options of Prune.
type PruneOptions struct {
	Options
	// Base is an IMAGE whose layers are kept byte for byte, so that they stay shared.
	Base string
}

// Prune writes an IMAGE again without its hidden bytes, into the output folder. It needs no engine.
func Prune(ctx context.Context, ref string, opts PruneOptions) (*report.Prune, error) {
	return within(ctx, opts.Options, func(w *workspace) (*report.Prune, error) {
		const name = "pruned"
		files := outdir.Beside{Reports: reportFiles("prune", &report.Prune{}), Archives: []string{archiveFile(name)}, Inputs: localPaths(ref, opts.Base)}
		if err := w.prepareFiles(ctx, files); err != nil {
			return nil, err
		}

		compression, err := w.compression()
		tags, tagErr := parseTags(opts.Tags, []string{name})
		if opts.Out == "" {
			err = errors.New("prune needs an output folder")
		}
		if err := errors.Join(err, tagErr, w.openStore()); err != nil {
			return nil, err
		}
		s, err := w.openGiven(ctx, ref)
		if err != nil {
			return nil, err
		}
		keep, err := w.keptLayers(ctx, s, opts.Base)
		if err != nil {
			return nil, err
		}
		img, err := w.pull(ctx, s)
		if err != nil {
			return nil, err
		}
		defer w.display.Start("prune " + s.name).End()
		pruned, savings, err := seal.Prune(ctx, w.cache, img, max(keep, untouched(img)), compression)
		if err != nil {
			return nil, err
		}
		result := &report.Prune{
			Version: report.Version, Image: s.name, Archive: archiveFile(name), Digest: pruned.OCI().Descriptor.Digest.String(),
			Before: img.Sizes(), After: pruned.Sizes(), Pruned: savings,
		}
		if tags[name] == nil {
			tags[name] = []string{name}
		}
		return result, w.writeBeside(ctx, "prune", result, extra{result.Archive, func(path string) error {
			return oci.WriteArchive(ctx, path, []*oci.Image{pruned.OCI()}, tags[name])
		}})
	})
}

// untouched counts the first layers that hide nothing, which there is no reason to write again.
func untouched(img *image.Image) int {
	for i, l := range img.LayerSizes() {
		if l.Hidden > 0 {
			return i
		}
	}
	return len(img.Layers())
}

func (w *workspace) keptLayers(ctx context.Context, s *source, ref string) (int, error) {
	if ref == "" {
		return 0, nil
	}
	base, err := w.open(ctx, ref, new(s.Image.Platform()), pins.Resolver{})
	if err != nil {
		return 0, err
	}
	have, want := s.Image.Config.RootFS.DiffIDs, base.Image.Config.RootFS.DiffIDs
	if len(want) > len(have) || !slices.Equal(have[:len(want)], want) {
		return 0, fmt.Errorf("%s does not start with the layers of %s; correct --base, or leave it out", s.name, base.name)
	}
	return len(want), nil
}
