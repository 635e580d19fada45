package contract_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

var structureCases = [][2]string{
	{`fileExistenceTests: [{name: a, path: /bin/su, shouldExist: true, permissions: urwxr-xr-x, uid: 0, gid: -1, isExecutableBy: other}]`, ``},
	{`fileExistenceTests: [{path: /tmp, permissions: dtrwxrwxrwx, uid: }]`, ``},
	{`fileExistenceTests: [{path: /bin, permissions: Lrwxrwxrwx}]`, ``},
	{`fileExistenceTests: [{path: /root/.npm, shouldExist: false}]`, ``},
	{"globalEnvVars: [{key: CONF, value: $APP/config}]\nfileExistenceTests: [{path: '${CONF}.json'}]", ``},
	{`fileExistenceTests: [{path: $APP/gone}]`, `/app/gone: expected it to exist, found no such file`},
	{`fileExistenceTests: [{path: /tmp, shouldExist: false}]`, `/tmp: expected nothing, found a folder +1`},
	{`fileExistenceTests: [{path: /bin/su, permissions: -rwsr-xr-x}]`, `/usr/bin/su: expected permissions -rwsr-xr-x, found urwxr-xr-x +1`},
	{`fileExistenceTests: [{path: /home/app, uid: 0, isExecutableBy: other}]`, "/home/app: expected uid 0, found 1000 +2\n/home/app: expected it to be executable by other, found -rwxr-x--- +2"},
	{`fileExistenceTests: [{path: /loop/x, shouldExist: false}]`, `error: /loop/x: too many levels of symbolic links`},
	{`fileExistenceTests: [{path: /tmp, isExecutableBy: '', permissions: '', isDirectory: true}]`, ``},
	{`fileExistenceTests: [{path: /tmp, shouldExist: }]`, `/tmp: expected nothing, found a folder +1`},
	{`fileExistenceTests: [{path: /home/app, gid: }]`, `/home/app: expected gid 0, found 1000 +2`},

	{`fileContentTests: [{path: /etc/passwd, expectedContents: ['app:.*:1000'], excludedContents: [ubuntu]}]`, ``},
	{`fileContentTests: [{path: /etc/passwd, excludedContents: [app]}]`, "/etc/passwd: expected it not to match `app`, found it on line 2 +1"},
	{`fileContentTests: [{path: /gone, excludedContents: [app]}]`, `/gone: expected a file, found no such file`},
	{`fileContentTests: [{path: '/app/[c]onfig.json', expectedContents: [port]}]`, `/app/[c]onfig.json: expected a file, found no such file`},

	{`metadataTest: {envVars: [{key: MODE, value: ^prod, isRegex: true}], unboundEnvVars: [{key: DEBUG}], labels: [{key: team, value: agents}], ` +
		`exposedPorts: ["53", 80/tcp], unexposedPorts: ["22"], volumes: [/data], unmountedVolumes: [/tmp], cmd: [], workdir: /app, user: app}`, ``},
	{`metadataTest: {entrypoint: []}`, `expected entrypoint [], found ["/bin/sh" "-c"]`},
	{`metadataTest: {unexposedPorts: [80/tcp], volumes: [/x]}`, "expected no port 80, found [53, 80]\nexpected the volume /x, found [/data]"},
	{`metadataTest: {envVars: [{key: MODE, value: test, isRegex: true}, {key: MODE, value: production}]}`, "expected variable MODE to match `test`, found \"production\""},

	{`metadataTest: {envVars: [{key: MODE, value: production}], unboundEnvVars: [{key: MODE}]}`, "expected no variable MODE, found it set"},
	{`metadataTest: {exposedPorts: [53/tcp], unmountedVolumes: [/data/]}`, "expected the port 53/tcp, found [53/udp, 80/tcp]\nexpected no volume /data, found [/data]"},

	{`licenseTests: [{debian: true}]`, ``},
	{`licenseTests: [{files: [/app/LICENSE]}]`, "/app/LICENSE: expected it not to match `(?i)AGPL|WTFPL`, found it on line 1 +2"},
}

