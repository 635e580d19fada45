// Package junit renders a run as the JUnit XML that CI servers read.
package junit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/summary"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Write renders a suite for each image and platform, after one for the errors that belong to no image.
// A broken check is a failure. A failed build, or a check that could not be evaluated, is an error.
func Write(w io.Writer, run *report.Run) error {
	body, err := xml.MarshalIndent(newTestSuites(run), "", "  ")
	if err != nil {
		return fmt.Errorf("rendering JUnit: %w", err)
	}

	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, body)
	return err
}

func newTestSuites(run *report.Run) testSuites {
	root := testSuites{Name: phrase.Escape(run.Project)}
	if len(run.Errors) > 0 {
		root.Suites = append(root.Suites, errorSuite(run))
	}
	for _, img := range run.Images {
		root.Suites = append(root.Suites, imageSuite(img))
	}
	if len(root.Suites) > 0 {
		// JUnit has no place for what belongs to the whole run, so the first suite opens with it.
		first := &root.Suites[0]
		first.Properties = append(summaryProperties(run), first.Properties...)
	}

	for i := range root.Suites {
		suite := &root.Suites[i]
		suite.nameCases()
		if !run.Started.IsZero() {
			// Ant's schema, which the strict readers follow, allows no time zone.
			suite.Timestamp = run.Started.UTC().Format("2006-01-02T15:04:05")
		}

		for _, c := range suite.Cases {
			suite.count(c)
			root.count(c)
			if c.Skipped != nil {
				suite.Skipped++
			}
		}
	}

	// Images are built side by side, so the run took less than the sum of its cases.
	root.Time = seconds(run.Seconds)
	return root
}

func (t *totals) count(c testCase) {
	t.Tests++
	t.Time += c.Time
	if c.Failure != nil {
		t.Failures++
	}
	if c.Error != nil {
		t.Errors++
	}
}

// nameCases numbers repeated names, since GitLab keeps one case of each name and could keep the one that passed.
func (s *testSuite) nameCases() {
	taken := map[string]bool{}
	for i := range s.Cases {
		c := &s.Cases[i]
		c.Class = s.Name

		given := c.Name
		for n := 2; taken[c.Name]; n++ {
			c.Name = fmt.Sprintf("%s (%d)", given, n)
		}
		taken[c.Name] = true
	}
}

func errorSuite(run *report.Run) testSuite {
	suite := testSuite{Name: phrase.Escape(cmp.Or(run.Project, "project"))}
	for _, p := range run.Errors {
		name := cmp.Or(problem.Place(p.File, p.Line), "run")
		suite.Cases = append(suite.Cases, problemCase(name, "run", p))
	}
	return suite
}

func imageSuite(img report.Image) testSuite {
	name := strings.TrimSpace(img.Name + " " + img.Platform)
	suite := testSuite{Name: phrase.Escape(name), Properties: properties(img)}

	// An image that was only checked gets no credit for a build.
	built := len(img.Steps) > 0 || img.Phases.Build != nil || img.Error != nil
	if built || len(img.Checks) == 0 {
		suite.Cases = append(suite.Cases, buildCase(img))
	}

	for _, c := range img.Checks {
		suite.Cases = append(suite.Cases, checkCase(c))
	}
	for _, s := range img.Skipped {
		suite.Cases = append(suite.Cases, skippedCase(s))
	}
	return suite
}

func properties(img report.Image) []property {
	var all []property
	add := func(name, value string) {
		if value != "" {
			all = append(all, property{Name: name, Value: phrase.Escape(value)})
		}
	}

	add("digest", img.Digest)
	add("read", phrase.From(img.From))
	add("contract", img.Contract)
	add("log", img.Log)
	if img.Size != nil {
		add("size", phrase.Sizes(*img.Size))
	}
	if u := img.Update; u != nil {
		add("update", phrase.Update(*u))
		add("update note", u.Note)
		for _, l := range u.Lines {
			add("update line", phrase.Origin(l.Origin)+": "+phrase.UpdatePart(l.Bytes, l.Unchanged))
		}
		for _, p := range u.Packages {
			add("update package", phrase.Package(p)+": "+phrase.UpdatePart(p.Bytes, p.Unchanged))
		}
	}
	for _, b := range img.Bases {
		add("uses", phrase.Base(b))
	}
	for _, warning := range img.Warnings {
		add("warning", problem.Line(warning))
	}
	return all
}

func summaryProperties(run *report.Run) []property {
	var all []property
	add := func(name string, words ...string) {
		all = append(all, property{Name: name, Value: phrase.Escape(strings.Join(strings.Fields(strings.Join(words, " ")), " "))})
	}

	s := summary.Of(run, false)
	for _, c := range s.Causes.Listed {
		add("why steps ran", c.Plain(c.Instruction))
		for _, advice := range c.Advice {
			add("advice", advice)
		}
	}
	for _, step := range s.Slowest {
		add("slow step", phrase.StepTime(step.Step), step.Place.String(), step.Instruction)
	}
	if s.HasSlowedStep() {
		add("note", phrase.SlowedNote)
	}
	for _, l := range s.Largest {
		add("large layer", units.Bytes(l.Download), l.Place.String(), cmp.Or(l.Holds, l.Instruction))
	}
	for _, l := range s.Chain.Links {
		add("chain", units.Seconds(l.Seconds), l.Place.String(), cmp.Or(l.Instruction, l.Work()))
	}
	return all
}

func buildCase(img report.Image) testCase {
	build := testCase{Name: "build"}
	if img.Error != nil {
		build = problemCase("build", "build", *img.Error)
	}

	for _, phase := range []*float64{img.Phases.Build, img.Phases.Export, img.Phases.Seal} {
		if phase != nil {
			build.Time += seconds(*phase)
		}
	}
	return build
}

func problemCase(name, kind string, p report.Problem) testCase {
	lines := append(phrase.Lines(problem.Line(p)), phrase.Lines(p.Excerpt)...)
	return testCase{Name: phrase.Escape(name), File: phrase.Escape(p.File), Line: p.Line, Error: newFault(kind, lines)}
}

func checkCase(c report.Check) testCase {
	result := testCase{Name: phrase.Escape(c.Name), File: phrase.Escape(c.File), Line: c.Line, Time: seconds(c.Seconds)}
	if c.Status == report.Fail {
		result.Failure = newFault(c.Kind, phrase.Details(c))
	} else if c.Status != report.Pass {
		result.Error = newFault(c.Kind, phrase.Details(c))
	}
	return result
}

func skippedCase(s report.Skipped) testCase {
	return testCase{Name: phrase.Escape(s.Name), File: phrase.Escape(s.File), Line: s.Line, Skipped: &skip{Message: phrase.Escape(s.Reason)}}
}

// newFault repeats the message in the details, since some readers show only one of the two.
func newFault(kind string, lines []string) *fault {
	details := strings.Join(lines, "\n")
	message, _, _ := strings.Cut(details, "\n")
	return &fault{Message: phrase.Shorten(message, 400), Type: phrase.Escape(kind), Details: details}
}
