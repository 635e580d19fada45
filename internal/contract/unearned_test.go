package contract_test

import (
	"debug/elf"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/index"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func TestWhatCouldNeverFailIsRefused(t *testing.T) {
	for _, c := range [][2]string{
		{`command: "curl, wget", resolves: none`, `write a list, as [curl, wget]`},
		{`command: "python*", resolves: none`, `"python*" is a glob`},
		{`account: "ubuntu, node", exists: false`, `write a list, as [ubuntu, node]`},
		{`account: "app:app", exists: false`, `is not the name or number of one user or group`},
		{`config: {env: {"A, B": null}}`, `write {A: null, B: null}`},
		{`config: {env: {DEBUG=1}}`, "write `DEBUG: 1`"},
		{`config: {env: {"AWS_*": null}}`, `"AWS_*" is a glob`},
		{`config: {user: "${{ EMPTY }}"}`, `EMPTY is empty, which would mean root`},

		{`absent: "/a,/b"`, `write a list, as [/a, /b]`},
		{`absent: "/a:/b"`, `write a list, as [/a, /b]`},
		{`absent: "/a\n**/*.b\n"`, `write a list, as [/a, '**/*.b']`},
		{`absent: "/root/.npm,.cache"`, `looks like several paths`},
		{`absent: "**.pem"`, `write "**/*.pem"`},
		{`absent: "/etc/**.pem"`, `write "/etc/**/*.pem"`},
		{`absent: "/a "`, `starts or ends with a space`},
		{`absent: "/a\u200b"`, `has the invisible character U+200B`},
		{`absent: '/root\.npm'`, `has a backslash`},
		{`absent: '\root'`, `has a backslash`},
		{`absent: "${DIR}/a"`, `write ${{ DIR }}`},
		{`absent: /home/$USER/.npm`, `write ${{ USER }}`},
		{`absent: "/{a, b}"`, `has a space at the start or end of a name`},
		{`absent: "/(a|b)"`, `which means nothing in a glob`},
		{`absent: "/log{1..3}"`, `which means nothing in a glob`},
		{`absent: "${{ EMPTY }}/.npm"`, `EMPTY is empty`},
		{`absent: /a/b, except: /a`, "`except` leaves nothing to look at"},
		{`absent: "**/*.pem", except: "**"`, "`except` leaves nothing to look at"},
		{`budget: {stored: 1}, except: /`, "`except` leaves nothing to look at"},

		{`content: /a, contains: "${{ EMPTY }}"`, `EMPTY is empty, and an empty pattern proves nothing`},
		{`content: /a, contains: "node ${{ EMPTY }}"`, `EMPTY is empty`},
		{`content: /a, matches: ""`, `an empty pattern proves nothing`},
		{`content: /a, matches: "a|"`, `matches any text`},
		{`content: /a, json: {a: {contains: ""}}`, `an empty pattern proves nothing`},
		{`content: /a, json: {"a[*].b": {absent: true}}`, `would be absent from any document`},
		{`run: [a], stdout: {}`, `the text has no rule`},
		{`scenario: [{start: []}, {wait: {log: "${{ EMPTY }}"}}]`, `EMPTY is empty`},
		{`path: /a, target: ""`, `the value is empty`},
		{`path: /a, owner: "root:${{ EMPTY }}"`, `EMPTY is empty`},
		{`path: /a, mode: {one_of: []}`, `one_of lists nothing`},
		{`access: /a, user: "", cannot: read`, `the value is empty`},

		{`absent: /a, when: {platform: linux/amd64/v9}`, `amd64 has no variant "v9"`},
		{`absent: /a, when: {platform: "amd64, arm64"}`, `write a list, as [amd64, arm64]`},
	} {
		_, err := load(t, map[string]string{"c.yaml": contractOf([][2]string{c})}, map[string]string{"EMPTY": ""})
		if assert.ErrorContains(t, err, c[1], c[0]) {
			assert.Regexp(t, `^c\.yaml:3: [^\n]+$`, err.Error())
		}
	}
}

