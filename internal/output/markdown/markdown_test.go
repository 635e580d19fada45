package markdown_test

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldmarkhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/layerproof/layerproof/internal/output/markdown"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func write(t *testing.T, document any, limit int) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, markdown.Write(&out, document, limit))
	require.LessOrEqual(t, out.Len(), limit)
	require.True(t, utf8.ValidString(out.String()))
	return out.String()
}

// gfm passes HTML through, so that any that slipped in shows.
var gfm = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldmarkhtml.WithUnsafe()))

func parse(t *testing.T, source string) *html.Node {
	t.Helper()
	var converted bytes.Buffer
	require.NoError(t, gfm.Convert([]byte(source), &converted))
	root, err := html.Parse(&converted)
	require.NoError(t, err)
	return root
}

func elements(root *html.Node, tag string) []*html.Node {
	var found []*html.Node
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && n.Data == tag {
			found = append(found, n)
		}
	}
	return found
}

func text(root *html.Node) string {
	var out strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			out.WriteString(n.Data)
		}
	}
	return out.String()
}

func texts(root *html.Node, tag string) []string {
	var all []string
	for _, n := range elements(root, tag) {
		all = append(all, text(n))
	}
	return all
}

func rows(root *html.Node) [][]string {
	var all [][]string
	for _, row := range elements(root, "tr") {
		all = append(all, texts(row, "td"))
	}
	return all
}

func TestRun(t *testing.T) {
	run := sampleRun(asIs)
	page := parse(t, write(t, run, markdown.CommentLimit))

	assert.Equal(t, []string{phrase.Verdict(run)}, texts(page, "h3"))
	assert.Equal(t, []string{"ERROR", "FAIL app linux/amd64: no cache (contract.yaml:7)", "ERROR web could not be built; the whole log is logs/web.log"}, texts(page, "p")[:3])
	assert.Equal(t, []string{
		"layerproof.yaml:2: no such image\n",
		"/root/.npm: expected nothing, found a folder\n  put there by layer 2, Dockerfile:3 RUN npm ci\n  │ listing\nand 2 more\n",
		"exit code 1\n│ npm ERR!\n",
	}, texts(page, "pre"))
	assert.Subset(t, rows(page), [][]string{
		{"app linux/amd64", "FAIL", "1 of 2, 1 skipped", "12.0 s", "1.0 kB", "3.0 kB", "2.5 kB", "500 B"},
		{"tool", "pass", "no contract", "-", "-", "-", "-", "-"},
		{"◆ 3", "ran", "11.0 s*", "2.0 kB", "RUN npm ci | tee log", "package.json changed"},
		{"app linux/amd64", "900 B", "600 B", "1.0 kB", "1.0 kB", "registry.example/app:1"},
		{"zod 4.1.0 (npm)", "800 B", "600 B"},
	})
	assert.Subset(t, texts(page, "li"), []string{
		"warning: not pinned", "uses debian, replaced by base.tar", "cache mounts that a plain docker build would not have: npm",
	})
}

func TestComparison(t *testing.T) {
	c := sampleComparison(asIs)
	page := parse(t, write(t, c, markdown.CommentLimit))

	assert.Equal(t, []string{phrase.Comparison(c)}, texts(page, "h3"))
	assert.Equal(t, []string{"FAIL app: max-size-increase 1kB", "FAIL app linux/amd64 in B: no cache (contract.yaml:7)"}, texts(page, "p"))
	assert.Equal(t, []string{
		"A: main", "B: topic, A=1, cache mounts off", "warning: not matched: the bases differ", "Method: " + phrase.Method(c.Conditions),
		"update: 900 B since registry.example/app:1, of which 600 B is unchanged content; 1.0 kB on Docker's classic store",
	}, texts(page, "li"))
	assert.Subset(t, rows(page), [][]string{
		{"download", "2.0 kB", "4.0 kB", "+2.0 kB (+100.0%)"},
		{"total time", "40.0 s [39.0 s, 42.0 s]", "20.0 s", "-50.0% (p=0.002)"},
		{"\u2003build", "40.0 s [39.0 s, 42.0 s]", "20.0 s", "within the noise (p=0.400)"},
		{"-→4", "RUN make", "-", "20.0 s", "only in B"},
		{"curl", "(none)", "8.1"},
	})
}

func TestComparisonThatEndedBeforeAnySample(t *testing.T) {
	c := &report.Comparison{Error: &report.Problem{Message: "no engine"}, Images: []report.ImageComparison{{Name: "app"}}}
	page := parse(t, write(t, c, markdown.CommentLimit))
	assert.Equal(t, []string{"no engine\n"}, texts(page, "pre"))
	assert.Contains(t, rows(page), []string{"total time", "-", "-", "-"})
}

