package main

import (
	"context"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Verification checks an image that was built elsewhere, and gives a result to ask, whatever the verdict.
// +cache="session"
func (m *Layerproof) Verification(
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
) (*Run, error) {
	c, command := m.beginVerify(ctx, outsideImage{container, archive, ref}, contract, contractPath)
	return m.finishRun(c, command)
}

// Measurement gives an image's sizes, by layer and by folder, as a result to ask.
// +cache="session"
func (m *Layerproof) Measurement(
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
) (*Measurement, error) {
	c := m.begin(ctx)
	image := c.image(imageFlags, container, archive, ref)

	result, folder, err := runToFolder(c, func() (*report.Size, error) {
		return pipeline.Size(ctx, image, pipeline.SizeOptions{Options: c.opts})
	})
	if err != nil {
		return nil, err
	}

	return &Measurement{
		Platform: dagger.Platform(result.Platform),
		Digest:   result.Digest,
		Size:     newSizes(result.Sizes),
		Layers:   each(result.Layers, newLayer),
		Largest:  each(result.Largest, newFolder),
		Advice:   each(result.Advice, newAdvice),
		Summary:  c.writing.Text(result),
		Report:   folder,
		Measured: newUpdate(result.Update),
	}, nil
}

// Measurement is the account of where an image's bytes are.
type Measurement struct {
	// The platform that was measured.
	Platform dagger.Platform
	// The digest of the platform's manifest.
	Digest string
	// The sizes of the whole image.
	Size *Sizes
	// The sizes of each layer, lowest first.
	Layers []*Layer
	// The largest folders.
	Largest []*Folder
	// The known causes of waste that the image has.
	Advice []*Advice
	// The account, as text.
	Summary string
	// A folder with size.json and size.html.
	Report *dagger.Directory

	// Measured is nil without --since.
	// +private
	Measured *Update
}

// Update gives what someone who has the release in --since downloads to get the image.
// +cache="session"
func (m *Measurement) Update() (*Update, error) { return measured(m.Measured) }

// Layer is the account of one layer.
type Layer struct {
	// The digest of the compressed layer.
	Digest string
	// The instruction that made it, if that is known.
	Instruction string
	// Its compressed bytes.
	Download int
	// The bytes of its files.
	Stored int
	// The bytes of it that a later layer deletes or overwrites.
	Hidden int
}

// Folder is the bytes beneath a path.
type Folder struct {
	// The path in the image.
	Path string
	// The bytes that a container sees there.
	Visible int
	// The bytes that are shipped, but hidden.
	Hidden int
}

// Advice is a known cause of waste, and its cure.
type Advice struct {
	// The path in the image.
	Path string
	// The layer and the instruction at fault.
	Origin string
	// The stored bytes that the cure saves.
	Saves int
	// The cause and the cure.
	Message string
}

func newLayer(l report.Layer) *Layer {
	return &Layer{Digest: l.Digest, Instruction: l.Instruction, Download: int(l.Download), Stored: int(l.Stored), Hidden: int(l.Hidden)}
}

func newFolder(f report.Folder) *Folder {
	return &Folder{Path: f.Path, Visible: int(f.Visible), Hidden: int(f.Hidden)}
}

func newAdvice(a report.Advice) *Advice {
	return &Advice{Path: a.Path, Origin: phrase.Origin(a.Origin), Saves: int(a.Saves), Message: a.Message}
}

// Difference gives what differs between two images, as a result to ask.
// +cache="session"
func (m *Layerproof) Difference(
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
) (*Difference, error) {
	c := m.begin(ctx)
	a := c.image(imageFlagsA, aContainer, aArchive, aRef)
	b := c.image(imageFlagsB, bContainer, bArchive, bRef)

	result, err := runPipeline(c, func() (*report.Diff, error) {
		return pipeline.Diff(ctx, a, b, pipeline.DiffOptions{Options: c.opts, Times: times, Layers: layers, Ignore: ignore})
	})
	if err != nil {
		return nil, err
	}

	return &Difference{
		Equal:    result.Equal,
		Added:    module.Paths(result.Paths, "added"),
		Removed:  module.Paths(result.Paths, "removed"),
		Changed:  module.Paths(result.Paths, "changed"),
		Config:   each(result.Config, newChange),
		Layers:   each(result.Layers, newChange),
		Packages: each(result.Packages, newChange),
		Summary:  c.writing.Text(result),
	}, nil
}

// Difference is what differs between two images.
type Difference struct {
	// Whether nothing differs.
	Equal bool
	// The paths that only the second image has.
	Added []string
	// The paths that only the first image has.
	Removed []string
	// The paths that both have, with other content, owners or modes.
	Changed []string
	// The settings that differ.
	Config []*Change
	// The layers that differ, if they were asked for.
	Layers []*Change
	// The packages whose versions differ.
	Packages []*Change
	// The differences, as text.
	Summary string
}

// Change is a value on each side.
type Change struct {
	// What has the value.
	Name string
	// The value on side A, or nothing.
	Before string
	// The value on side B, or nothing.
	After string
}

// Assert fails if the images differ.
// +cache="session"
func (d *Difference) Assert() error {
	if d.Equal {
		return nil
	}
	return module.Assert(report.Fail, d.Summary)
}

func newChange(c report.Change) *Change { return &Change{Name: c.Name, Before: c.A, After: c.B} }
