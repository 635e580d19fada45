package build

import (
	"context"
	"crypto/rand"
	"io"
	"slices"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// Repro builds the project twice from cold, and says whether the digests agree and, if not, why. It uses
// SOURCE_DATE_EPOCH, or else a fixed time.
func Repro(ctx context.Context, opts Options) (*report.Repro, error) {
	return within(ctx, opts, func(w *workspace) (*report.Repro, error) {
		if err := w.prepareBeside(ctx, "repro", &report.Repro{}); err != nil {
			return nil, err
		}

		p, err := w.load(ctx, withEpoch(opts))
		if err != nil {
			return nil, err
		}
		var runs [2]*run
		for i := range runs {
			w.display.Notef("build %d of 2", i+1)
			runs[i], err = p.try(ctx, newTrial(rand.Text(), "", ""))
			if runs[i].discardMounts(ctx); err != nil {
				return nil, err
			}
		}
		result := &report.Repro{Version: report.Version, Project: p.title, Engine: p.engine.Traits().Name, Passed: true}
		for _, t := range p.targets {
			img, err := explainDifference(ctx, runs[0].jobs[t].image, runs[1].jobs[t].image)
			if err != nil {
				return nil, err
			}
			if img.Name, img.Platform = t.Name, oci.FormatPlatform(t.platform); t.draft.Epoch != nil {
				result.Epoch = t.draft.Epoch.Unix()
			}
			result.Images, result.Passed = append(result.Images, img), result.Passed && img.Same
		}
		return result, w.writeBeside(ctx, "repro", result)
	})
}

func explainDifference(ctx context.Context, a, b *image.Image) (report.ReproImage, error) {
	result := report.ReproImage{A: a.OCI().Descriptor.Digest.String(), B: b.OCI().Descriptor.Digest.String()}
	if result.Same = result.A == result.B; result.Same {
		return result, nil
	}
	result.Config = diff.Config(a.OCI(), b.OCI(), diff.Options{Times: true})
	for i, id := range a.OCI().Config.RootFS.DiffIDs {
		if id == b.OCI().Config.RootFS.DiffIDs[i] {
			continue
		}
		var entries [2][]index.Entry
		for side, img := range []*image.Image{a, b} {
			err := img.OCI().ReadLayer(ctx, i, func(r io.Reader) (err error) {
				entries[side], err = index.Scan(r, index.Options{Sums: true})
				return err
			})
			if err != nil {
				return result, err
			}
		}
		paths := diff.Layer(entries[0], entries[1])
		shown := min(len(paths), contract.MaxFindings)
		result.Layer, result.Paths, result.More = a.Origin(int32(i)), slices.Clip(paths[:shown]), len(paths)-shown
		break
	}
	return result, nil
}
