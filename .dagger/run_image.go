package main

import (
	"errors"
	"fmt"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

// Image is a run's result for one image on one platform.
type Image struct {
	// The image's name.
	Name string
	// The platform that this result is for.
	Platform dagger.Platform
	// Every platform that the run has the image for.
	Platforms []string
	// Whether the image was built and met its contract.
	Passed bool
	// PASS, FAIL for a broken contract, or ERROR for an image that has no verdict.
	Status Verdict
	// The digest of the platform's manifest, or nothing if the image was not built.
	Digest string
	// The contract's path, or nothing if none was checked.
	Contract string
	// The Dockerfile's instructions that gave the engine work.
	Steps []*Step
	// The verdict on each statement of the contract.
	Checks []*CheckResult
	// What is likely to be a slip, but fails nothing.
	Warnings []*Problem

	// Sizes is nil if the image was not built.
	// +private
	Sizes *Sizes
	// Measured is nil without a release to measure it from.
	// +private
	Measured *Update
	// +private
	Folder *dagger.Directory
	// ArchivePath is within Folder. It is empty unless all platforms were built.
	// +private
	ArchivePath string
}

// Sizes are the four exact byte counts of an image.
type Sizes struct {
	// The bytes of the compressed layers.
	Download int
	// The bytes of the files in all layers.
	Stored int
	// The bytes of the files that a container sees.
	Visible int
	// The bytes that are shipped, but that a later layer deletes or overwrites.
	Hidden int
}

// Update is what someone who has an earlier release downloads to get an image.
type Update struct {
	// The earlier release.
	Since string
	// The bytes of the layers that it lacks, which containerd fetches.
	Bytes int
	// The bytes of the layers from the first that differs, which Docker's classic store fetches.
	ChainBytes int
}

// Step is a Dockerfile instruction that gave the engine work.
type Step struct {
	// The Dockerfile.
	File string
	// The instruction's first line.
	Line int
	// The stage that the instruction is in.
	Stage string
	// The instruction's text.
	Instruction string
	// What became of the step.
	Status StepStatus
	// Why it ran, or nothing for a cached step.
	Why string
	// How long it took, or null if that was not measured.
	Seconds *float64
	// The stored bytes of its layer, or null in a stage that does not ship.
	Bytes *int
}

// CheckResult is the verdict on one statement of a contract.
type CheckResult struct {
	// The check's name.
	Name string
	// The kind of check, such as absent or budget.
	Kind string
	// PASS, FAIL, or ERROR for a check that could not be evaluated.
	Status Verdict
	// The contract that has the check.
	File string
	// The check's line there.
	Line int
	// What the check examined and found.
	Evidence string
	// Why the check could not be evaluated, or nothing.
	Problem string
	// The ways in which the image breaks the check.
	Findings []*Finding
	// How many more findings were left out.
	More int
}

// Finding is one way in which an image breaks a check.
type Finding struct {
	// The path in the image, if the finding is about one.
	Path string
	// What the contract asks for.
	Expected string
	// What the image has.
	Found string
	// The layers and instructions that put the path there, or hid it.
	Blame []string
	// The end of what a probe printed.
	Output string
}

// Size gives the image's sizes.
//
// It fails for an image that was not built, so that no comparison takes that for a size of 0.
// +cache="session"
func (i *Image) Size() (*Sizes, error) {
	if i.Sizes == nil {
		return nil, fmt.Errorf("%s was not built, so it has no size; `failures` says why", i.Name)
	}
	return i.Sizes, nil
}

// Update gives what someone who has the release in --since downloads to get the image.
// +cache="session"
func (i *Image) Update() (*Update, error) { return measured(i.Measured) }

// measured fails for an update that was not measured, so that no comparison takes that for 0 bytes.
func measured(update *Update) (*Update, error) {
	if update == nil {
		return nil, errors.New("no update was measured; that takes a built image, and --since to name the release that users have")
	}
	return update, nil
}

// Archive gives the checked bytes of all the image's platforms, as an OCI archive that `docker load` takes too.
// +cache="session"
func (i *Image) Archive() (*dagger.File, error) {
	if i.ArchivePath == "" {
		return nil, fmt.Errorf("%s has no archive, since this run did not build it for all its platforms; see `failures`", i.Name)
	}
	return i.Folder.File(i.ArchivePath), nil
}

// Container gives the image as a Container, whether or not it met its contract.
//
// The Container has the checked files and settings. Dagger packs it anew when it is exported or published, so its
// history and digests differ. For the checked bytes, use `archive`, or `publish` on the run.
// +cache="session"
func (i *Image) Container() (*dagger.Container, error) {
	archive, err := i.Archive()
	if err != nil {
		return nil, err
	}
	return importImage(archive, string(i.Platform)), nil
}

// Containers gives a Container for each of the image's platforms, in the order of `platforms`.
// +cache="session"
func (i *Image) Containers() ([]*dagger.Container, error) {
	archive, err := i.Archive()
	if err != nil {
		return nil, err
	}
	return each(i.Platforms, func(platform string) *dagger.Container { return importImage(archive, platform) }), nil
}

func importImage(archive *dagger.File, platform string) *dagger.Container {
	return dag.Container(dagger.ContainerOpts{Platform: dagger.Platform(platform)}).Import(archive)
}

func newImage(img report.Image, platforms []string, folder *dagger.Directory) *Image {
	result := &Image{
		Name:        img.Name,
		Platform:    dagger.Platform(img.Platform),
		Platforms:   platforms,
		Passed:      img.Status == report.Pass,
		Status:      Verdict(img.Status),
		Digest:      img.Digest,
		Contract:    img.Contract,
		Steps:       each(img.Steps, newStep),
		Checks:      each(img.Checks, newCheckResult),
		Warnings:    each(img.Warnings, newProblem),
		Measured:    newUpdate(img.Update),
		Folder:      folder,
		ArchivePath: img.Archive,
	}
	if img.Size != nil {
		result.Sizes = newSizes(*img.Size)
	}
	return result
}

func newSizes(s report.Sizes) *Sizes {
	return &Sizes{Download: int(s.Download), Stored: int(s.Stored), Visible: int(s.Visible), Hidden: int(s.Hidden)}
}

func newUpdate(u *report.Update) *Update {
	if u == nil {
		return nil
	}
	return &Update{Since: u.Since, Bytes: int(u.Bytes), ChainBytes: int(u.ChainBytes)}
}

func newStep(s report.Step) *Step {
	step := &Step{
		File:        s.File,
		Line:        s.Line,
		Stage:       s.Stage,
		Instruction: s.Instruction,
		Status:      StepStatus(s.Status),
		Seconds:     s.Seconds,
	}
	if s.Why != nil {
		step.Why = s.Why.Text
	}
	if s.Bytes != nil {
		step.Bytes = new(int(*s.Bytes))
	}
	return step
}

func newCheckResult(c report.Check) *CheckResult {
	return &CheckResult{
		Name:     c.Name,
		Kind:     c.Kind,
		Status:   Verdict(c.Status),
		File:     c.File,
		Line:     c.Line,
		Evidence: c.Evidence,
		Problem:  c.Error,
		Findings: each(c.Findings, newFinding),
		More:     c.More,
	}
}

func newFinding(f report.Finding) *Finding {
	return &Finding{Path: f.Path, Expected: f.Expected, Found: f.Found, Blame: phrase.Blame(f), Output: f.Output}
}
