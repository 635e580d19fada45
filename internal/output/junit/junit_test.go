package junit_test

import (
	"bytes"
	"encoding/xml"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/output/junit"
	"github.com/layerproof/layerproof/report"
)

// node is any element, so that the tests see what a reader would and not what the package meant.
type node struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []node     `xml:",any"`
}

func (n node) attributes() map[string]string {
	all := map[string]string{}
	for _, a := range n.Attributes {
		all[a.Name.Local] = a.Value
	}
	return all
}

func (n node) find(name string) []node {
	var found []node
	for _, child := range n.Children {
		if child.XMLName.Local == name {
			found = append(found, child)
		}
		found = append(found, child.find(name)...)
	}
	return found
}

func (n node) names(element string) []string {
	var names []string
	for _, found := range n.find(element) {
		names = append(names, found.attributes()["name"])
	}
	return names
}

func render(t *testing.T, run *report.Run) node {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, junit.Write(&out, run))
	var root node
	require.NoError(t, xml.Unmarshal(out.Bytes(), &root))
	require.Equal(t, "testsuites", root.XMLName.Local)
	return root
}

func TestFailuresAndErrorsAreToldApart(t *testing.T) {
	root := render(t, &report.Run{
		Project: "agents", Seconds: 12.5, Started: time.Date(2026, 1, 2, 4, 0, 0, 0, time.FixedZone("", 3600)),
		Errors: []report.Problem{{File: "layerproof.yaml", Line: 3, Message: "no such image"}},
		Images: []report.Image{
			{Name: "app", Platform: "linux/amd64", Phases: report.Phases{Build: new(2.0), Seal: new(0.5)}, Checks: []report.Check{
				{Name: "starts", Status: report.Pass, Seconds: 1e-7},
				{Name: "no cache", Kind: "absent", Status: report.Fail, File: "contract.yaml", Line: 7, More: 2, Findings: []report.Finding{
					{Path: "/root/.npm", Expected: "nothing", Found: "a folder", Origin: &report.Origin{Layer: 3}, Output: "one\ntwo\n"},
				}},
				{Name: "probe", Kind: "run", Status: report.Error, Error: "no engine"},
			}},
			{Name: "app", Platform: "linux/arm64", Error: &report.Problem{File: "Dockerfile", Line: 4, Message: "exit code 1", Excerpt: "npm ERR!"}},
		},
	})

	assert.Equal(t, map[string]string{"name": "agents", "tests": "6", "failures": "1", "errors": "3", "time": "12.500"}, root.attributes())
	assert.Equal(t, []string{"agents", "app linux/amd64", "app linux/arm64"}, root.names("testsuite"))
	assert.Equal(t, []string{"layerproof.yaml:3", "build", "starts", "no cache", "probe", "build"}, root.names("testcase"))
	assert.Equal(t, map[string]string{
		"name": "app linux/amd64", "tests": "4", "failures": "1", "errors": "1", "skipped": "0", "time": "2.500", "timestamp": "2026-01-02T03:00:00",
	}, root.find("testsuite")[1].attributes())

	cases := root.find("testcase")
	assert.Empty(t, cases[2].Children)
	assert.Equal(t, "0.000", cases[2].attributes()["time"])
	assert.Equal(t, map[string]string{"name": "no cache", "classname": "app linux/amd64", "file": "contract.yaml", "line": "7", "time": "0.000"}, cases[3].attributes())
	failure := cases[3].find("failure")[0]
	assert.Equal(t, map[string]string{"message": "/root/.npm: expected nothing, found a folder", "type": "absent"}, failure.attributes())
	assert.Equal(t, "/root/.npm: expected nothing, found a folder\n  put there by layer 3\n  │ one\n  │ two\nand 2 more", failure.Text)
	assert.Equal(t, "no engine", cases[4].find("error")[0].Text)
	assert.Equal(t, "Dockerfile:4: exit code 1\nnpm ERR!", cases[5].find("error")[0].Text)
}

func TestRepeatedNamesStayApart(t *testing.T) {
	checks := []report.Check{{Name: "build"}, {Name: "a"}, {Name: "a (2)"}, {Name: "a"}}
	root := render(t, &report.Run{Images: []report.Image{{Steps: []report.Step{{}}, Checks: checks}}})
	assert.Equal(t, []string{"build", "build (2)", "a", "a (2)", "a (3)"}, root.names("testcase"))
	assert.Len(t, root.find("error"), len(checks), "a check with no verdict is not a pass")
}

func TestCheckedImageHasNoBuildCase(t *testing.T) {
	root := render(t, &report.Run{Images: []report.Image{{Name: "debian", Checks: []report.Check{{Name: "a", Status: report.Pass}}}}})
	assert.Equal(t, []string{"a"}, root.names("testcase"))
}

func TestUntrustedTextStaysText(t *testing.T) {
	const (
		raw   = "]]></failure><testcase name=\"x\"/>&amp;<!--\x00\x1b[2J\xff\ufffe\u202e"
		shown = `]]></failure><testcase name="x"/>&amp;<!--\x00\x1b[2J\xff\ufffe\u202e`
	)
	p := report.Problem{File: raw, Message: raw, Excerpt: raw}
	root := render(t, &report.Run{Project: raw, Errors: []report.Problem{p}, Images: []report.Image{{
		Name: raw, Digest: raw, Error: &p, Warnings: []report.Problem{p}, Bases: []report.Base{{Ref: raw}},
		Checks: []report.Check{{Name: raw, Kind: raw, File: raw, Status: report.Fail, Findings: []report.Finding{{Path: raw, Expected: "a", Found: "b", Output: raw}}}},
	}}})

	assert.Equal(t, []string{shown, shown}, root.names("testsuite"))
	assert.Equal(t, []string{shown, "build", shown}, root.names("testcase"))
	assert.Equal(t, shown+": expected a, found b\n  │ "+shown, root.find("failure")[0].Text)
	assert.Equal(t, shown+": "+shown+"\n"+shown, root.find("error")[0].Text)
	assert.Equal(t, shown, root.find("property")[0].attributes()["value"])
}