func TestOddNamesThatImagesHaveAreTaken(t *testing.T) {
	for _, check := range []string{
		`absent: "/app/Outer$Inner.class"`, `absent: /app/routes/$id.tsx`, `absent: '/app/\[id\]'`, `absent: "/app/(shop)/My Page"`,
		`absent: "/{a,b/c,**/d}"`, `absent: /a, except: /a/**`, `path: "/sys/cpu,cpuacct"`, `path: '/etc/a\\x2db.mount'`, `path: "/usr/lib${{ EMPTY }}"`,
		`command: ["[", g++]`, `content: /a, contains: "${{ V }}${{ EMPTY }}"`, `content: /a, matches: ["^$", '^\d*$']`,
		`config: {env: {A: {}, B: {matches: .*}, C: "${{ EMPTY }}"}}`,
	} {
		_, err := load(t, map[string]string{"c.yaml": contractOf([][2]string{{check}})}, map[string]string{"EMPTY": "", "V": "1"})
		assert.NoError(t, err, check)
	}
}

func TestEvidence(t *testing.T) {
	cases := [][2]string{
		{`absent: "**/*.pem"`, `3 layers, 58 paths, none matched`},
		{`absent: /root/.n*, except: /root/.npm`, `3 layers, 58 paths, none matched, apart from 1 excepted`},
		{`absent: /root/.npm, scope: final`, `55 paths in the final view, none matched`},
		{`path: /bin/dash`, `/usr/bin/dash is a file of 4 B with mode 0755 and owner 0:0`},
		{`path: /links/*`, `4 paths, of which /links/in is a symlink to sub with mode 0777 and owner 0:0`},
		{`tree: [/home/app, /links], forbid: 2`, `3 folders, 1 file of 13 B and 3 symlinks`},
		{`content: /bin/sh, contains: a, lacks: b`, `4 B of /usr/bin/dash held to 2 rules`},
		{`content: /app/config.*, contains: port, match: any`, `2 files of 85 B held to 1 rule, met by 1`},
		{`content: /app/*.ini, contains: port, match: none`, `55 paths, no file matched`},
		{`account: app`, `app is 1000:1000 with home /home/app, shell /bin/sh and groups [staff]`},
		{`account: docker, type: group, exists: false`, `3 groups in /etc/group, no group docker`},
		{`command: sh`, `sh is /usr/bin/dash`},
		{`command: [curl, wget], resolves: none`, `no curl or wget in /bin`},
		{`config: {user: app, env: {MODE: production, DEBUG: null}}`, `user "app"; 3 variables: DEBUG unset, MODE set`},
		{`access: /app/staff, can: write`, `as 1000:1000, /app/staff has mode 0660 and owner root:staff`},
		{`budget: {hidden: 1MB, layers: 9}`, `hidden 2.0 kB of 1.0 MB; 3 layers of 9`},
		{`base: base`, `the first 1 of 3 layers match base, which has 1`},
	}
	for i, result := range evaluate(t, sandbox().Scan(t), contractOf(cases)) {
		assert.Empty(t, outcome(t, result), cases[i][0])
		assert.Equal(t, cases[i][1], result.Evidence)
	}
}

func TestWhenCoversLaterVariantsAndListsWhatItSkips(t *testing.T) {
	loaded, err := contract.Parse("c.yaml", []byte(head+`
  - {name: all amd64, absent: /a, when: {platform: linux/amd64}}
  - {name: from v3, absent: /a, when: {platform: [linux/amd64/v3, arm64]}}
`))
	require.NoError(t, err)

	b := it.New()
	b.Config.Variant = "v2"
	results := loaded.Evaluate(t.Context(), subject(b.Scan(t)))
	require.Len(t, results, 1)
	assert.Equal(t, "all amd64", results[0].Name)

	assert.Equal(t, []report.Skipped{{
		Name: "from v3", Kind: "absent", File: "c.yaml", Line: 5,
		Reason: "only for linux/amd64/v3, linux/arm64", Platforms: []string{"linux/amd64/v3", "linux/arm64"},
	}}, loaded.Skipped(b.Config.Platform))
	assert.Empty(t, loaded.Skipped(ocispec.Platform{OS: "linux", Architecture: "amd64", Variant: "v4"}))
}

