package html_test

import (
	"bytes"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	dom "golang.org/x/net/html"

	"github.com/layerproof/layerproof/internal/output/html"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

func render(t testing.TB, document any) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, html.Write(&out, document))
	return out.Bytes()
}

func parse(t *testing.T, document any) *dom.Node {
	t.Helper()
	root, err := dom.Parse(bytes.NewReader(render(t, document)))
	require.NoError(t, err)
	return root
}

func attribute(n *dom.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

// find takes a path of tags and .classes, each somewhere within the last.
func find(root *dom.Node, path string) []*dom.Node {
	first, rest, deeper := strings.Cut(path, " ")
	class, byClass := strings.CutPrefix(first, ".")
	var found []*dom.Node
	for n := range root.Descendants() {
		matches := n.Type == dom.ElementNode && n.Data == first || byClass && slices.Contains(strings.Fields(attribute(n, "class")), class)
		if matches && deeper {
			found = append(found, find(n, rest)...)
		} else if matches {
			found = append(found, n)
		}
	}
	return found
}

func texts(root *dom.Node, path string) []string {
	var all []string
	for _, found := range find(root, path) {
		var parts []string
		for n := range found.Descendants() {
			if n.Type == dom.TextNode {
				parts = append(parts, strings.Fields(n.Data)...)
			}
		}
		all = append(all, strings.Join(parts, " "))
	}
	return all
}

func attributes(root *dom.Node, path, key string) []string {
	var all []string
	for _, n := range find(root, path) {
		all = append(all, attribute(n, key))
	}
	return all
}

func TestRunStartsWithVerdictAndFailures(t *testing.T) {
	run := sampleRun()
	page := parse(t, run)
	assert.Equal(t, []string{phrase.Verdict(run)}, texts(page, "h1"))
	assert.Equal(t, []string{"failures", "causes", "costs", "warnings", "images", "published", "image-0", "image-1"}, attributes(page, "section", "id"))
	assert.Equal(t, []string{"fail no package caches", "error agent could not be built"}, texts(page, ".bad h3"))
	assert.Contains(t, texts(page, ".bad .blame"), phrase.Blame(brokenCheck().Findings[0])[1])
	assert.Contains(t, texts(page, ".bad pre"), "Reading package lists... E: Unable to locate package ripgrep")
	assert.Subset(t, texts(page, ".facts dd"), []string{
		"replaced debian:trixie-slim, replaced by bases/debian.tar (sha256:3fa9c01b3fa9) line 5",
		"built, not pulled from registry.example/agent : its inputs changed",
		"pip, line 9: the step sets its own cache folder",
		"900.0 kB from layer 2, agent/Dockerfile:7 RUN apt-get update",
	})
	assert.Equal(t, []string{"apt root 7 48.0 MB", "npm root 3, 9 -"}, texts(page, ".mounts tbody tr"))
}

func TestTimelinePlacesStepsAndMarksTheCriticalPath(t *testing.T) {
	steps := []report.Step{step(7, report.Ran, 20, 30, nil, true), step(1, report.Ran, 10, 10, nil, false), {Line: 9}}
	page := parse(t, &report.Run{Images: []report.Image{{Steps: steps}}})
	assert.Equal(t, []string{"1", "◆ 7"}, texts(page, ".timeline tbody .line"))
	assert.Equal(t, []string{"0 s 10 s 20 s 30 s 40 s"}, texts(page, ".axis"))
	assert.Equal(t, []string{"0.00%", "25.00%"}, attributes(page, ".step", "x"))
	assert.Equal(t, []string{"25.00%", "75.00%"}, attributes(page, ".step", "width"))
}

func TestTimelineKeepsCachedStepsInLineOrder(t *testing.T) {
	steps := []report.Step{step(1, report.Cached, 3, 0, nil, false), step(2, report.Cached, 1, 0, nil, false), step(3, report.Ran, 2, 1, nil, false)}
	page := parse(t, &report.Run{Images: []report.Image{{Steps: steps}}})
	assert.Equal(t, []string{"1", "2", "3"}, texts(page, ".timeline tbody .line"))
	assert.Equal(t, []string{"from 1.00 s into the run"}, texts(page, ".timeline summary .dim"))
}

func TestListingLosesNoStep(t *testing.T) {
	page := parse(t, &report.Run{Images: []report.Image{{Dockerfile: "\ufeffFROM a\r\n# why\r\nRUN b\r\n", Steps: []report.Step{
		{Line: 1, Status: report.Cached},
		{Line: 1, Status: report.Ran, Instruction: "RUN trigger"},
		{Line: 3, Status: report.Ran, Seconds: new(2.0), Bytes: new(int64(5))},
		{Line: 9, Status: report.Stopped, Instruction: "COPY c d"},
	}}}})
	assert.Equal(t, []string{"cached - - 1 FROM a", "ran - - 1 RUN trigger", "2 # why", "ran 2.00 s 5 B 3 RUN b", "stopped - - 9 COPY c d"}, texts(page, ".listing tbody tr"))
}

func TestImageWithNothingMeasured(t *testing.T) {
	page := parse(t, &report.Run{Images: []report.Image{{Name: "debian", Status: report.Pass}}})
	assert.Equal(t, slices.Repeat([]string{"-"}, 8), texts(page, ".figures dd"))
	assert.Equal(t, []string{"no contract was checked"}, texts(page, ".facts dd"))
	assert.Empty(t, find(page, "details"))
}

func TestSizeShadesHiddenBytes(t *testing.T) {
	size := sampleSize()
	size.Layers = []report.Layer{{Stored: 100, Hidden: 25}, {Stored: 50}}
	page := parse(t, size)
	assert.Equal(t, []string{"171.0 MB", "425.0 MB", "357.0 MB", "68.0 MB"}, texts(page, ".figures dd"))
	assert.Equal(t, []string{"saves 44.0 MB /root/.cache"}, texts(page, ".warn h3"))
	assert.Equal(t, []string{"75.00%", "50.00%"}, attributes(page, ".visible", "width"))
	assert.Equal(t, []string{"75.00%"}, attributes(page, ".hidden", "x"))
	assert.Equal(t, []string{"25.00%"}, attributes(page, ".hidden", "width"))
}

func TestComparisonPlotsEverySample(t *testing.T) {
	c := sampleComparison()
	c.Images[0].Phases, c.Images[0].Steps = nil, nil
	c.Images[0].Total.A, c.Images[0].Total.B = summary(30, 50, 40), summary(10, 20)
	page := parse(t, c)
	assert.Equal(t, []string{phrase.Comparison(c)}, texts(page, "h1"))
	assert.Equal(t, []string{"fail max-size-increase 5MB", "fail no package caches"}, texts(page, ".bad h3"))
	assert.Equal(t, []string{"warning not matched: only B has the build argument INSTALLER"}, texts(page, ".warn"))
	assert.Contains(t, texts(page, ".facts dd"), phrase.Method(c.Conditions))
	assert.Subset(t, texts(page, "tbody .side"), []string{"40.0 s [30.0 s, 50.0 s]", "20.0 s [10.0 s, 20.0 s]"})
	assert.Equal(t, []string{"50.00%", "100.00%", "75.00%"}, attributes(page, ".a circle", "cx"))
	assert.Equal(t, []string{"0.00%", "25.00%"}, attributes(page, ".b circle", "cx"))
}

func TestComparisonThatEndedBeforeAnySample(t *testing.T) {
	page := parse(t, &report.Comparison{Error: &report.Problem{Message: "no engine"}, Images: []report.ImageComparison{{Name: "app"}}})
	assert.Equal(t, []string{"no engine"}, texts(page, ".bad .message"))
	assert.Contains(t, texts(page, "tr"), "total time - - -")
}

func TestOtherDocumentsAreRefused(t *testing.T) {
	require.ErrorContains(t, html.Write(io.Discard, &report.Diff{}), "has no HTML form")
}

const hostile = "\"'></script></title></pre><img src=x onerror=alert(1)><!--&amp;{{.}}\x00\x1b[2J\xff\u202e\u2028"

// filled gives the sample documents with the same text in every string, also in those that the samples leave empty.
func filled(text string) []any {
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch kind := v.Kind(); {
		case v.Type() == reflect.TypeFor[string]():
			v.SetString(text)
		case v.Type() == reflect.TypeFor[map[string]string]():
			v.Set(reflect.ValueOf(map[string]string{text: text}))
		case kind == reflect.Pointer && !v.IsNil():
			fill(v.Elem())
		case kind == reflect.Slice:
			for i := range v.Len() {
				fill(v.Index(i))
			}
		case kind == reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					fill(value)
				}
			}
		}
	}
	run, comparison := sampleRun(), sampleComparison()
	run.Errors, comparison.Error = []report.Problem{{}}, &report.Problem{}
	documents := []any{run, comparison, sampleSize()}
	for _, document := range documents {
		fill(reflect.ValueOf(document))
	}
	return documents
}

func TestUntrustedTextStaysText(t *testing.T) {
	outline := func(document any) []string {
		var parts []string
		for n := range parse(t, document).Descendants() {
			if n.Type != dom.TextNode {
				parts = append(parts, n.Data)
			}
			for _, a := range n.Attr {
				parts = append(parts, "@"+a.Key)
			}
		}
		return parts
	}
	harmless := filled("x")
	for i, document := range filled(hostile) {
		assert.Equal(t, outline(harmless[i]), outline(document))
		assert.Contains(t, texts(parse(t, document), "h1")[0], phrase.Escape(hostile))
		page := render(t, document)
		assert.True(t, utf8.Valid(page))
		assert.Equal(t, -1, bytes.IndexFunc(page, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' || r == utf8.RuneError }))
	}
}

func BenchmarkWriteHugeTree(b *testing.B) {
	size := hugeSize()
	for b.Loop() {
		require.NoError(b, html.Write(io.Discard, size))
	}
}
