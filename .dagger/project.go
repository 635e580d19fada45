package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Check builds the project's images and checks their contracts. It fails if one is broken.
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

// Report builds and checks like check, and gives the output folder whatever the verdict: the reports, logs and archives.
// +cache="never"
func (m *Layerproof) Report(
	ctx context.Context,
	// The images to build, along with their bases. The default is all.
	// +optional
	images []string,
) (*dagger.Directory, error) {
	c := m.beginProject(ctx, images)
	c.addOutput()

	text, err := runAndRender(c, "text", true, func() (*report.Run, error) { return pipeline.Run(ctx, c.opts) })
	if err != nil {
		return nil, err
	}

	if _, err := os.Stat(c.opts.Out); err != nil {
		return nil, errors.New(text) // there was no project to report on
	}
	if _, err := os.Stdout.WriteString(text); err != nil {
		return nil, err
	}
	return c.output()
}

// Build gives one image as a Container, once it has met its contract.
// +cache="never"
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

	archive := c.home.file(filepath.Join(c.opts.Out, built.Archive))
	container := dag.Container(dagger.ContainerOpts{Platform: dagger.Platform(built.Platform)})
	return container.Import(archive).Sync(ctx)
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

// Pin gives layerproof.lock, which ties each outside image to its digests. Export it beside the project file.
// +cache="never"
func (m *Layerproof) Pin(
	ctx context.Context,
	// Move pins to what their tags mean today.
	// +optional
	update bool,
	// The pins to move. The default is all.
	// +optional
	refs []string,
	// Change nothing, and fail if the lock file does not match the Dockerfiles.
	// +optional
	check bool,
) (*dagger.File, error) {
	c := m.beginProject(ctx, nil)
	_, err := runAndRender(c, "text", false, func() (*report.Pins, error) {
		return pipeline.Pin(ctx, pipeline.PinOptions{Options: c.opts, Update: update, Refs: refs, Check: check})
	})
	if err != nil {
		return nil, err
	}

	spec, err := project.Load(".", c.opts.File)
	if err != nil {
		return nil, err
	}
	lock, err := os.ReadFile(spec.Abs(lockfile.File))
	if errors.Is(err, os.ErrNotExist) {
		lock = new(lockfile.Lock).Text() // a project without outside images needs none
	} else if err != nil {
		return nil, err
	}
	return dag.File(lockfile.File, string(lock)), nil
}

// Publish builds and checks like check, and pushes the checked bytes if every image passed.
// +cache="never"
func (m *Layerproof) Publish(
	ctx context.Context,
	// The images to publish. The default is all.
	// +optional
	images []string,
	// Files to attach to each, such as an SBOM.
	// +optional
	attach []*dagger.File,
	// The output folders of earlier runs. Their platforms are joined, and nothing is built.
	// +optional
	from []*dagger.Directory,
	// What to print: text, json, markdown, html or junit.
	// +default="text"
	format string,
	// Push nothing if an image that would be pushed has no contract.
	// +optional
	requireContract bool,
) (string, error) {
	var c *call
	if len(from) == 0 {
		c = m.beginProject(ctx, images)
	} else {
		c = m.begin(ctx)
		c.opts.Images = images
	}

	opts := pipeline.PublishOptions{Options: c.opts, RequireContract: requireContract}
	for _, f := range attach {
		opts.Attach = append(opts.Attach, c.file(f))
	}
	for i, d := range from {
		opts.From = append(opts.From, c.folder("folder "+strconv.Itoa(i+1), d))
	}
	return runAndRender(c, format, false, func() (*report.Run, error) { return pipeline.Publish(ctx, opts) })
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

// Render prints a report.json or a compare.json in another format.
func (m *Layerproof) Render(
	ctx context.Context,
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

	var out strings.Builder
	err = output.Stored(&out, "the file", []byte(data), format, prefix)
	return out.String(), err
}