func TestStructureTests(t *testing.T) {
	img := sandbox().Scan(t)
	for _, c := range structureCases {
		text := "schemaVersion: 2.0.0\n" + c[0]
		for _, saved := range []string{text, it.Savings(t, text)["JSON with tabs"]} {
			results := evaluate(t, img, saved)
			require.Len(t, results, 1)
			assert.Equal(t, c[1], outcome(t, results[0]), saved)
		}
	}
}

func TestMistakesInStructureTests(t *testing.T) {
	for text, want := range map[string]string{
		"2.0.0\ncontainerRunOptions: {privileged: true}":                     "privileged cannot be honoured",
		"2.0.0\ncontainerRunOptions: {allocateTty: true}":                    "allocateTty cannot be honoured",
		"2.0.0\ncontainerRunOptions: {bindMounts: [a]}":                      "is not SOURCE:TARGET",
		"2.0.0\ncontainerRunOptions: {bindMounts: ['gone:/a']}":              `"gone" cannot be copied`,
		"2.0.0\ncontainerRunOptions: {capabilities: [NET_ADMN]}":             "is not a capability",
		"2.0.0\ncommandTests: [{command: [a, b]}]":                           "a list only in schema 1.0.0",
		"1.0.0\ncommandTests: [{command: []}]":                               "command lists nothing",
		"2.0.0\ncommandTests: [{command: a, exitCode: 1, ExitCode: 2}]":      `"ExitCode" repeats the key "exitCode"`,
		"2.0.0\nfileExistenceTests: [{path: ''}]":                            `missing key "path"`,
		"2.0.0\nfileExistenceTests: [{path: /a, shouldExists: }]":            `did you mean "shouldExist"?`,
		"2.0.0\nmetadataTest: {unexposedPorts: ['22, 80']}":                  "is not one port",
		"2.0.0\nmetadataTest: {unboundEnvVars: [{key: 'A,B'}]}":              "several names",
		"2.0.0\nfileExistenceTest: []":                                       `did you mean "fileExistenceTests"?`,
		"2.0.0\ncommandTests: [{name: a}]":                                   `missing key "command"`,
		"2.0.0\ncommandTests: [{command: a, setup: [[]]}]":                   "setup lists nothing",
		"2.0.0\nmetadataTest: {labels: [{key: a, value: (, isRegex: true}]}": "error parsing regexp",
		"3.0.0": `schemaVersion: unknown value "3.0.0"`,
	} {
		_, err := contract.Parse("c.yaml", []byte("schemaVersion: "+text))
		require.ErrorContains(t, err, want)
	}
}

func TestCommandTestsNeedAnEngine(t *testing.T) {
	loaded, err := contract.Parse("c.yaml", []byte("schemaVersion: 2.0.0\ncommandTests: [{command: echo, args: ['${{ x }}'], setup: [[id]], teardown: [[id]], exitCode: 1}]"))
	require.NoError(t, err)
	assert.True(t, loaded.HasProbes())
}

func TestAPathThatNoImageHasProvesNothing(t *testing.T) {
	img := sandbox().Scan(t)
	for path, want := range map[string]string{
		"/app/*.json":      "write an `absent` check",
		"~/open":           "is not expanded",
		"/tmp,/root":       "several paths",
		"/tmp ":            "ends with a space", //nolint:gocritic // the space is the mistake
		"$APPP/LICENSE":    "uses $APPP, which is not set",
		`\app\config.json`: "backslash",
	} {
		text := fmt.Sprintf("schemaVersion: 2.0.0\nfileExistenceTests: [{path: %q, shouldExist: false}]", path)
		assert.Contains(t, evaluate(t, img, text)[0].Error, want)
	}
}

func TestASectionThatStatesNothingIsNoCheck(t *testing.T) {
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{"c.yaml": "schemaVersion: 2.0.0\nmetadataTest: {env: [], user: ''}\nlicenseTests: [{debian: false}]"})
	_, err := contract.Load(dir, "c.yaml", nil)
	require.ErrorContains(t, err, "has no checks")
}
