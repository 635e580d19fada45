package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/pipeline"
)

// Scaffold writes a project file and a first contract, as a change to apply.
//
// It drafts them from the Compose files, bake files and Dockerfiles in the source, and overwrites nothing.
// +cache="session"
func (m *Layerproof) Scaffold(ctx context.Context) (*dagger.Changeset, error) {
	c := m.beginProject(ctx, nil)
	drafted, err := runPipeline(c, func() (*pipeline.Drafted, error) { return pipeline.InitProject(ctx, c.opts) })
	if err != nil {
		return nil, err
	}

	for _, decision := range drafted.Decisions {
		fmt.Println(c.wording().Text(problem.Line(decision)))
	}

	written := dag.Directory()
	for _, file := range []string{drafted.File, drafted.Contract} {
		if file == "" {
			continue
		}

		path, err := filepath.Rel(c.userDir, file)
		if err != nil {
			return nil, err
		}
		written = written.WithFile(path, c.home.file(file))
	}
	return written.Changes(dag.Directory()).Sync(ctx)
}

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