var hostile = []string{
	"a|b", `a\|b`, `a\\|b\`, "`", "`a``", "```", "a\n```\n# b", " a ", "~~~", "@octocat #1 :tada:", "[a](https://example.invalid) www.example.invalid",
	"![a](b)", "<img src=x>", "</details><!--", "**a** _b_ $c$ &amp;", "\r\n\r\n- a", "\x00\x1b[2J\xff\u202e",
}

func TestUntrustedTextStaysInCode(t *testing.T) {
	// outline is everything that a reader would see outside code.
	outline := func(document any) []string {
		var parts []string
		for n := range parse(t, write(t, document, markdown.SummaryLimit)).Descendants() {
			if n.Parent.Data != "code" || n.Type != html.TextNode {
				parts = append(parts, n.Data)
			}
		}
		return parts
	}
	harmless := func(string) string { return "X" }
	run, comparison := outline(sampleRun(harmless)), outline(sampleComparison(harmless))

	for _, payload := range hostile {
		evil := func(string) string { return payload }
		assert.Equal(t, run, outline(sampleRun(evil)), "%q", payload)
		assert.Equal(t, comparison, outline(sampleComparison(evil)), "%q", payload)
		assert.Contains(t, rows(parse(t, write(t, sampleRun(evil), markdown.SummaryLimit))), []string{"◆ 3", "ran", "11.0 s*", "2.0 kB", phrase.Escape(payload), phrase.Escape(payload)})
	}
}

func TestPrintedReportStartsNoWorkflowCommand(t *testing.T) {
	run := sampleRun(func(string) string { return "::error::a\n ::error::b ##[error]c" })
	assert.NotRegexp(t, `(?m)^\s*::|##\[`, write(t, run, markdown.SummaryLimit))
}

// cuts gives every form that a document takes between two limits. More room never takes anything away, so two limits
// that give the same text have nothing new between them.
func cuts(t *testing.T, document any, least, most int) []string {
	var all []string
	for least <= most {
		cut := write(t, document, least)
		all = append(all, cut)
		least += sort.Search(most-least+1, func(more int) bool { return write(t, document, least+more) != cut })
	}
	return all
}

func TestEveryCutIsWellFormed(t *testing.T) {
	for _, document := range []any{sampleRun(asIs), sampleComparison(asIs)} {
		whole := write(t, document, markdown.SummaryLimit)
		wholeRows := rows(parse(t, whole))
		assert.Equal(t, whole, write(t, document, len(whole)))

		all := cuts(t, document, 30, len(whole)-1)
		require.Greater(t, len(all), 20)
		for _, cut := range all {
			page := parse(t, cut)
			require.Regexp(t, `^(ERROR|FAIL) `, text(page))
			// An open fence, table or details element would swallow the notice.
			last := slices.Collect(elements(page, "body")[0].ChildNodes())
			notice := last[len(last)-2]
			require.Equal(t, "p", notice.Data, cut)
			require.Regexp(t, `^Cut to fit: \d+ |the rest was cut`, text(notice))
			require.Subset(t, wholeRows, rows(page))
		}
	}
}

func TestLongFailureDoesNotCrowdOutTheOthers(t *testing.T) {
	long := report.Check{Name: "long", Status: report.Fail}
	for i := range 30_000 { // more than the larger limit has room for
		long.Findings = append(long.Findings, report.Finding{Path: fmt.Sprint("/file", i), Expected: "nothing", Found: "a file"})
	}
	run := &report.Run{Images: []report.Image{{Name: "app", Status: report.Fail, Checks: []report.Check{long, brokenCheck(asIs)}}}}
	for _, limit := range []int{markdown.CommentLimit, markdown.SummaryLimit} {
		source := write(t, run, limit)
		assert.Greater(t, len(source), limit-200, "the room is used")
		page := parse(t, source)
		details := texts(page, "pre")
		require.Len(t, details, 2)
		assert.Contains(t, details[1], "/root/.npm")
		notice := "Cut to fit: %s detail lines, 1 image row, 1 image section, 2 check rows. The HTML report has everything."
		assert.Equal(t, []string{fmt.Sprintf(notice, units.Number(len(long.Findings)-strings.Count(details[0], "\n")))}, texts(page, "em"))
	}
}

func TestRefusals(t *testing.T) {
	var out strings.Builder
	require.ErrorContains(t, markdown.Write(&out, sampleRun(asIs), 10), "no room for the verdict")
	require.ErrorContains(t, markdown.Write(&out, &report.Size{}, markdown.CommentLimit), "has no Markdown form")
	assert.Empty(t, out.String())
}
