package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/size"
	"github.com/layerproof/layerproof/report"
)

// SizeOptions are the options of Size.
type SizeOptions struct {
	Options
	// Files lists every layer's entries too.
	Files bool
}

// Size says where an IMAGE's bytes are. It needs no engine.
func Size(ctx context.Context, ref string, opts SizeOptions) (*report.Size, error) {
	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Size, error) {
		if err := ws.PrepareReport(ctx, "size", &report.Size{}); err != nil {
			return nil, err
		}

		source, err := ws.OpenGivenImage(ctx, ref)
		if err != nil {
			return nil, err
		}
		since, err := build.OpenSince(ctx, ws, source.Image.Platform())
		if err != nil {
			return nil, err
		}
		img, err := ws.Scan(ctx, source, index.Options{})
		if err != nil {
			return nil, err
		}

		result := size.Measure(img, opts.Files)
		result.Update, err = build.MeasureUpdate(ctx, ws, img, since)
		if err != nil {
			return nil, err
		}
		result.From = source.From
		return result, ws.AddReport(ctx, "size", result)
	})
}

func scanImage(ctx context.Context, ws *workspace.Workspace, ref string) (*image.Image, error) {
	source, err := ws.OpenGivenImage(ctx, ref)
	if err != nil {
		return nil, err
	}
	return ws.Scan(ctx, source, index.Options{})
}

// DiffOptions are the options of Diff.
type DiffOptions struct {
	Options
	// Times and Layers make file times, and the split into layers, count as differences.
	Times, Layers bool
	// Ignore lists globs whose paths do not count, with all that is beneath them.
	Ignore []string
}

// Diff says what differs between two IMAGEs. It needs no engine.
func Diff(ctx context.Context, a, b string, opts DiffOptions) (*report.Diff, error) {
	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Diff, error) {
		for _, glob := range opts.Ignore {
			if err := index.CheckGlob(glob); err != nil {
				return nil, fmt.Errorf("--ignore: %w", err)
			}
		}

		// Both are opened before either is read, so that a mistyped name costs no time.
		sourceA, errA := ws.OpenGivenImage(ctx, a)
		sourceB, errB := ws.OpenGivenImage(ctx, b)
		if err := errors.Join(errA, errB); err != nil {
			return nil, err
		}

		imageA, err := ws.Scan(ctx, sourceA, index.Options{Sums: true})
		if err != nil {
			return nil, err
		}
		imageB, err := ws.Scan(ctx, sourceB, index.Options{Sums: true})
		if err != nil {
			return nil, err
		}

		result, err := diff.Images(ctx, imageA, imageB, diff.Options{Times: opts.Times, Layers: opts.Layers, Ignore: opts.Ignore})
		if err != nil {
			return nil, err
		}

		result.FromA = sourceA.From
		result.FromB = sourceB.From
		return result, nil
	})
}
