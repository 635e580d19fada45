package checks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/checks"
	it "github.com/layerproof/layerproof/internal/imagetest"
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

	{`fileContentTests: [{path: /etc/passwd, expectedContents: ['app:.*:1000'], excludedContents: [ubuntu]}]`, ``},
	{`fileContentTests: [{path: /etc/passwd, excludedContents: [app]}]`, "/etc/passwd: expected it not to match `app`, found it on line 2 +1"},
	{`fileContentTests: [{path: /gone, excludedContents: [app]}]`, `/gone: expected a file, found no such file`},
	{`fileContentTests: [{path: '/app/[c]onfig.json', expectedContents: [port]}]`, `/app/[c]onfig.json: expected a file, found no such file`},

	{`metadataTest: {envVars: [{key: MODE, value: ^prod, isRegex: true}], unboundEnvVars: [{key: DEBUG}], labels: [{key: team, value: agents}], ` +
		`exposedPorts: ["53", 80/tcp], unexposedPorts: ["22"], volumes: [/data], unmountedVolumes: [/tmp], cmd: [], workdir: /app, user: app}`, ``},
	{`metadataTest: {entrypoint: []}`, `expected entrypoint [], found ["/bin/sh" "-c"]`},
	{`metadataTest: {unexposedPorts: [80/tcp], volumes: [/x]}`, "expected no port 80, found [53, 80]\nexpected the volume /x, found [/data]"},
	{`metadataTest: {envVars: [{key: MODE, value: test, isRegex: true}, {key: MODE, value: production}]}`, "expected variable MODE to match `test`, found \"production\""},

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
		"2.0.0\ncontainerRunOptions: {privileged: true, bindMounts: [a]}":    "bindMounts, privileged cannot be honoured",
		"2.0.0\nfileExistenceTest: []":                                       `did you mean "fileExistenceTests"?`,
		"2.0.0\ncommandTests: [{name: a}]":                                   `missing key "command"`,
		"2.0.0\ncommandTests: [{command: a, setup: [[]]}]":                   "setup lists nothing",
		"2.0.0\nmetadataTest: {labels: [{key: a, value: (, isRegex: true}]}": "error parsing regexp",
		"1.0.0": `schemaVersion: unknown value "1.0.0"`,
	} {
		_, err := checks.Parse("c.yaml", []byte("schemaVersion: "+text))
		require.ErrorContains(t, err, want)
	}
}

func TestCommandTestsNeedAnEngine(t *testing.T) {
	contract, err := checks.Parse("c.yaml", []byte("schemaVersion: 2.0.0\ncommandTests: [{command: echo, args: ['${{ x }}'], setup: [[id]], teardown: [[id]], exitCode: 1}]"))
	require.NoError(t, err)
	assert.True(t, contract.HasProbes())
}
