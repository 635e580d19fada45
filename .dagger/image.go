package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

const imageFlags = "--container, --archive and --ref"

// Verify checks an image that was built elsewhere. It fails if the contract is broken.
// +cache="never"
func (m *Layerproof) Verify(
	ctx context.Context,
	// The image, as a Container.
	// +optional
	container *dagger.Container,
	// The image, as an OCI or `docker save` archive.
	// +optional
	archive *dagger.File,
	// The image, as a registry reference.
	// +optional
	ref string,
	// A contract, or a container-structure-test file.
	// +optional
	contract *dagger.File,
	// The contract's path in the source instead, for one that needs other files: includes, or the lock file.
	// +optional
	contractPath string,
	// What to print: text, json, markdown, html or junit.
	// +default="text"
	format string,
) (string, error) {
	if (contract == nil) == (contractPath == "") {
		return "", errors.New("give exactly one of --contract and --contract-path")
	}

	// Reports name the contract as it was given, so its path stays relative, and starts from dir.
	var c *call
	var dir string
	if contract != nil {
		c = m.begin(ctx)
		path := c.file(contract)
		dir = filepath.Dir(path)
		contractPath = filepath.Base(path)
	} else {
		c = m.beginProject(ctx, nil)
		dir = filepath.Join(c.dir, sourceFolder)
		if m.Settings.File == "" {
			c.opts.File = "" // the source need not have a project
		}
	}

	image := c.image(imageFlags, container, archive, ref)
	return runAndRender(c, format, false, func() (*report.Run, error) {
		c.opts.Environment.Dir = dir
		return pipeline.Check(ctx, image, contractPath, c.opts)
	})
}

// Size shows an image's sizes by layer and by folder, and where the hidden bytes are.
// +cache="never"
func (m *Layerproof) Size(
	ctx context.Context,
	// The image, as a Container.
	// +optional
	container *dagger.Container,
	// The image, as an OCI or `docker save` archive.
	// +optional
	archive *dagger.File,
	// The image, as a registry reference.
	// +optional
	ref string,
	// List every layer's entries, for scripts.
	// +optional
	files bool,
	// What to print: text, json or html.
	// +default="text"
	format string,
) (string, error) {
	c := m.begin(ctx)
	image := c.image(imageFlags, container, archive, ref)
	return runAndRender(c, format, false, func() (*report.Size, error) {
		return pipeline.Size(ctx, image, pipeline.SizeOptions{Options: c.opts, Files: files})
	})
}

// Diff shows what differs between two images. It fails if anything does.
// +cache="never"
func (m *Layerproof) Diff(
	ctx context.Context,
	// +optional
	aContainer *dagger.Container,
	// +optional
	aArchive *dagger.File,
	// +optional
	aRef string,
	// +optional
	bContainer *dagger.Container,
	// +optional
	bArchive *dagger.File,
	// +optional
	bRef string,
	// Count file times as differences.
	// +optional
	times bool,
	// Count the split into layers, and the history, as differences.
	// +optional
	layers bool,
	// Globs whose paths do not count, with all that is beneath them.
	// +optional
	ignore []string,
	// What to print: text or json.
	// +default="text"
	format string,
	// Give the result whatever the verdict, which is then for the caller to read.
	// +optional
	lenient bool,
) (string, error) {
	c := m.begin(ctx)
	a := c.image("--a-container, --a-archive and --a-ref", aContainer, aArchive, aRef)
	b := c.image("--b-container, --b-archive and --b-ref", bContainer, bArchive, bRef)
	return runAndRender(c, format, lenient, func() (*report.Diff, error) {
		return pipeline.Diff(ctx, a, b, pipeline.DiffOptions{Options: c.opts, Times: times, Layers: layers, Ignore: ignore})
	})
}

// Prune gives a folder with the image written again without its hidden bytes, as images/pruned.tar, and prune.json.
// +cache="never"
func (m *Layerproof) Prune(
	ctx context.Context,
	// The image, as a Container.
	// +optional
	container *dagger.Container,
	// The image, as an OCI or `docker save` archive.
	// +optional
	archive *dagger.File,
	// The image, as a registry reference.
	// +optional
	ref string,
	// The archive of an image whose layers are kept byte for byte, so that they stay shared.
	// +optional
	base *dagger.File,
) (*dagger.Directory, error) {
	c := m.begin(ctx)
	c.addOutput()
	image := c.image(imageFlags, container, archive, ref)
	opts := pipeline.PruneOptions{Options: c.opts, Base: c.file(base)}

	_, err := runPipeline(c, func() (*report.Prune, error) { return pipeline.Prune(ctx, image, opts) })
	if err != nil {
		return nil, err
	}
	return c.output()
}
