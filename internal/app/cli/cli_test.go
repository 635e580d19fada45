package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/app/cli"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

type result struct {
	code           int
	stdout, stderr string
}

func layerproof(line string) result {
	var stdout, stderr strings.Builder
	code := cli.Main(strings.Fields(line), &stdout, &stderr)
	return result{code: code, stdout: stdout.String(), stderr: stderr.String()}
}

// enterSamples moves the test into a folder with some images and contracts. The image "leaky" has the same files as
// "clean", but still ships a key that its second layer deletes.
func enterSamples(t *testing.T) {
	t.Helper()
	t.Setenv("LAYERPROOF_CACHE", t.TempDir())
	t.Chdir(t.TempDir())

	app := imagetest.Sized("app", 100)
	images := map[string]*imagetest.Builder{
		"clean":   imagetest.New(imagetest.Layer{app}),
		"leaky":   imagetest.New(imagetest.Layer{app, imagetest.Sized("key", 30)}, imagetest.Layer{imagetest.Whiteout("key")}),
		"touched": imagetest.New(imagetest.Layer{app.At(1234)}),
		"larger":  imagetest.New(imagetest.Layer{app, imagetest.Sized("notes", 5)}),
	}
	for name, builder := range images {
		imagetest.WriteFiles(t, name, imagetest.Layout(t, builder.OCI(t)))
	}

	imagetest.WriteFiles(t, ".", map[string]string{
		"contract.yaml": "version: 1\nchecks:\n  - name: no key\n    absent: [/key]\n",
		"mistaken.yaml": "version: 1\nchecks:\n  - absnet: [/key]\n",
	})
}

func TestUsageErrors(t *testing.T) {
	enterSamples(t)

	tests := map[string]string{
		"rnu":                            `unknown command "rnu"`,
		"cache purge":                    `unknown command "purge"`,
		"run --nope":                     "unknown flag: --nope; see `layerproof run --help`",
		"run --caches maybe":             "expected on or off",
		"compare main --runs many":       `invalid argument "many"`,
		"compare":                        "write it as `layerproof compare A [B]",
		"size":                           "write it as `layerproof size IMAGE",
		"diff ./clean":                   "write it as `layerproof diff A B",
		"init here":                      "wrong number of arguments",
		"cache save":                     "write it as `layerproof cache save DIR",
		"check ./clean":                  `"contract" not set`,
		"schema lock":                    `invalid argument "lock"`,
		"run --format yaml":              "--format yaml is not known here",
		"size ./clean --format markdown": "--format markdown is not known here",
		"render contract.yaml":           "contract.yaml is not a report of version 1",
		"render missing.json":            "missing.json",
	}
	for line, want := range tests {
		t.Run(line, func(t *testing.T) {
			got := layerproof(line)
			assert.Equal(t, 2, got.code)
			assert.Contains(t, got.stderr, want)
			assert.Empty(t, got.stdout)
		})
	}
	assert.NoDirExists(t, "out", "a mistake is found before any work is done")
}

func TestFormats(t *testing.T) {
	tests := map[string]string{
		"run":     "text, json, markdown, html, junit",
		"publish": "text, json, markdown, html, junit",
		"check":   "text, json, markdown, html, junit",
		"compare": "text, json, markdown, html",
		"size":    "text, json, html",
		"plan":    "text, json",
		"pin":     "text, json",
		"repro":   "text, json",
		"diff":    "text, json",
		"prune":   "text, json",
	}
	for command, want := range tests {
		got := layerproof(command + " --help")
		assert.Equal(t, 0, got.code, command)
		assert.Contains(t, got.stdout, "what to print: "+want+` (default "text")`, command)
	}
}

