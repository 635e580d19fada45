// Package junit renders a run as the JUnit XML that CI servers read.
package junit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Write renders a suite for each image and platform, after one for the errors that belong to no image.
// A broken check is a failure. A failed build, or a check that could not be evaluated, is an error.
func Write(w io.Writer, run *report.Run) error {
	root := testSuites{Name: phrase.Escape(run.Project)}
	if len(run.Errors) > 0 {
		root.Suites = append(root.Suites, errorSuite(run))
	}
	for _, img := range run.Images {
		root.Suites = append(root.Suites, imageSuite(img))
	}
	for i := range root.Suites {
		suite := &root.Suites[i]
		suite.nameCases()
		for _, c := range suite.Cases {
			suite.count(c)
			root.count(c)
			if c.Skipped != nil {
				suite.Skipped++
			}
		}
		if !run.Started.IsZero() {
			// Ant's schema, which the strict readers follow, allows no time zone.
			suite.Timestamp = run.Started.UTC().Format("2006-01-02T15:04:05")
		}
	}
	root.Time = seconds(run.Seconds)
	body, err := xml.MarshalIndent(root, "", "  ")
	if err != nil {
		return fmt.Errorf("rendering JUnit: %w", err)
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, body)
	return err
}

type testSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	totals
	Suites []testSuite `xml:"testsuite"`
}

type testSuite struct {
	Name string `xml:"name,attr"`
	totals
	Skipped   int    `xml:"skipped,attr"`
	Timestamp string `xml:"timestamp,attr,omitempty"`
	// Properties stand in for system-out, in which some readers obey "[[ATTACHMENT|path]]".
	Properties []property `xml:"properties>property"`
	Cases      []testCase `xml:"testcase"`
}

type totals struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Time     seconds `xml:"time,attr"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type testCase struct {
	Name    string  `xml:"name,attr"`
	Class   string  `xml:"classname,attr"`
	File    string  `xml:"file,attr,omitempty"`
	Line    int     `xml:"line,attr,omitempty"`
	Time    seconds `xml:"time,attr"`
	Failure *fault  `xml:"failure"`
	Error   *fault  `xml:"error"`
	Skipped *skip   `xml:"skipped"`
}

type skip struct {
	Message string `xml:"message,attr"`
}

type fault struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Details string `xml:",chardata"`
}

// seconds never takes an exponent, which the schemas' decimal type forbids.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s), 'f', 3, 64), nil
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
		for name, n := c.Name, 2; taken[c.Name]; n++ {
			c.Name = fmt.Sprintf("%s (%d)", name, n)
		}
		taken[c.Name] = true
		c.Class = s.Name
	}
}

func errorSuite(run *report.Run) testSuite {
	suite := testSuite{Name: phrase.Escape(cmp.Or(run.Project, "project"))}
	for _, p := range run.Errors {
		suite.Cases = append(suite.Cases, problemCase(cmp.Or(problem.Place(p.File, p.Line), "run"), "run", p))
	}
	return suite
}

func imageSuite(img report.Image) testSuite {
	suite := testSuite{Name: phrase.Escape(strings.TrimSpace(img.Name + " " + img.Platform)), Properties: properties(img)}
	// An image that was only checked gets no credit for a build.
	if len(img.Steps) > 0 || img.Phases.Build != nil || img.Error != nil || len(img.Checks) == 0 {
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
			all = append(all, property{name, phrase.Escape(value)})
		}
	}
	add("digest", img.Digest)
	add("contract", img.Contract)
	add("log", img.Log)
	if img.Size != nil {
		add("size", phrase.Sizes(*img.Size))
	}
	for _, b := range img.Bases {
		add("uses", phrase.Base(b))
	}
	for _, warning := range img.Warnings {
		add("warning", problem.Line(warning))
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
	return testCase{Name: phrase.Escape(s.Name), File: phrase.Escape(s.File), Line: s.Line, Skipped: &skip{phrase.Escape(s.Reason)}}
}

// newFault repeats the message in the details, since some readers show only one of the two.
func newFault(kind string, lines []string) *fault {
	details := strings.Join(lines, "\n")
	message, _, _ := strings.Cut(details, "\n")
	return &fault{Message: phrase.Shorten(message, 400), Type: phrase.Escape(kind), Details: details}
}
