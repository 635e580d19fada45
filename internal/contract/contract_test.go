package contract_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/limits"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func load(t *testing.T, files map[string]string, variables map[string]string) (*contract.Contract, error) {
	return contract.Load(it.WriteFiles(t, t.TempDir(), files), "c.yaml", variables)
}

func TestMistakesInACheck(t *testing.T) {
	for _, c := range [][2]string{
		{`abesnt: /a`, `unknown kind of check "abesnt" (did you mean "absent"?)`},
		{`name: x`, `the check has no kind`},
		{`path: /a, absent: /b`, `one check cannot be both "path" and "absent"`},
		{`path: /a, onwer: root`, `unknown key "onwer" (did you mean "owner"?)`},
		{`path: /a, Owner: root`, `unknown key "Owner" (did you mean "owner"?)`},
		{`path: a`, `path: "a" is not an absolute path`},
		{`path: "/a["`, `path: "/a[" is not a valid glob`},
		{`path: /a, mode: 0844`, `mode: "0844" is not an octal mode`},
		{`path: /a, mode: `, `mode has no value`},
		{`path: /a, type: directory`, `type: unknown value "directory"`},
		{`path: /a, type: dir, size: 1`, "`size` and `sha256` are for a file"},
		{`absent: "/a, /b"`, `absent: "/a, /b" looks like several paths`},
		{`absent: []`, `absent lists nothing`},
		{`absent: /a, when: {platform: []}`, `platform lists nothing`},
		{`absent: /a, when: {platform: linux/amd46}`, `platform: "linux/amd46" is not a Linux platform`},
		{`tree: /a`, `the tree has no rule`},
		{`content: /a`, `the content has no rule`},
		{`content: /a, matches: "(?=x)"`, `matches: error parsing regexp`},
		{`config: {env: {}}`, `the config has no rule`},
		{`budget: {}`, `the budget has no limit`},
		{`budget: {stored: 300M}`, `stored: "300M" is not a size`},
		{`budget: {update: 1MB}, except: /a`, "`except` cannot apply to `update`"},
		{`budget: {download: 1MB}, except: /a`, "`except` cannot apply to `download`"},
		{`package: a, version: ^1`, `version: "^1" is not a version or a range`},
		{`account: a, members: b`, "`members` is for a group"},
		{`command: /bin/sh`, "`command` takes names without a slash"},
		{`access: /a`, "`can` with `cannot` lists nothing"},
		{`run: node --version`, `run takes a list such as [node, --version]; for a shell, write [sh, -c, "node --version"]`},
		{`run: []`, `run lists nothing`},
		{`run: [a], exit: 256`, `exit: "256" is not an exit code`},
		{`run: [a], timeout: 30`, `timeout: "30" is not a time like 30s`},
		{`run: [a], network: host`, `network: unknown value "host"`},
		{`run: [a], drop_capabilities: flying`, `drop_capabilities: "flying" is not a capability`},
		{`run: [a], files: {a: b}`, `files: "a" is not an absolute path`},
		{`run: [a], files: {/a: b}, read_only: true`, `files: /a cannot be written to a read-only root`},
		{`run: [a], files: {/a: {mode: 1}}`, "a file needs exactly one of `content` and `from`"},
		{`run: [a], files: {/a: {from: gone}}`, `"gone" cannot be read`},
		{`scenario: []`, `scenario lists nothing`},
		{`scenario: [{stort: []}]`, `unknown step "stort" (did you mean "start"?)`},
		{`scenario: [{wait: {port: 80}}]`, `the wait on line 3 has nothing to act on`},
		{`scenario: [{start: []}, {wait: {port: 80, log: up}}]`, `wait needs exactly one of`},
		{`scenario: [{start: []}, {wait: {url: localhost}}]`, `"localhost" is not a URL`},
		{`scenario: [{start: []}, {signal: STOP}]`, `signal: unknown value "STOP"`},
		{`scenario: [{start: []}, {restart: false}]`, "`restart: false` does nothing"},
		{`absent: "/${{ NDOE }}"`, `absent: NDOE is not a build argument of the image (did you mean "NODE"?)`},
		{`absent: "/${{ args.NODE }}"`, `absent: args.NODE is not a build argument`},
	} {
		_, err := load(t, map[string]string{"c.yaml": contractOf([][2]string{c})}, map[string]string{"NODE": "22"})
		require.ErrorContains(t, err, "c.yaml:3: "+c[1], c[0])
		assert.NotContains(t, err.Error(), "\n", "one mistake gives one message")
	}
}

