package outdir

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A folder that Dagger exported has no record of its files, and the first release recorded only a run's. Such files
// are recognised by their content, here.

// documentKeys has, for each kind of document, keys that its JSON has had in every release.
var documentKeys = map[string][]string{
	"report":  {"project", "started", "seconds", "passed", "images"},
	"compare": {"project", "passed", "conditions", "gates"},
	"repro":   {"project", "epoch", "passed", "images"},
	"size":    {"image", "layers", "largest", "hidden_in"},
	"prune":   {"image", "archive", "before", "after", "pruned"},
}

var markdownVerdict = regexp.MustCompile("^### (?:PASS|FAIL|ERROR) [`-]")

// looksOurs reports whether a regular file has the content that Layerproof writes under its name.
func (v *inventory) looksOurs(name string) bool {
	extension := path.Ext(name)
	_, isDocument := documentKeys[strings.TrimSuffix(name, extension)]

	switch dir := path.Dir(name); {
	case isDocument && extension == ".json":
		return isDocumentJSON(v.root, name)
	case isDocument && extension == ".html":
		return bytes.Contains(head(v.root, name), []byte(" · Layerproof</title>"))
	case isDocument && extension == ".md":
		return markdownVerdict.Match(head(v.root, name))
	case name == "junit.xml":
		return v.isReportJUnit(name)
	case (dir == "images" || dir == "failed") && extension == ".tar":
		return isArchive(v.root, name)
	case dir == "logs" && extension == ".log":
		return v.isLog(name)
	}
	return false
}

// headSize takes in the manifests at the start of an archive, which name every layer by its digest.
const headSize = 1 << 20

func head(root *os.Root, name string) []byte {
	file, err := root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()

	data, _ := io.ReadAll(io.LimitReader(file, headSize)) // what cannot be read is not recognised
	return data
}

func isDocumentJSON(root *os.Root, name string) bool {
	data, err := root.ReadFile(name)
	if err != nil {
		return false
	}

	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || fields["version"] == nil {
		return false
	}
	return !slices.ContainsFunc(documentKeys[strings.TrimSuffix(name, ".json")], func(key string) bool { return fields[key] == nil })
}

// isReportJUnit goes by the time of the run beside it, since every test runner writes the same elements.
func (v *inventory) isReportJUnit(name string) bool {
	run := v.run()
	data, err := v.root.ReadFile(name)
	if run == nil || err != nil {
		return false
	}

	var document struct {
		Name   string `xml:"name,attr"`
		Suites []struct {
			Timestamp string `xml:"timestamp,attr"`
		} `xml:"testsuite"`
	}
	if xml.Unmarshal(data, &document) != nil || len(document.Suites) == 0 {
		return false
	}
	return document.Name == run.Project && document.Suites[0].Timestamp == run.Started.UTC().Format("2006-01-02T15:04:05")
}

// isArchive knows an archive by its first entries. Other programs put the blobs first.
func isArchive(root *os.Root, name string) bool {
	entries := tar.NewReader(bytes.NewReader(head(root, name)))
	for _, want := range []string{"oci-layout", "index.json", "manifest.json"} {
		header, err := entries.Next()
		if err != nil || header.Name != want || header.Mode != 0o444 {
			return false
		}
	}
	return true
}

// isLog goes by the files around it, since a log holds whatever the steps printed.
func (v *inventory) isLog(name string) bool {
	if slices.Contains(v.reported(), name) {
		return true
	}

	// An export leaves the archives and logs of the export before, which no report names any more.
	image, _, _ := strings.Cut(strings.TrimSuffix(path.Base(name), ".log"), "+")
	return v.wrote("images/" + image + ".tar")
}

// storedRun is the part of a run's report that tells which files go with it.
type storedRun struct {
	Project string
	Started time.Time
	Images  []struct{ Archive, Log string }
}

func (v *inventory) readRun() *storedRun {
	if !v.isRegular(runReport) || !isDocumentJSON(v.root, runReport) {
		return nil
	}

	run := &storedRun{}
	data, err := v.root.ReadFile(runReport)
	if err != nil || json.Unmarshal(data, run) != nil {
		return nil
	}
	return run
}

// reported lists the files that go with the run's report, which comes last.
func (v *inventory) reported() []string {
	run := v.run()
	if run == nil {
		return nil
	}

	var names []string
	for _, img := range run.Images {
		names = append(names, img.Archive, img.Log)
	}
	return append(names, "junit.xml", "report.html", "report.md", runReport)
}
