package compare

import (
	"context"
	"crypto/rand"
	"io"
	"slices"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// Reproduce builds a project twice from cold, and says whether the digests agree and, if not, why.
func Reproduce(ctx context.Context, ws *workspace.Workspace, p *build.Project) (*report.Repro, error) {
	var runs [2]*build.Run
	for i := range runs {
		ws.Display.Notef("build %d of 2", i+1)
		run, err := p.BuildTrial(ctx, build.TrialOptions{MountScope: rand.Text()})
		run.DiscardMounts(ctx)
		if err != nil {
			return nil, err
		}
		runs[i] = run
	}

	result := &report.Repro{Version: report.Version, Project: p.Title, Engine: ws.Engine.Traits().Name, Passed: true}
	for _, t := range p.Targets {
		img, err := explainDifference(ctx, runs[0].Image(t), runs[1].Image(t))
		if err != nil {
			return nil, err
		}
		img.Name = t.Name
		img.Platform = oci.FormatPlatform(t.Platform)

		result.Images = append(result.Images, img)
		result.Passed = result.Passed && img.Same
		if t.Draft.Epoch != nil {
			result.Epoch = t.Draft.Epoch.Unix()
		}
	}
	return result, nil
}

// explainDifference looks only at the first layer that differs, since the later ones may merely follow from it.
func explainDifference(ctx context.Context, a, b *image.Image) (report.ReproImage, error) {
	result := report.ReproImage{A: a.OCI().Descriptor.Digest.String(), B: b.OCI().Descriptor.Digest.String()}
	result.Same = result.A == result.B
	if result.Same {
		return result, nil
	}

	result.Config = diff.Config(a.OCI(), b.OCI(), diff.Options{Times: true})
	layer := firstDifferentLayer(a.OCI(), b.OCI())
	if layer < 0 {
		return result, nil
	}

	inA, err := scanWithSums(ctx, a.OCI(), layer)
	if err != nil {
		return result, err
	}
	inB, err := scanWithSums(ctx, b.OCI(), layer)
	if err != nil {
		return result, err
	}

	paths := diff.Layer(inA, inB)
	shown := min(len(paths), contract.MaxFindings)
	result.Layer = a.Origin(int32(layer))
	result.Paths = slices.Clip(paths[:shown])
	result.More = len(paths) - shown
	return result, nil
}

// firstDifferentLayer takes two builds of one plan, which have as many layers. It gives -1 if all are the same.
func firstDifferentLayer(a, b *oci.Image) int {
	for i, id := range a.Config.RootFS.DiffIDs {
		if id != b.Config.RootFS.DiffIDs[i] {
			return i
		}
	}
	return -1
}

// scanWithSums reads a layer again, since an image's own index has no sums of the files' content.
func scanWithSums(ctx context.Context, img *oci.Image, layer int) (entries []index.Entry, err error) {
	err = img.ReadLayer(ctx, layer, func(r io.Reader) (err error) {
		entries, err = index.Scan(r, index.Options{Sums: true})
		return err
	})
	return entries, err
}