func TestMistakesInAFile(t *testing.T) {
	for text, want := range map[string]string{
		"": "c.yaml: has no checks", "# later\n": "c.yaml: has no checks", "version: 1\n": "c.yaml: has no checks", "version: 1\nchecks: []\n": "c.yaml: has no checks",
		"schemaVersion: 2.0.0\n":                  "c.yaml: has no checks",
		head:                                      "c.yaml:2: a check has no value",
		"checks: [{absent: /a}]":                  `c.yaml:1: missing key "version"`,
		"version: 2\n":                            `c.yaml:1: version "2" is not known`,
		head + "\t- absent: /a\n":                 "c.yaml:3: invalid YAML: the line is indented with a tab",
		head + "  - absent: **/*.pem\n":           "c.yaml:3: invalid YAML: did not find expected alphabetic or numeric character; quote a value that starts with *",
		head + "  - absent: /a\n    absent: /b\n": `c.yaml:4: duplicate key "absent", first given on line 3`,
		head + "  - run: [echo, ${{ A }}]\n":      "quote a value that has ${{ }}",
		head + "  - path: a\n  - path: b\n":       "in any folder\nc.yaml:4: path:",
		"version: 1\ninclude: gone.yaml\n":        `c.yaml:2: the included contract "gone.yaml" cannot be read`,
		"version: 1\ninclude: ./c.yaml\n":         "c.yaml:2: c.yaml includes itself",
		"version: 1\ninclude: ''\n":               "c.yaml:2: the include names no file",
	} {
		_, err := load(t, map[string]string{"c.yaml": text}, nil)
		require.ErrorContains(t, err, want, text)
	}
}

func TestIncludesVariablesAndWhen(t *testing.T) {
	loaded, err := load(t, map[string]string{
		"shared/base.yaml": head + "  - package: git\n    version: ${{GIT}}\n",
		"shared/more.yaml": "version: 1\ninclude: base.yaml\n",
		"c.yaml": `version: 1
include: [shared/more.yaml, shared/base.yaml]
x-owned: &owned {owner: app, forbid: 7}
checks:
  - {name: only on arm, path: /gone, when: {platform: arm64}}
  - {name: "$${{ GIT }} ${GIT} ${{ GIT }}", <<: *owned, tree: /home/app, when: {platform: [arm64, linux/amd64]}}
  - {name: in a key, config: {env: {"${{ KEY }}": production}}}
`}, map[string]string{"GIT": "2.47.3", "KEY": "MODE"})
	require.NoError(t, err)
	assert.False(t, loaded.HasProbes())
	var got []string
	for _, c := range loaded.Evaluate(t.Context(), subject(sandbox().Scan(t))) {
		got = append(got, fmt.Sprintf("%s:%d %s: %s", c.File, c.Line, c.Name, c.Status))
	}
	assert.Equal(t, []string{"shared/base.yaml:3 package git: pass", "c.yaml:6 ${{ GIT }} ${GIT} 2.47.3: pass", "c.yaml:7 in a key: pass"}, got)
}

func TestAContractOfWhichNothingAppliesIsAnError(t *testing.T) {
	results := evaluate(t, sandbox().Scan(t), head+"  - {absent: /a, when: {platform: arm64}}")
	assert.Equal(t, "error: no check applies to linux/amd64, so nothing was proved; add one", outcome(t, results[0]))
}

func TestAContractSurvivesBeingSaved(t *testing.T) {
	const text = head + "  - name: café\n    path: /bin/su\n    mode: '0755'\n  - content: /app/config.yaml\n    equals: \"log:\\n  level: info\"\n  - absent: [/root/.npm]\n"
	img := sandbox().Scan(t)
	summary := func(text string) (all []string) {
		for _, c := range evaluate(t, img, text) {
			all = append(all, c.Name, outcome(t, c))
		}
		return all
	}
	for name, saved := range it.Savings(t, text) {
		assert.Equal(t, summary(text), summary(saved), name)
	}
}

