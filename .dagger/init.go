package main

import (
	"context"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/pipeline"
)

// Init gives a project file for the Dockerfiles in the source or, with an image, a contract that the image meets today.
// +cache="never"
func (m *Layerproof) Init(
	ctx context.Context,
	// The archive of the image to draft a contract for.
	// +optional
	from *dagger.File,
) (*dagger.File, error) {
	if from != nil {
		return m.draftContract(ctx, from)
	}

	c := m.beginProject(ctx, nil)
	file, err := runPipeline(c, func() (string, error) { return pipeline.Init(ctx, c.opts) })
	if err != nil {
		return nil, err
	}
	return c.home.file(file).Sync(ctx)
}

func (m *Layerproof) draftContract(ctx context.Context, archive *dagger.File) (*dagger.File, error) {
	c := m.begin(ctx)
	image := c.file(archive)

	file, err := runPipeline(c, func() (string, error) {
		file := filepath.Join(c.dir, "contract.yaml")
		return file, pipeline.DraftContract(ctx, image, file, c.opts)
	})
	if err != nil {
		return nil, err
	}
	return c.home.file(file).Sync(ctx)
}
