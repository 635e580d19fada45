package contract

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

// A step sees only the files that the helper listed for it. If the list left one out, `absent` would pass.
func TestAStepIsJudgedAsIfEveryFileWereListed(t *testing.T) {
	root := imagetest.WriteFiles(t, t.TempDir(), map[string]string{
		"app/a.json": `{"a": 1}`, "app/.hidden": "", "app/[id]": "literal", "app/deep/er/b.key": "secret",
		"lib/one": "12345", "other/c.json": `{"a": 2}`,
	})
	for name, target := range map[string]string{
		"link": "app/deep", "absolute": "/link/er", "app/out": "../other/c.json", "app/nowhere": "gone", "loop": "loop", "lib/in": "one",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, name)))
	}
	require.NoError(t, os.Link(filepath.Join(root, "lib/one"), filepath.Join(root, "lib/two")))
	t.Chdir(root) // a socket's path must be short
	socket, err := net.Listen("unix", "app/socket")
	require.NoError(t, err)
	defer socket.Close()

	everything := []helper.Selection{{Parts: []helper.Part{{Name: "**"}}, Content: true}}
	for text, want := range map[string]report.Status{
		`absent: "**/*.key"`:                            report.Fail,
		`absent: /absolute/*.key`:                       report.Fail,
		`absent: "/{none/x,link/er}/b.key"`:             report.Fail,
		`absent: "/app/{z,{y,a}}.js?n"`:                 report.Fail,
		`absent: "/app/[!b-z].json"`:                    report.Fail,
		`absent: "/app/[id]"`:                           report.Fail,
		`absent: "/app/*hidden"`:                        report.Fail,
		`absent: "/*/er/**"`:                            report.Fail,
		`absent: [/app/nowhere]`:                        report.Fail,
		`absent: /app/socket`:                           report.Fail,
		`absent: [/loop/x, /app/a.json/x, "**/*.pem"]`:  report.Pass,
		`absent: "**/*.key", except: /absolute/b.key`:   report.Pass,
		`path: /app/socket, type: socket`:               report.Pass,
		`path: /app/socket, type: fifo`:                 report.Fail,
		`path: /absolute/b.key, size: 6`:                report.Pass,
		`path: /link, target: app`:                      report.Fail,
		`tree: /lib, size: 5, dangling: false`:          report.Pass,
		`tree: /lib, size: 4`:                           report.Fail,
		`tree: /app, dangling: false`:                   report.Fail,
		`tree: /app, escaping: false`:                   report.Fail,
		`tree: /app/deep, entries: []`:                  report.Fail,
		`content: /app/out, json: {a: 2}`:               report.Pass,
		`content: /lib/two, equals: "12345"`:            report.Pass,
		`content: "/*/*.json", json: {a: 1}`:            report.Fail,
		`content: "/**", match: none, contains: secret`: report.Fail,

		`path: /lib/two, sha256: 5994471abb01112afcc18159f6cc74b4f511b99806da59b3caf5a9c173cacfc5`: report.Pass,
	} {
		contract, err := Parse("c.yaml", []byte("version: 1\nchecks: [{scenario: [{"+text+"}]}]"))
		require.NoError(t, err, text)
		step := contract.checks[0].kind.(*scenarioCheck).Steps[0].kind.(*fileStep)

		judge := func(selections []helper.Selection) report.Check {
			files, err := helper.ListFiles(root, selections)
			require.NoError(t, err, text)

			result := report.Check{Status: report.Pass}
			e := &evaluation{ctx: t.Context(), result: &result}
			require.NoError(t, step.judge(e, files), text)
			return result
		}

		selected := judge(step.selections())
		assert.Equal(t, want, selected.Status, text)
		assert.Len(t, selected.Findings, len(judge(everything).Findings), text)
	}
}