var probes = [][2]string{
	{`run: [sh, -c, id], user: app, env: {A: 1}, workdir: /, stdin: x, network: none, timeout: 5s, drop_capabilities: all, no_new_privileges: true, ` +
		`files: {/a: text, /b: {content: x, mode: 0600, owner: app}}, exit: nonzero, stdout: {contains: uid, json: {a: [1]}}, stderr: {equals: ""}`},
	{`scenario: [{run: [id]}, {start: [], user: root}, {wait: {port: 80}, timeout: 1s}, {signal: TERM}, {wait: {exit: 0}}, {restart: true}, {wait: {log: up}}]`},
}

func TestSchema(t *testing.T) {
	validate := it.Validator(t, contract.Schema)
	valid := contractOf(slices.Concat(kindCases, probes)) + "x-anchors: 1\n"
	require.NoError(t, validate(valid))
	loaded, err := contract.Parse("", []byte(valid))
	require.NoError(t, err)
	assert.True(t, loaded.HasProbes())
	for _, check := range []string{
		"abesnt: /a", "path: /a, onwer: x", "path: /a, type: directory", "path: /a, absent: /b", "run: id", "budget: {downlod: 1}",
		"config: {env: {A: {containz: x}}}", "scenario: [{wait: {prot: 1}}]", "access: /a, can: fly", "absent: /a, when: {os: linux}",
	} {
		require.Error(t, validate(contractOf([][2]string{{check}})), check)
	}
	require.Error(t, validate("checks: []"))
	require.Error(t, validate("version: 1\ncheks: []"))
}

func TestLimits(t *testing.T) {
	it.Capped(t, func() {
		deep := map[string]string{"c.yaml": "version: 1\ninclude: 0.yaml"}
		for i := range limits.IncludeDepth + 1 {
			deep[fmt.Sprint(i, ".yaml")] = fmt.Sprintf("version: 1\ninclude: [%d.yaml, %[1]d.yaml]", i+1)
		}
		_, err := load(t, deep, nil)
		require.ErrorContains(t, err, "includes are nested deeper than the limit of 16")

		_, err = load(t, map[string]string{"c.yaml": head + "  - absent: '/" + strings.Repeat("{a/,b/}", 50) + "'"}, nil)
		require.ErrorContains(t, err, "more than the limit of 10000 combinations")

		_, err = load(t, map[string]string{"c.yaml": head + strings.Repeat("  - a\n", 30_000)}, nil)
		require.ErrorContains(t, err, "there are more mistakes")
		assert.Less(t, len(err.Error()), 20_000)

		dir := it.WriteFiles(t, t.TempDir(), map[string]string{"c.yaml": head + "  - {run: [a], files: {/a: {from: huge}}}\ninclude: huge", "huge": ""})
		require.NoError(t, os.Truncate(filepath.Join(dir, "huge"), 4<<30))
		_, err = contract.Load(dir, "c.yaml", nil)
		require.ErrorContains(t, err, "huge: cannot be read: larger than the limit of 8 MiB")
		require.ErrorContains(t, err, `"huge" cannot be read: larger than the limit of 8 MiB`)
	})
}

func FuzzContract(f *testing.F) {
	for _, c := range slices.Concat(kindCases, probes) {
		f.Add(contractOf([][2]string{c}))
	}
	for _, c := range structureCases {
		f.Add("schemaVersion: 2.0.0\n" + c[0])
	}
	img := sandbox().Scan(f)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") || strings.Contains(text, "from") || strings.Contains(text, "envFile") {
			return // these would read the machine's own files
		}
		loaded, err := contract.Parse("c.yaml", []byte(text))
		if err != nil || loaded.HasProbes() {
			return
		}
		for _, c := range loaded.Evaluate(t.Context(), subject(img)) {
			require.Equal(t, c.Status == report.Pass, outcome(t, c) == "")
			require.LessOrEqual(t, len(c.Findings), contract.MaxFindings)
		}
	})
}
