package main

import (
	"context"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/pipeline"
)

// SaveCaches gives what the project's cache mounts hold, to carry to another machine.
// +cache="never"
func (m *Layerproof) SaveCaches(ctx context.Context) (*dagger.Directory, error) {
	c := m.beginProject(ctx, nil)
	c.addOutput()

	_, err := runPipeline(c, func() (int64, error) { return pipeline.SaveMounts(ctx, c.opts.Out, c.opts) })
	if err != nil {
		return nil, err
	}
	return c.finishOutput()
}

// RestoreCaches fills the project's cache mounts from a folder that save-caches gave.
// +cache="never"
func (m *Layerproof) RestoreCaches(
	ctx context.Context,
	// The folder that save-caches gave.
	from *dagger.Directory,
) (string, error) {
	c := m.beginProject(ctx, nil)
	dir := c.folder("saved", from)
	n, err := runPipeline(c, func() (int64, error) { return pipeline.RestoreMounts(ctx, dir, c.opts) })
	return "restored " + units.Bytes(n) + "\n", err
}

// DiscardCaches empties the project's cache mounts.
// +cache="never"
func (m *Layerproof) DiscardCaches(ctx context.Context) (string, error) {
	c := m.beginProject(ctx, nil)
	n, err := runPipeline(c, func() (int64, error) { return pipeline.DiscardMounts(ctx, c.opts) })
	return "discarded " + units.Bytes(n) + "\n", err
}

// ClearCache empties Layerproof's own cache of sealed layers and their indexes.
//
// The engine's cache of steps stays.
// +cache="never"
func (m *Layerproof) ClearCache(ctx context.Context) (string, error) {
	c := m.begin(ctx)
	n, err := runPipeline(c, func() (int64, error) { return pipeline.ClearCache(ctx, c.opts) })
	return "freed " + units.Bytes(n) + "\n", err
}