func TestAnAbsentFolderBlamesWhatFilledIt(t *testing.T) {
	img := it.New(
		it.Layer{it.Dir("cache"), it.Dir("empty")},
		it.Layer{it.Dir("cache"), it.Sized("cache/a", 100)},
		it.Layer{it.Dir("cache"), it.Sized("cache/sub/b", 20)},
		it.Layer{it.Dir("cache"), it.Whiteout("cache/a"), it.Dir("empty")},
	).Scan(t)

	cases := [][2]string{
		{`absent: /cache`, "/cache: expected nothing in any layer, found a folder of 100 B +2 -4\n/cache: expected nothing in any layer, found a folder of 20 B +3"},
		{`absent: /cache, scope: final`, "/cache: expected nothing, found a folder of 20 B +3"},
		{`absent: /empty`, "/empty: expected nothing in any layer, found a folder +1"},
	}
	for i, result := range evaluate(t, img, contractOf(cases)) {
		assert.Equal(t, cases[i][1], outcome(t, result))
	}
}

func TestELF(t *testing.T) {
	program := it.ELF{Interpreter: "/lib/ld.so", Needed: []string{"liba.so"}}
	img := it.New(it.Layer{
		it.ELF{}.At("lib/ld.so"), it.ELF{}.At("lib/liba.so"), it.ELF{Needed: []string{"libc.so.9"}}.At("lib/libb.so"), it.ELF{}.At("opt/libc.so.9"),
		program.At("bin/fine"), it.ELF{Needed: []string{"libb.so"}}.At("sbin/deep"), it.ELF{Machine: elf.EM_AARCH64}.At("sbin/arm"),
		it.File("sbin/cut", string(program.Bytes()[:250])), it.File("bin/script", "#!/bin/sh\n"),
	}).Scan(t)

	cases := [][2]string{
		{`elf: /bin/*`, ``},
		{`elf: /sbin/arm, architecture: any, static: true`, ``},
		{`elf: /sbin/arm`, `/sbin/arm: expected a file for amd64, found one for arm64 +1`},
		{`elf: /bin/fine, static: true`, `/bin/fine: expected a static file, found one that needs liba.so +1`},
		{`elf: /sbin/deep`, `/sbin/deep: expected the library libc.so.9, for /lib/libb.so, found only /opt/libc.so.9, where the loader does not look; run ldconfig, or set LD_LIBRARY_PATH +1`},
		{`elf: /sbin/cut`, `/sbin/cut: expected an ELF file, found a truncated or damaged ELF file +1`},
		{`elf: /bin/script`, `/bin/script: expected an ELF file, found a file of another format +1`},
		{`elf: /bin/s*`, `error: /bin/s* matches no ELF file, so the check would prove nothing; correct it`},
	}
	results := evaluate(t, img, contractOf(cases))
	for i, result := range results {
		assert.Equal(t, cases[i][1], outcome(t, result))
	}
	assert.Equal(t, "1 ELF file for amd64, 0 static; libraries: 2 found, 0 missing", results[0].Evidence)
}

func TestAnEntrypointForAnotherProcessorEarnsAWarning(t *testing.T) {
	b := it.New(it.Layer{it.ELF{}.At("bin/sh"), it.ELF{Machine: elf.EM_AARCH64}.At("opt/app"), it.Symlink("bin/app", "/opt/app")})
	const want = "the image is for amd64, but it starts /opt/app, which is built for arm64; build or download that for TARGETARCH"

	for _, start := range [][]string{{"app"}, {"./opt/app", "x"}, {"sh", "-c", "exec app serve"}, {"sh", "--", "/bin/app"}} {
		b.Config.Config.Entrypoint = start
		img := b.Scan(t)

		warnings, err := contract.Warnings(t.Context(), img)
		require.NoError(t, err)
		assert.Equal(t, []report.Problem{{Message: want}}, warnings, start)

		// An index that was cached before processors were noted gives the same answer.
		f, err := img.Tree().Stat("/opt/app")
		require.NoError(t, err)
		f.Peeked, f.Processor = false, index.Processor{}
		again, err := contract.Warnings(t.Context(), img)
		require.NoError(t, err)
		assert.Equal(t, warnings, again)
	}

	b.Config.Config.Entrypoint = []string{"sh", "-x", "/opt/app"}
	img := b.Scan(t)
	clear(b.Blobs) // no layer is read again
	warnings, err := contract.Warnings(t.Context(), img)
	require.NoError(t, err)
	assert.Empty(t, warnings)
}
