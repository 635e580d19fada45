package main

import (
	"context"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Compare builds two sides repeatedly, and compares their sizes and times. It fails if a gate fires.
// +cache="never"
func (m *Layerproof) Compare(
	ctx context.Context,
	// The project before the change.
	a *dagger.Directory,
	// The project after it. The default is the source.
	// +optional
	b *dagger.Directory,
	// The images to compare, along with their bases. The default is all.
	// +optional
	images []string,
	// cold (no layers, empty mounts; the default), warm (no layers, filled mounts) or edit.
	// +optional
	mode string,
	// The file that changes in edit mode, relative to the project file.
	// +optional
	edit string,
	// The timed builds of each side.
	// +default=6
	runs int,
	// Fail if the download grows by more than this, such as 5% or 10MB.
	// +optional
	maxSizeIncrease string,
	// Fail if the time grows significantly, and by more than this, such as 10% or 30s.
	// +optional
	maxTimeIncrease string,
	// Build arguments for A alone.
	// +optional
	aBuildArg []string,
	// Build arguments for B alone.
	// +optional
	bBuildArg []string,
	// off turns the cache mounts off for A alone.
	// +default="on"
	aCaches string,
	// off turns the cache mounts off for B alone.
	// +default="on"
	bCaches string,
	// What to print: text, json, markdown or html.
	// +default="text"
	format string,
	// Give the result whatever the verdict, which is then for the caller to read.
	// +optional
	lenient bool,
) (string, error) {
	if b != nil {
		m.Source = b
	}
	c := m.beginProject(ctx, images)
	sourceA := filepath.Join(c.folder("a", a), m.Settings.File)

	opts := pipeline.CompareOptions{
		Options:         c.opts,
		A:               pipeline.Side{Name: "A", Source: sourceA, BuildArgs: aBuildArg, NoCaches: c.isOff(aCaches)},
		B:               pipeline.Side{Name: "B", BuildArgs: bBuildArg, NoCaches: c.isOff(bCaches)},
		Mode:            mode,
		Edit:            edit,
		Runs:            runs,
		MaxSizeIncrease: maxSizeIncrease,
		MaxTimeIncrease: maxTimeIncrease,
	}
	return runAndRender(c, format, lenient, func() (*report.Comparison, error) { return pipeline.Compare(ctx, opts) })
}

// Repro builds twice from cold. It fails if the digests differ, and says why they do.
// +cache="never"
func (m *Layerproof) Repro(
	ctx context.Context,
	// The images to build, along with their bases. The default is all.
	// +optional
	images []string,
	// What to print: text or json.
	// +default="text"
	format string,
) (string, error) {
	c := m.beginProject(ctx, images)
	return runAndRender(c, format, false, func() (*report.Repro, error) { return pipeline.Repro(ctx, c.opts) })
}
