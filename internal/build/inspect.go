package build

import (
	"context"
	"errors"
	"fmt"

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
	return within(ctx, opts.Options, func(w *workspace) (*report.Size, error) {
		if err := w.prepareBeside(ctx, "size", &report.Size{}); err != nil {
			return nil, err
		}

		s, err := w.openGiven(ctx, ref)
		if err != nil {
			return nil, err
		}
		img, err := w.scan(ctx, s, index.Options{})
		if err != nil {
			return nil, err
		}
		result := size.Measure(img, opts.Files)
		return result, w.writeBeside(ctx, "size", result)
	})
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
	return within(ctx, opts.Options, func(w *workspace) (*report.Diff, error) {
		for _, glob := range opts.Ignore {
			if err := index.CheckGlob(glob); err != nil {
				return nil, fmt.Errorf("--ignore: %w", err)
			}
		}
		first, errA := w.openGiven(ctx, a)
		second, errB := w.openGiven(ctx, b)
		if err := errors.Join(errA, errB); err != nil {
			return nil, err
		}
		var images [2]*image.Image
		for i, s := range []*source{first, second} {
			var err error
			if images[i], err = w.scan(ctx, s, index.Options{Sums: true}); err != nil {
				return nil, err
			}
		}
		return diff.Images(ctx, images[0], images[1], diff.Options{Times: opts.Times, Layers: opts.Layers, Ignore: opts.Ignore})
	})
}
