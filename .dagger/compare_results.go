package main

import (
	"context"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Comparison builds two sides repeatedly, and gives their sizes and times as a result to ask, whatever the verdict.
// +cache="session"
func (m *Layerproof) Comparison(
	ctx context.Context,
	// The project before the change. The default is the source.
	// +optional
	a *dagger.Directory,
	// The project after it. The default is the source.
	// +optional
	b *dagger.Directory,
	// A branch, a tag or a whole commit id of A's repository, to build in place of its files.
	// +optional
	aRef string,
	// The same for B.
	// +optional
	bRef string,
	// The images to compare, along with their bases. The default is all.
	// +optional
	images []string,
	// What the timed builds start from.
	// +default="cold"
	mode CompareMode,
	// The file that changes in EDIT mode, relative to the project file.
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
	// OFF turns the cache mounts off for A alone.
	// +default="on"
	aCaches CacheMounts,
	// OFF turns the cache mounts off for B alone.
	// +default="on"
	bCaches CacheMounts,
) (*Comparison, error) {
	c, opts := m.beginCompare(ctx, images, side{a, aRef, aBuildArg, string(aCaches)}, side{b, bRef, bBuildArg, string(bCaches)})
	opts.Mode = string(mode)
	opts.Edit = edit
	opts.Runs = runs
	opts.MaxSizeIncrease = maxSizeIncrease
	opts.MaxTimeIncrease = maxTimeIncrease

	result, folder, err := runToFolder(c, func() (*report.Comparison, error) {
		opts.Out = c.opts.Out
		return pipeline.Compare(ctx, opts)
	})
	if err != nil {
		return nil, err
	}

	status := module.Status(result)
	return &Comparison{
		Passed:    status == report.Pass,
		Status:    Verdict(status),
		Images:    each(result.Images, newImageComparison),
		Gates:     each(result.Gates, newGate),
		Unmatched: result.Conditions.Unmatched,
		Summary:   c.writing.Text(result),
		Report:    folder,
	}, nil
}

// Comparison is the result of building two sides repeatedly.
type Comparison struct {
	// Whether every build ended, no gate fired and B meets its contracts.
	Passed bool
	// PASS, FAIL for a gate or a contract of B, or ERROR for a comparison that could not be finished.
	Status Verdict
	// Each image that both sides have, on each platform.
	Images []*ImageComparison
	// The verdict of each limit that was set.
	Gates []*Gate
	// Each way in which the sides' conditions differ.
	Unmatched []string
	// The comparison, as text.
	Summary string
	// A folder with compare.json, compare.md and compare.html.
	Report *dagger.Directory
}

// ImageComparison compares one image on one platform.
type ImageComparison struct {
	// The image's name.
	Name string
	// The platform that was compared.
	Platform dagger.Platform
	// The sizes on side A.
	Before *Sizes
	// The sizes on side B.
	After *Sizes
	// The median time to build A, or null without samples.
	SecondsBefore *float64
	// The median time to build B, or null without samples.
	SecondsAfter *float64
	// What the samples show of the time.
	Trend Trend
	// The packages whose versions differ.
	Packages []*Change

	// +private
	Measured *Update
}

// Update gives what someone who has A downloads to get B.
// +cache="session"
func (i *ImageComparison) Update() (*Update, error) { return measured(i.Measured) }

// Gate is a limit on how much B may exceed A.
type Gate struct {
	// max-size-increase or max-time-increase.
	Name string
	// The image that was held to it.
	Image string
	// The limit, as it was given.
	Limit string
	// Whether B stays within it.
	Passed bool
	// What was found.
	Message string
}

// Assert fails unless the comparison passed.
// +cache="session"
func (c *Comparison) Assert() error { return module.Assert(report.Status(c.Status), c.Summary) }

func newImageComparison(img report.ImageComparison) *ImageComparison {
	a, b := module.SizesOfSides(img)
	return &ImageComparison{
		Name:          img.Name,
		Platform:      dagger.Platform(img.Platform),
		Before:        newSizes(a),
		After:         newSizes(b),
		SecondsBefore: median(img.Total.A),
		SecondsAfter:  median(img.Total.B),
		Trend:         Trend(img.Total.Verdict),
		Packages:      each(img.Packages, newChange),
		Measured:      newUpdate(img.Update),
	}
}

func median(samples *report.Summary) *float64 {
	if samples == nil {
		return nil
	}
	return &samples.Median
}

func newGate(g report.Gate) *Gate {
	return &Gate{Name: g.Name, Image: g.Image, Limit: g.Limit, Passed: g.Passed, Message: g.Message}
}

// Reproduction builds twice from cold, and gives a result to ask, whether or not the digests agree.
// +cache="session"
func (m *Layerproof) Reproduction(
	ctx context.Context,
	// The images to build, along with their bases. The default is all.
	// +optional
	images []string,
) (*Reproduction, error) {
	c := m.beginProject(ctx, images)
	result, folder, err := runToFolder(c, func() (*report.Repro, error) { return pipeline.Repro(ctx, c.opts) })
	if err != nil {
		return nil, err
	}

	return &Reproduction{
		Passed:  result.Passed,
		Images:  each(result.Images, newImageReproduction),
		Summary: c.writing.Text(result),
		Report:  folder,
	}, nil
}

// Reproduction is the result of building a project twice.
type Reproduction struct {
	// Whether both builds of every image have the same digest.
	Passed bool
	// Each image on each platform.
	Images []*ImageReproduction
	// The result, as text.
	Summary string
	// A folder with repro.json.
	Report *dagger.Directory
}

// ImageReproduction says whether the two builds of an image agree and, if not, where they first part.
type ImageReproduction struct {
	// The image's name.
	Name string
	// The platform that was built.
	Platform dagger.Platform
	// Whether the digests agree.
	Same bool
	// The digests of the two builds.
	Digests []string
	// The first layer that differs, and its instruction, or nothing.
	Layer string
	// The first paths that differ in that layer.
	Paths []string
	// The settings that differ.
	Config []*Change
}

// Assert fails unless every image came out the same.
// +cache="session"
func (r *Reproduction) Assert() error {
	if r.Passed {
		return nil
	}
	return module.Assert(report.Fail, r.Summary)
}

func newImageReproduction(img report.ReproImage) *ImageReproduction {
	result := &ImageReproduction{
		Name:     img.Name,
		Platform: dagger.Platform(img.Platform),
		Same:     img.Same,
		Digests:  []string{img.A, img.B},
		Paths:    each(img.Paths, func(c report.PathChange) string { return c.Path }),
		Config:   each(img.Config, newChange),
	}
	if img.Layer != nil {
		result.Layer = phrase.Origin(*img.Layer)
	}
	return result
}
