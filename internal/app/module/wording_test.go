package module_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func TestAMessageHasTheUsersPaths(t *testing.T) {
	wording := module.Wording{CallDir: "/scratch/CALL", UserDir: "/scratch/CALL/source/web"}

	for given, want := range map[string]string{
		"/scratch/CALL/source/web/Dockerfile:3: wrong":          "Dockerfile:3: wrong",
		"nothing in /scratch/CALL/source/web; look again":       "nothing in the source; look again",
		"/scratch/CALL/source/website/x and /scratch/CALL/a/y":  "website/x and y",
		"open /scratch/CALL/ABCDEF234567/image.tar: not a tar":  "open image.tar: not a tar",
		"/scratch/CALL/stand-ins/debian.tar cannot be read":     "debian.tar cannot be read",
		"/scratch/CALL/folder 2/report.json is not a report":    "report.json is not a report",
		"there is no project in /scratch/CALL/a":                "there is no project in the given folder",
		"RUN rm -f /scratch/other && curl -o x --var y is kept": "RUN rm -f /scratch/other && curl -o x --var y is kept",
	} {
		assert.Equal(t, want, wording.Text(given))
		assert.Equal(t, want, wording.Text(want), "a second rewording changes nothing")
	}
}

// The messages come from the pipeline itself, so this fails when one is changed and its rewording is not.
func TestTheCommandLinesAdviceBecomesDaggers(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		opts  pipeline.Options
		want  string
	}{
		"no project":        {want: "--source"},
		"a missing file":    {opts: pipeline.Options{File: "other.yaml"}, want: "`dagger call scaffold`"},
		"a misnamed file":   {files: map[string]string{"LayerProof.yaml.txt": ""}, want: "name it with --file"},
		"an unpinned image": {files: map[string]string{"Dockerfile": "FROM localhost:1/base:1\n"}, opts: pipeline.Options{Locked: true}, want: "`dagger call lock --create`"},
		"an unset variable": {
			files: map[string]string{
				"layerproof.yaml": "version: 1\nimages:\n  app: {dockerfile: Dockerfile, contract: contract.yaml}\n",
				"Dockerfile":      "FROM scratch\n",
				"contract.yaml":   "version: 1\nchecks: [{absent: '/${{ UNSET }}'}]\n",
			},
			want: "give --vars UNSET=VALUE",
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := folderOf(t, c.files)
			wording := module.Wording{CallDir: filepath.Dir(source), UserDir: source}

			opts := c.opts
			opts.File = filepath.Join(wording.UserDir, opts.File)
			opts.CacheDir = filepath.Join(wording.CallDir, "cache")
			_, err := pipeline.Plan(t.Context(), opts)
			require.Error(t, err)

			message := wording.Text(err.Error())
			assert.Contains(t, message, c.want)
			assert.NotContains(t, message, wording.CallDir)
			assert.NotRegexp(t, "`layerproof | -f\\b", message)
		})
	}
}

func TestEveryMessageOfARunIsRewordedAndNoExcerpt(t *testing.T) {
	const raw, reworded = "see /call/source/x", "see x"
	runOf := func(message string) *report.Run {
		return &report.Run{
			Errors: []report.Problem{{Message: message, Excerpt: raw}},
			Images: []report.Image{{
				Error:    &report.Problem{File: message, Message: message},
				Warnings: []report.Problem{{Message: message}},
				Checks:   []report.Check{{Error: message}},
				Reuse:    &report.Reuse{Reason: message},
			}},
		}
	}

	wording := module.Wording{CallDir: "/call", UserDir: "/call/source"}
	run := runOf(raw)
	wording.Document(run)
	assert.Equal(t, runOf(reworded), run)

	assert.NotPanics(t, func() { wording.Document((*report.Run)(nil)) })
}

func TestAFoldedReportNamesDaggersFlag(t *testing.T) {
	passing := report.Check{Name: "absent /tmp", Status: report.Pass}
	run := &report.Run{Images: []report.Image{{Name: "web", Status: report.Pass, Contract: "c.yaml", Checks: slices.Repeat([]report.Check{passing}, 20)}}}

	folded := module.Writer{}.Text(run)
	assert.Contains(t, folded, "--unfold shows")
	assert.NotContains(t, folded, "--verbose")
	assert.Equal(t, 20, strings.Count(module.Writer{Unfold: true}.Text(run), passing.Name))
}
