package module

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Status gives the verdict on a document of package report, as the command line's exit code does.
func Status(document any) report.Status {
	switch exitcode.Exit(document) {
	case exitcode.Holds:
		return report.Pass
	case exitcode.Broken:
		return report.Fail
	default:
		return report.Error
	}
}

// Assert gives nil for a pass, and otherwise the summary, under a line that says which kind of failure it is.
func Assert(status report.Status, summary string) error {
	switch status {
	case report.Pass:
		return nil
	case report.Fail:
		return errors.New("what was checked does not hold\n" + summary)
	default:
		return errors.New("the job could not be done\n" + summary)
	}
}

// Failures gives a line for each reason why a run did not pass.
func Failures(run *report.Run) []string {
	var lines []string
	for _, p := range run.Errors {
		lines = append(lines, oneLine(problem.Line(p)))
	}

	for _, img := range run.Images {
		prefix := img.Name + " " + img.Platform + ": "
		if img.Error != nil {
			lines = append(lines, oneLine(prefix+problem.Line(*img.Error)))
		}
		for _, c := range img.Checks {
			if c.Status != report.Pass {
				lines = append(lines, oneLine(prefix+checkFailure(c)))
			}
		}
	}
	return lines
}

// checkFailure names a check and its first finding.
func checkFailure(c report.Check) string {
	reason := c.Error
	if len(c.Findings) > 0 {
		reason = phrase.Finding(c.Findings[0])
	}
	if others := len(c.Findings) - 1 + c.More; others > 0 {
		reason += fmt.Sprintf(" (and %d more)", others)
	}
	return problem.Line(report.Problem{File: c.File, Line: c.Line, Message: c.Name + ": " + reason})
}

func oneLine(text string) string { return strings.Join(phrase.Lines(text), " ") }

// Problems gives what kept a run, or one of its images, from getting a verdict.
func Problems(run *report.Run) []report.Problem {
	problems := slices.Clone(run.Errors)
	for _, img := range run.Images {
		if img.Error != nil {
			problems = append(problems, *img.Error)
		}
		for _, c := range img.Checks {
			if c.Status == report.Error {
				problems = append(problems, report.Problem{File: c.File, Line: c.Line, Message: c.Error})
			}
		}
	}
	return problems
}

// PlatformsOf lists the platforms that a run has an image for.
func PlatformsOf(run *report.Run, name string) []string {
	var platforms []string
	for _, img := range run.Images {
		if img.Name == name {
			platforms = append(platforms, img.Platform)
		}
	}
	return platforms
}

// Target is one image on one platform.
type Target struct{ Name, Platform string }

// FindTarget gives the index of the wanted target. Without a name it takes the only image. Without a platform it takes
// this machine's, or else the first.
func FindTarget(targets []Target, want Target) (int, error) {
	name, err := chooseName(targets, want.Name)
	if err != nil {
		return 0, err
	}

	if want.Platform == "" {
		native := Target{Name: name, Platform: oci.FormatPlatform(oci.HostPlatform())}
		if i := slices.Index(targets, native); i >= 0 {
			return i, nil
		}
		return slices.IndexFunc(targets, func(t Target) bool { return t.Name == name }), nil
	}

	platform, err := oci.ParsePlatform(want.Platform)
	if err != nil {
		return 0, fmt.Errorf("--platform: %w", err)
	}

	var others []string
	for i, t := range targets {
		if t.Name != name {
			continue
		}
		if t.Platform == oci.FormatPlatform(platform) {
			return i, nil
		}
		others = append(others, t.Platform)
	}
	return 0, fmt.Errorf("the run has %s for %s, and not for %s", name, strings.Join(others, ", "), want.Platform)
}

func chooseName(targets []Target, given string) (string, error) {
	var names []string
	for _, t := range targets {
		if !slices.Contains(names, t.Name) {
			names = append(names, t.Name)
		}
	}

	switch {
	case len(names) == 0:
		return "", errors.New("the run has no images")
	case given == "" && len(names) == 1:
		return names[0], nil
	case given == "":
		return "", fmt.Errorf("say which image with --name (%s)", problem.Hint("", names))
	case !slices.Contains(names, given):
		return "", fmt.Errorf("the run has no image %q (%s)", given, problem.Hint(given, names))
	default:
		return given, nil
	}
}

// Pushed gives each published image as REF@DIGEST.
func Pushed(run *report.Run) []string {
	var refs []string
	for _, p := range run.Published {
		refs = append(refs, p.Ref+"@"+p.Digest)
	}
	return refs
}

// Paths gives the paths that had one kind of change: added, removed or changed.
func Paths(changes []report.PathChange, kind string) []string {
	var paths []string
	for _, c := range changes {
		if c.Change == kind {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// SizesOfSides gives the sizes that a comparison found on side A and on side B.
func SizesOfSides(img report.ImageComparison) (a, b report.Sizes) {
	for _, size := range img.Sizes {
		switch size.Name {
		case "download":
			a.Download, b.Download = size.A, size.B
		case "stored":
			a.Stored, b.Stored = size.A, size.B
		case "visible":
			a.Visible, b.Visible = size.A, size.B
		case "hidden":
			a.Hidden, b.Hidden = size.A, size.B
		}
	}
	return a, b
}
