package contract_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

// structureStatements has every key that states something, as a text with a value that holds and one that does not.
var structureStatements = [][3]string{
	{"commandTests: [{name: a, command: sh, exitCode: %s}]", "0", "1"},
	{"commandTests: [{command: sh, expectedOutput: [%s]}]", "out", "err"},
	{"commandTests: [{command: sh, excludedOutput: [%s]}]", "err", "out"},
	{"commandTests: [{command: sh, expectedError: [%s]}]", "err", "out"},
	{"commandTests: [{command: sh, excludedError: [%s]}]", "out", "err"},

	{"fileExistenceTests: [{path: %s}]", "/tmp", "/gone"},
	{"fileExistenceTests: [{path: /tmp, shouldExist: %s}]", "true", "false"},
	{"fileExistenceTests: [{path: /gone, shouldExist: %s}]", "false", "true"},
	{"fileExistenceTests: [{path: /app/staff, permissions: %s}]", "-rw-rw----", "-rw-r-----"},
	{"fileExistenceTests: [{path: /app/staff, uid: %s}]", "0", "50"},
	{"fileExistenceTests: [{path: /app/staff, gid: %s}]", "50", "0"},
	{"fileExistenceTests: [{path: /home/app, isExecutableBy: %s}]", "group", "other"},
	{"fileExistenceTests: [{path: /root, isExecutableBy: %s}]", "owner", "group"},
	{"fileExistenceTests: [{path: %s, isExecutableBy: any}]", "/root", "/app/staff"},
	{"globalEnvVars: [{key: D, value: %s}]\nfileExistenceTests: [{path: $D}]", "/tmp", "/gone"},

	{"fileContentTests: [{path: /app/LICENSE, expectedContents: [%s]}]", "GPL", "MIT"},
	{"fileContentTests: [{path: /app/LICENSE, excludedContents: [%s]}]", "MIT", "GPL"},
	{"fileContentTest: [{path: %s}]", "/app/LICENSE", "/gone"},

	{"metadataTest: {envVars: [{key: MODE, value: %s}]}", "production", "prod"},
	{"metadataTest: {env: [{key: MODE, value: prod, isRegex: %s}]}", "true", "false"},
	{"metadataTest: {unboundEnvVars: [{key: %s}]}", "DEBUG", "MODE"},
	{"metadataTest: {unboundEnv: [{key: %s}]}", "DEBUG", "MODE"},
	{"metadataTest: {labels: [{key: %s, value: agents}]}", "team", "owner"},
	{"metadataTest: {exposedPorts: ['%s']}", "80", "8"},
	{"metadataTest: {unexposedPorts: ['%s']}", "8", "80"},
	{"metadataTest: {volumes: [%s]}", "/data", "/dat"},
	{"metadataTest: {unmountedVolumes: [%s]}", "/dat", "/data"},
	{"metadataTest: {entrypoint: [%s]}", "/bin/sh, -c", "/bin/sh"},
	{"metadataTest: {cmd: [%s]}", "", "sh"},
	{"metadataTest: {workdir: %s}", "/app", "/"},
	{"metadataTest: {user: %s}", "app", "root"},

	{"licenseTests: [{files: [%s]}]", "/usr/share/doc/git/copyright", "/app/LICENSE"},
	{"licenseTests: [{debian: true, files: [%s]}]", "", "/gone"},
}

// askedOf evaluates a file with a prober that prints "out" and "err", and gives what that was asked to do.
func askedOf(t *testing.T, img *image.Image, loaded *contract.Contract) (report.Status, []helper.Action) {
	var asked []helper.Action
	s := subject(img)
	s.Probe = func(_ context.Context, _ string, p helper.Probe, _ helper.Confinement) ([]helper.Outcome, error) {
		asked = p.Actions
		outcomes := make([]helper.Outcome, len(asked))
		outcomes[len(asked)-1] = helper.Outcome{Stdout: []byte("out"), Stderr: []byte("err")}
		return outcomes, nil
	}

	results := loaded.Evaluate(t.Context(), s)
	require.Len(t, results, 1)
	return results[0].Status, asked
}

var structureKey = regexp.MustCompile(`[a-zA-Z]+: `)

