package main

import (
	"context"
	"os"
	"strconv"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Publish builds and checks the images, and pushes the checked bytes if every one passed.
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
	// Push by digest alone, for promote to tag later.
	// +optional
	noTags bool,
	// Push no report or provenance, for a registry that takes only images.
	// +optional
	noAttachments bool,
) (string, error) {
	var c *call
	if len(from) == 0 {
		c = m.beginProject(ctx, images)
	} else {
		c = m.begin(ctx)
		c.opts.Images = images
	}

	opts := pipeline.PublishOptions{Options: c.opts, RequireContract: requireContract, NoTags: noTags, NoAttachments: noAttachments}
	for _, f := range attach {
		opts.Attach = append(opts.Attach, c.file(f))
	}
	for i, d := range from {
		opts.From = append(opts.From, c.folder("folder "+strconv.Itoa(i+1), d))
	}
	return runAndRender(c, format, false, func() (*report.Run, error) { return pipeline.Publish(ctx, opts) })
}

// Promote gives more tags to a published image that passed, and builds nothing.
//
// It copies the image, with its attachments, to any other repository that a tag is in.
// +cache="never"
func (m *Layerproof) Promote(
	ctx context.Context,
	// The image, as REF@DIGEST.
	ref string,
	// The whole references to point at it, in any repository or registry.
	tag []string,
	// A contract to hold every platform to once more.
	// +optional
	contract *dagger.File,
	// Copy the image alone, for a registry that takes only images.
	// +optional
	noAttachments bool,
) ([]string, error) {
	c := m.begin(ctx)
	c.opts.Tags = tag

	opts := pipeline.PromoteOptions{Options: c.opts, Contract: c.file(contract), NoAttachments: noAttachments}
	return c.push(func() (*report.Run, error) { return pipeline.Promote(ctx, ref, opts) })
}

// push runs a command that publishes, and gives each image as REF@DIGEST.
func (c *call) push(command func() (*report.Run, error)) ([]string, error) {
	result, err := runPipeline(c, command)
	if err != nil {
		return nil, err
	}

	if err := module.Assert(module.Status(result), c.writing.Text(result)); err != nil {
		return nil, err
	}
	return module.Pushed(result), os.RemoveAll(c.dir)
}
