package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Run builds and checks the images once, and gives a result to ask, whatever the verdict.
// +cache="session"
func (m *Layerproof) Run(
	ctx context.Context,
	// The images to build, along with their bases. The default is all.
	// +optional
	images []string,
) (*Run, error) {
	c := m.beginProject(ctx, images)
	return m.finishRun(c, func() (*report.Run, error) { return pipeline.Run(ctx, c.opts) })
}

// Run is a finished run.
type Run struct {
	// The project's name.
	Project string
	// Whether every image was built and met its contract.
	Passed bool
	// PASS, FAIL for a broken contract, or ERROR for a job that could not be done.
	Status Verdict
	// The report, as text.
	Summary string
	// A line for each reason why the run did not pass.
	Failures []string
	// What kept the run, an image or a check from getting a verdict.
	Problems []*Problem
	// Each image on each platform, bases first.
	Images []*Image
	// The root causes of the steps that ran, the costliest first.
	Causes []*Cause
	// How long the run took.
	Seconds float64

	// Folder is the output folder. It is nil if there was no project to report on.
	// +private
	Folder *dagger.Directory
	// Registries has what it takes to reach the caller's registries.
	// +private
	Registries *Layerproof
}

// Problem is a fault, and where to mend it.
type Problem struct {
	// The file, if the fault is in one.
	File string
	// The line, or 0 for the whole file.
	Line int
	// What is wrong, and the way out.
	Message string
	// The text around the line, or the end of a failed step's log.
	Excerpt string
}

// Cause is a reason that made a step run, with all that ran because of that step.
type Cause struct {
	// What changed.
	Why string
	// The image of the first step that it made run.
	Image string
	// That step's Dockerfile.
	File string
	// That step's line.
	Line int
	// How many steps ran because of it.
	Steps int
	// How long they took.
	Seconds float64
	// The stored bytes of their layers.
	Bytes int
	// What to move or to ignore, so that the same change costs less next time.
	Advice []string
}

// finishRun runs a command whose result is a run.
func (m *Layerproof) finishRun(c *call, command func() (*report.Run, error)) (*Run, error) {
	result, folder, err := runToFolder(c, command)
	if err != nil {
		return nil, err
	}

	status := module.Status(result)
	run := &Run{
		Project:    result.Project,
		Passed:     status == report.Pass,
		Status:     Verdict(status),
		Summary:    c.writing.Text(result),
		Failures:   module.Failures(result),
		Problems:   each(module.Problems(result), newProblem),
		Causes:     each(result.Causes, newCause),
		Seconds:    result.Seconds,
		Folder:     folder,
		Registries: m.registriesOnly(),
	}
	for _, img := range result.Images {
		run.Images = append(run.Images, newImage(img, module.PlatformsOf(result, img.Name), folder))
	}
	return run, nil
}

// runToFolder runs a command with an output folder, and logs its result. The folder is nil if the command wrote none.
func runToFolder[T any](c *call, command func() (*T, error)) (*T, *dagger.Directory, error) {
	c.addOutput()
	result, err := runPipeline(c, command)
	if err != nil {
		return nil, nil, err
	}

	fmt.Print(c.writing.Text(result))
	if _, err := os.Stat(c.opts.Out); errors.Is(err, os.ErrNotExist) {
		return result, nil, nil
	}

	folder, err := c.finishOutput()
	return result, folder, err
}

// registriesOnly leaves out the project and its bases, which publishing a finished run would fetch for nothing.
func (m *Layerproof) registriesOnly() *Layerproof {
	return &Layerproof{
		Settings:        Settings{Caches: m.Settings.Caches, Platforms: m.Settings.Platforms},
		CABundle:        m.CABundle,
		RegistryConfig:  m.RegistryConfig,
		BuildkitdConfig: m.BuildkitdConfig,
		Logins:          m.Logins,
		Services:        m.Services,
	}
}

// Assert fails unless the run passed.
// +cache="session"
func (r *Run) Assert() error { return module.Assert(report.Status(r.Status), r.Summary) }

// Report gives the output folder, with the reports, logs and archives.
// +cache="session"
func (r *Run) Report() (*dagger.Directory, error) {
	if r.Folder == nil {
		return nil, errors.New(r.Summary)
	}
	return r.Folder, nil
}

// Image gives the result for one image.
// +cache="session"
func (r *Run) Image(
	// The image. A run of one image needs no name.
	// +optional
	name string,
	// The platform. The default is the engine's, or else the first that the image was built for.
	// +optional
	platform dagger.Platform,
) (*Image, error) {
	if len(r.Images) == 0 {
		return nil, errors.New("the run has no images\n" + r.Summary)
	}

	targets := each(r.Images, func(img *Image) module.Target {
		return module.Target{Name: img.Name, Platform: string(img.Platform)}
	})
	i, err := module.FindTarget(targets, module.Target{Name: name, Platform: string(platform)})
	if err != nil {
		return nil, err
	}
	return r.Images[i], nil
}

// Publish pushes the very bytes that this run checked, and gives each image as REF@DIGEST.
//
// It builds nothing, and pushes nothing unless the run passed.
// +cache="never"
func (r *Run) Publish(
	ctx context.Context,
	// More references to push to, as [NAME=]REF.
	// +optional
	tag []string,
	// The images to publish. The default is all.
	// +optional
	images []string,
	// Files to attach to each, such as an SBOM.
	// +optional
	attach []*dagger.File,
	// Push nothing if an image that would be pushed has no contract.
	// +optional
	requireContract bool,
	// Push by digest alone, for promote to tag later.
	// +optional
	noTags bool,
	// Push no report or provenance, for a registry that takes only images.
	// +optional
	noAttachments bool,
) ([]string, error) {
	if err := r.Assert(); err != nil {
		return nil, fmt.Errorf("nothing was published, since %w", err)
	}
	if !slices.ContainsFunc(r.Images, func(img *Image) bool { return img.ArchivePath != "" }) {
		return nil, errors.New("this run built no image, so it has none to publish")
	}

	c := r.Registries.begin(ctx)
	c.opts.Images = images
	c.opts.Tags = tag

	opts := pipeline.PublishOptions{
		Options:         c.opts,
		From:            []string{c.folder("run", r.Folder)},
		Attach:          each(attach, c.file),
		RequireContract: requireContract,
		NoTags:          noTags,
		NoAttachments:   noAttachments,
	}
	return c.push(func() (*report.Run, error) { return pipeline.Publish(ctx, opts) })
}

func newProblem(p report.Problem) *Problem {
	return &Problem{File: p.File, Line: p.Line, Message: p.Message, Excerpt: p.Excerpt}
}

func newCause(c report.Cause) *Cause {
	return &Cause{
		Why:     c.Text,
		Image:   c.Image,
		File:    c.File,
		Line:    c.Line,
		Steps:   c.Steps,
		Seconds: c.Seconds,
		Bytes:   int(c.Bytes),
		Advice:  c.Advice,
	}
}

// each converts the items of a list.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