func TestEachStructureKeyCanFail(t *testing.T) {
	img := sandbox().Scan(t)

	for _, statement := range structureStatements {
		for value, want := range map[string]report.Status{statement[1]: report.Pass, statement[2]: report.Fail} {
			body := fmt.Sprintf(statement[0], value)

			for _, respell := range []func(string) string{strings.Clone, strings.ToLower, strings.ToUpper} {
				text := "schemaVersion: 2.0.0\n" + structureKey.ReplaceAllStringFunc(body, respell)
				loaded, err := contract.Parse("c.json", []byte(it.Savings(t, text)["JSON with tabs"]))
				require.NoError(t, err, text)

				status, _ := askedOf(t, img, loaded)
				assert.Equal(t, want, status, text)
			}
		}
	}
}

func TestAMisspeltStructureKeyNeverPasses(t *testing.T) {
	img := sandbox().Scan(t)
	random := rand.New(rand.NewPCG(13, 4))

	for _, statement := range structureStatements {
		text := "schemaVersion: 2.0.0\n" + fmt.Sprintf(statement[0], statement[2])

		for _, at := range structureKey.FindAllStringIndex(text, -1) {
			key := text[at[0] : at[1]-len(": ")]
			i := random.IntN(len(key) - 1)

			for _, slip := range []string{
				key[:i] + key[i+1:], key[:i+1] + key[i:], key[:i] + key[i+1:i+2] + key[i:i+1] + key[i+2:],
				key + "s", key[:len(key)-1], key[:i+1] + "_" + key[i+1:],
			} {
				misspelt := text[:at[0]] + slip + text[at[0]+len(key):]
				if loaded, err := contract.Parse("c.yaml", []byte(misspelt)); err == nil {
					status, _ := askedOf(t, img, loaded)
					assert.Equal(t, report.Fail, status, misspelt)
				}
			}
		}
	}
}

func TestWhatACommandTestAsksOfTheEngine(t *testing.T) {
	t.Setenv("FROM_HOST", "host")
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{
		"data/a.txt": "a",
		"tool.sh":    "true",
		"test.env":   "# settings\nexport FROM_FILE='a b' # why\nMODE=\n",
		"c.yaml": `schemaVersion: 2.0.0
globalEnvVars: [{key: GLOBAL, value: $APP/g}]
containerRunOptions:
  user: root
  envVars: [FROM_HOST]
  envFile: test.env
  capabilities: [NET_ADMIN]
  bindMounts: ["./data:/data:ro", "tool.sh:/usr/bin/tool"]
commandTests:
  - {setup: [[mkdir, /x]], teardown: [[rm, /x]], envVars: [{key: OWN, value: own}], command: tool, args: [$GLOBAL]}
`,
	})
	require.NoError(t, os.Chmod(filepath.Join(dir, "tool.sh"), 0o700))
	loaded, err := contract.Load(dir, "c.yaml", nil)
	require.NoError(t, err)

	_, asked := askedOf(t, sandbox().Scan(t), loaded)
	var done []string
	for _, action := range asked {
		if action.Write != nil {
			done = append(done, fmt.Sprintf("%s %o", action.Write.Path, action.Write.Mode))
		} else {
			done = append(done, strings.Join(action.Run.Args, " "))
		}
	}
	assert.Equal(t, []string{"/data 755", "/data/a.txt 644", "/usr/bin/tool 755", "mkdir /x", "tool /app/g"}, done)

	command := asked[len(asked)-1].Run
	assert.Equal(t, "root", command.User)
	assert.Subset(t, command.Env, []string{"GLOBAL=/app/g", "OWN=own", "FROM_HOST=host", "FROM_FILE=a b", "MODE=production"})
	assert.Equal(t, helper.DefaultCapabilities|1<<helper.Capability("NET_ADMIN"), command.Capabilities)
}

func TestTheFirstSchema(t *testing.T) {
	img := sandbox().Scan(t)
	loaded, err := contract.Parse("c.json", []byte(`{"schemaVersion": "1.0.0", "commandTests": [{"command": ["ls", "-l", "$APP"]}]}`))
	require.NoError(t, err)

	status, asked := askedOf(t, img, loaded)
	assert.Equal(t, report.Pass, status)
	assert.Equal(t, []string{"ls", "-l", "/app"}, asked[0].Run.Args)

	assert.Equal(t, report.Fail, evaluate(t, img, "schemaVersion: 1.0.0\nfileExistenceTests: [{path: $APP}]")[0].Status)
}
