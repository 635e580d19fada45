package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Check builds the project's images, and fails unless they meet their contracts.
// +check
// +cache="never"
func (m *Layerproof) Check(
	ctx context.Context,
	// The images to build, along with their bases. The default is all.
	// +optional
	images []string,
	// What to print: text, json, markdown, html or junit.
	// +default="text"
	format string,
) (string, error) {
	c := m.beginProject(ctx, images)
	return runAndRender(c, format, false, func() (*report.Run, error) { return pipeline.Run(ctx, c.opts) })
}

// Report builds and checks the images, and gives the reports, logs and archives whatever the verdict.
// +cache="session"
func (m *Layerproof) Report(
	ctx context.Context,
	// The images to build, along with their bases. The default is all.
	// +optional
	images []string,
) (*dagger.Directory, error) {
	run, err := m.Run(ctx, images)
	if err != nil {
		return nil, err
	}
	return run.Report()
}

// Build gives one image as a Container, once it has met its contract.
//
// The Container has the checked files and settings. Dagger packs it anew when it is exported or published, so its
// history and digests differ. For the checked bytes, use `run image archive`, `run publish` or `publish`.
// +cache="session"
func (m *Layerproof) Build(
	ctx context.Context,
	// The image. A project of one image needs no name.
	// +optional
	name string,
) (*dagger.Container, error) {
	c := m.beginProject(ctx, nil)
	c.addOutput()

	var built report.Image
	_, err := runAndRender(c, "text", false, func() (result *report.Run, err error) {
		result, built, err = module.BuildOne(ctx, name, c.opts)
		return result, err
	})
	if err != nil {
		return nil, err
	}

	// Of the output folder, only this archive goes to the engine.
	archive := c.home.file(filepath.Join(c.opts.Out, built.Archive))
	container, err := importImage(archive, built.Platform).Sync(ctx)
	if err != nil {
		return nil, err
	}
	return container, os.RemoveAll(c.dir)
}

// Plan shows each image's bases, steps and cache mounts, and builds nothing.
// +cache="never"
func (m *Layerproof) Plan(
	ctx context.Context,
	// The images to plan, along with their bases. The default is all.
	// +optional
	images []string,
	// What to print: text or json.
	// +default="text"
	format string,
) (string, error) {
	c := m.beginProject(ctx, images)
	return runAndRender(c, format, false, func() (*report.Plan, error) { return pipeline.Plan(ctx, c.opts) })
}

// Render prints a report.json or a compare.json in another format.
func (m *Layerproof) Render(
	ctx context.Context,
	// The file to print, from an output folder.
	report *dagger.File,
	// What to print: text, markdown, summary (for a job summary), html or github (annotations).
	// +default="text"
	format string,
	// The project's folder within the repository, for annotations.
	// +optional
	prefix string,
) (string, error) {
	data, err := report.Contents(ctx)
	if err != nil {
		return "", err
	}
	return module.Writer{Unfold: m.Settings.Unfold}.Stored(data, format, prefix)
}
