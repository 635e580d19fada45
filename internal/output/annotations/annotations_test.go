package annotations_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/output/annotations"
	"github.com/layerproof/layerproof/report"
)

// render reads the output as GitHub's runner does: by lines, split at the first "::", and then at commas.
func render(t *testing.T, run *report.Run, prefix string) []map[string]string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, annotations.Write(&out, run, prefix))
	decode := func(text string) string {
		decoded, err := url.PathUnescape(text)
		require.NoError(t, err)
		return decoded
	}
	var commands []map[string]string
	for _, line := range strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, isCommand := strings.CutPrefix(line, "::")
		require.True(t, isCommand, line)
		head, message, _ := strings.Cut(line, "::")
		level, properties, _ := strings.Cut(head, " ")
		command := map[string]string{"level": level, "message": decode(message)}
		for property := range strings.SplitSeq(properties, ",") {
			key, value, _ := strings.Cut(property, "=")
			command[key] = decode(value)
		}
		commands = append(commands, command)
	}
	return commands
}

func TestFailuresComeBeforeCausesAndWarnings(t *testing.T) {
	origin := &report.Origin{Layer: 2, File: "app/Dockerfile", Line: 5}
	got := render(t, &report.Run{Project: "agents", Errors: []report.Problem{{Message: "no engine"}}, Images: []report.Image{
		{
			Name: "app", Platform: "linux/amd64", Warnings: []report.Problem{{File: "app/Dockerfile", Line: 1, Message: "not pinned"}},
			Checks: []report.Check{
				{Name: "starts", Status: report.Pass},
				{Name: "no cache", Status: report.Fail, File: "contract.yaml", Line: 3, More: 4, Findings: []report.Finding{
					{Path: "/a", Expected: "nothing", Found: "a file", Origin: origin}, {Path: "/b", Expected: "nothing", Found: "a file", Origin: origin},
				}},
				{Name: "probe", Status: report.Error, File: "contract.yaml", Line: 9, Error: "timed out"},
			},
		},
		{Name: "web", Error: &report.Problem{File: "web/Dockerfile", Line: 2, Message: "exit code 1", Excerpt: "npm ERR!\n"}},
	}}, "images")

	const blame = "\n  put there by layer 2, app/Dockerfile:5\n"
	assert.Equal(t, []map[string]string{
		{"level": "error", "title": "agents", "message": "no engine"},
		{
			"level": "error", "file": "images/contract.yaml", "line": "3", "title": "app linux/amd64: check failed: no cache",
			"message": "/a: expected nothing, found a file" + blame + "/b: expected nothing, found a file" + blame + "and 4 more",
		},
		{"level": "error", "file": "images/contract.yaml", "line": "9", "title": "app linux/amd64: check could not be evaluated: probe", "message": "timed out"},
		{"level": "error", "file": "images/web/Dockerfile", "line": "2", "title": "web could not be built", "message": "exit code 1\nnpm ERR!"},
		{
			"level": "error", "file": "images/app/Dockerfile", "line": "5", "title": "app linux/amd64: check failed: no cache",
			"message": "This line breaks contract.yaml:3.\n/a: expected nothing, found a file\n/b: expected nothing, found a file",
		},
		{"level": "warning", "file": "images/app/Dockerfile", "line": "1", "title": "app linux/amd64", "message": "not pinned"},
	}, got)
}

func TestPassingRunSaysNothing(t *testing.T) {
	assert.Empty(t, render(t, &report.Run{Images: []report.Image{{Checks: []report.Check{{Status: report.Pass}}}}}, ""))
}

func TestFilesAreRelativeToTheRepository(t *testing.T) {
	for _, c := range []struct{ prefix, file, wantFile, wantMessage string }{
		{"", "Dockerfile", "Dockerfile", "bad"},
		{".", "./Dockerfile", "Dockerfile", "bad"},
		{"images/", "../shared/contract.yaml", "shared/contract.yaml", "bad"},
		{"images", "../../contract.yaml", "", "../../contract.yaml:2\nbad"},
		{"images", "/srv/contract.yaml", "", "/srv/contract.yaml:2\nbad"},
	} {
		got := render(t, &report.Run{Errors: []report.Problem{{File: c.file, Line: 2, Message: "bad"}}}, c.prefix)
		require.Len(t, got, 1)
		assert.Equal(t, c.wantFile, got[0]["file"], c)
		assert.Equal(t, c.wantMessage, got[0]["message"], c)
	}
}

func TestLongLogKeepsItsEnd(t *testing.T) {
	var log strings.Builder
	for i := range 500 {
		fmt.Fprintf(&log, "%s %d\n", strings.Repeat("x", 300), i)
	}
	message := render(t, &report.Run{Errors: []report.Problem{{Message: "exit code 1", Excerpt: log.String()}}}, "")[0]["message"]
	assert.LessOrEqual(t, utf8.RuneCountInString(message), 4096)
	assert.Regexp(t, `(?s)^exit code 1\n.* 499$`, message)
}

func TestUntrustedTextStartsNoCommand(t *testing.T) {
	const (
		raw   = "a,line=9::b%0A\r\n::notice::c ##[group]\x1b[2J\xff"
		shown = `a,line=9::b%0A\r\n::notice::c #\x23[group]\x1b[2J\xff`
	)
	got := render(t, &report.Run{Project: raw, Errors: []report.Problem{{File: raw, Line: 1, Message: raw, Excerpt: raw}}, Images: []report.Image{{
		Name: raw, Warnings: []report.Problem{{Message: raw}},
		Checks: []report.Check{{Name: raw, File: raw, Status: report.Fail, Error: raw, Findings: []report.Finding{
			{Path: raw, Found: raw, Output: raw, Origin: &report.Origin{File: raw, Line: 2, Instruction: raw}},
		}}},
	}}}, "")

	require.Len(t, got, 4)
	assert.Equal(t, shown, got[0]["file"])
	assert.Equal(t, shown, got[0]["title"])
	assert.Equal(t, "1", got[0]["line"])
	for _, command := range got {
		for _, value := range command {
			assert.True(t, utf8.ValidString(value))
			assert.NotRegexp(t, `(?m)^\s*::|##\[|[\r\x1b]`, value)
		}
	}
}