func TestCommandsOnImages(t *testing.T) {
	enterSamples(t)

	tests := []struct {
		line           string
		code           int
		stdout, stderr string
	}{
		{line: "check ./clean -c contract.yaml", code: 0, stdout: "1 check passed"},
		{line: "check ./leaky -c contract.yaml", code: 1, stdout: "FAIL  no key (contract.yaml:3)"},
		{line: "check ./leaky -c contract.yaml --format json", code: 1, stdout: `"passed": false`},
		{line: "check ./leaky -c contract.yaml --format markdown", code: 1, stdout: "### FAIL"},
		{line: "check ./leaky -c contract.yaml --format html", code: 1, stdout: "<!doctype html>"},
		{line: "check ./leaky -c contract.yaml --format junit", code: 1, stdout: `failures="1"`},
		{line: "check ./clean -c mistaken.yaml", code: 2, stderr: "mistaken.yaml:3"},
		{line: "check ./clean -c mistaken.yaml --format json", code: 2, stdout: `"errors"`, stderr: "mistaken.yaml:3"},
		{line: "check ./clean -c missing.yaml", code: 2, stderr: "missing.yaml"},

		{line: "size ./leaky", code: 0, stdout: "stored 130 B, visible 100 B, hidden 30 B"},
		{line: "size ./leaky --files", code: 0, stdout: "2\twhiteout\t"},
		{line: "size ./missing", code: 2, stderr: "./missing"},

		{line: "diff ./clean ./leaky", code: 0, stdout: "are equal"},
		{line: "diff ./clean ./leaky --layers", code: 1, stdout: "differ in 0 paths"},
		{line: "diff ./clean ./touched", code: 0, stdout: "are equal"},
		{line: "diff ./clean ./touched --times", code: 1, stdout: "changed /app"},
		{line: "diff ./clean ./larger", code: 1, stdout: "added   /notes"},
		{line: "diff ./clean ./larger --ignore /notes", code: 0, stdout: "are equal"},
		{line: "diff ./clean ./missing", code: 2, stderr: "./missing"},
	}
	for _, test := range tests {
		t.Run(test.line, func(t *testing.T) {
			got := layerproof(test.line)
			assert.Equal(t, test.code, got.code, got.stderr)
			assert.Contains(t, got.stderr, test.stderr)

			if test.stdout == "" {
				assert.Empty(t, got.stdout)
			} else {
				assert.Contains(t, got.stdout, test.stdout)
			}
		})
	}
	assert.NoDirExists(t, "out", "these commands write files only when asked to")
}

func TestPrunedImagePassesTheCheckThatItFailed(t *testing.T) {
	enterSamples(t)

	pruned := layerproof("prune ./leaky --format json")
	require.Equal(t, 0, pruned.code, pruned.stderr)

	var document report.Prune
	require.NoError(t, json.Unmarshal([]byte(pruned.stdout), &document))
	assert.Equal(t, int64(30), document.Before.Hidden)
	assert.Equal(t, 0, layerproof("check ./out/"+document.Archive+" -c contract.yaml").code)
}

func TestRenderGivesAStoredReportAgain(t *testing.T) {
	enterSamples(t)
	require.Equal(t, 1, layerproof("check ./leaky -c contract.yaml -o kept").code)

	markdown, err := os.ReadFile("kept/report.md")
	require.NoError(t, err)

	// Rendering is a job done, whatever the report's verdict.
	assert.Equal(t, result{code: 0, stdout: string(markdown)}, layerproof("render kept/report.json --format markdown"))
	assert.Contains(t, layerproof("render kept/report.json --format github --prefix sub").stdout, "::error file=sub/contract.yaml,line=3,")
}

func TestDraftedContractHoldsForItsImage(t *testing.T) {
	enterSamples(t)

	drafted := layerproof("init --from ./clean -c draft.yaml")
	require.Equal(t, 0, drafted.code, drafted.stderr)
	assert.Contains(t, drafted.stdout, "wrote draft.yaml")

	checked := layerproof("check ./clean -c draft.yaml")
	assert.Equal(t, 0, checked.code, checked.stdout)
}
