package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

const (
	imageFlags  = "--container, --archive and --ref"
	imageFlagsA = "--a-container, --a-archive and --a-ref"
	imageFlagsB = "--b-container, --b-archive and --b-ref"
)

// Verify checks an image that was built elsewhere, and fails if it breaks the contract.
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
	c, command := m.beginVerify(ctx, outsideImage{container, archive, ref}, contract, contractPath)
	return runAndRender(c, format, false, command)
}

// outsideImage is an image from elsewhere, in whichever of its three forms it was given.
type outsideImage struct {
	container *dagger.Container
	archive   *dagger.File
	ref       string
}

// beginVerify prepares what Verify and Verification share.
func (m *Layerproof) beginVerify(ctx context.Context, given outsideImage, contract *dagger.File, contractPath string) (*call, func() (*report.Run, error)) {
	// Reports name the contract as it was given, so its path stays relative, and starts from dir.
	var c *call
	var dir string
	switch {
	case (contract == nil) == (contractPath == ""):
		c = m.begin(ctx)
		c.fail(errors.New("give exactly one of --contract and --contract-path"))
	case contract != nil:
		c = m.begin(ctx)
		path := c.file(contract)
		dir = filepath.Dir(path)
		contractPath = filepath.Base(path)
	default:
		c = m.beginProject(ctx, nil)
		dir = c.sourceDir
		if m.Settings.File == "" {
			c.opts.File = "" // the source need not have a project
		}
	}

	image := c.image(imageFlags, given.container, given.archive, given.ref)
	return c, func() (*report.Run, error) {
		c.opts.Environment.Dir = dir
		return pipeline.Check(ctx, image, contractPath, c.opts)
	}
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

// Diff shows what differs between two images, and fails if anything does.
// +cache="never"
func (m *Layerproof) Diff(
	ctx context.Context,
	// The first image, as a Container.
	// +optional
	aContainer *dagger.Container,
	// The first image, as an OCI or `docker save` archive.
	// +optional
	aArchive *dagger.File,
	// The first image, as a registry reference.
	// +optional
	aRef string,
	// The second image, as a Container.
	// +optional
	bContainer *dagger.Container,
	// The second image, as an OCI or `docker save` archive.
	// +optional
	bArchive *dagger.File,
	// The second image, as a registry reference.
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
	a := c.image(imageFlagsA, aContainer, aArchive, aRef)
	b := c.image(imageFlagsB, bContainer, bArchive, bRef)
	return runAndRender(c, format, lenient, func() (*report.Diff, error) {
		return pipeline.Diff(ctx, a, b, pipeline.DiffOptions{Options: c.opts, Times: times, Layers: layers, Ignore: ignore})
	})
}

// Prune writes an image again without its hidden bytes.
//
// The folder that it gives has images/pruned.tar and prune.json.
// +cache="session"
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
	// How the files are split into layers. STABLE keeps the grouping of the release in --since.
	// +default="as-built"
	layers Layering,
	// The most layers that a stable image may have. The default is 64.
	// +optional
	maxLayers int,
) (*dagger.Directory, error) {
	c := m.begin(ctx)
	c.addOutput()
	image := c.image(imageFlags, container, archive, ref)
	opts := pipeline.PruneOptions{Options: c.opts, Base: c.file(base), Layers: string(layers), MaxLayers: maxLayers}

	_, err := runPipeline(c, func() (*report.Prune, error) { return pipeline.Prune(ctx, image, opts) })
	if err != nil {
		return nil, err
	}
	return c.finishOutput()
}
