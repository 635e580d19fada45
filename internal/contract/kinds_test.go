package contract_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/output/phrase"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

const head = "version: 1\nchecks:\n"

// readableByApp is an access ACL with the entry user:1000:r--.
const readableByApp = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\xe8\x03\x00\x00" + "\x04\x00\x00\x00\xff\xff\xff\xff"

func npm(dir, name, version string) it.Entry {
	return it.File(dir+"/node_modules/"+name+"/package.json", fmt.Sprintf(`{"name":%q,"version":%q}`, name, version))
}

func sandbox() *it.Builder {
	b := it.New(it.Layer{
		it.File("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"),
		it.File("etc/group", "root:x:0:\napp:x:1000:\nstaff:x:50:app\n"),
		it.File("usr/bin/dash", "dash").Mode(0o755), it.Symlink("usr/bin/sh", "dash"), it.Symlink("bin", "usr/bin"), it.File("usr/bin/[", "").Mode(0o755),
		it.File("usr/bin/ping", "").Mode(0o755).Xattr("security.capability", it.NetRaw), it.File("usr/bin/su", "").Mode(0o4755),
		it.File("usr/bin/gcc", "").Mode(0o755), it.File("usr/bin/notes", ""), it.Dir("root").Mode(0o700), it.File("root/open", ""), it.Dir("tmp").Mode(0o1777),
		it.File("var/lib/dpkg/status", "Package: git\nVersion: 1:2.47.3-0+deb13u1\n"), it.File("lib/apk/db/installed", "P:musl\nV:1.2.5-r9\n"),
		it.File("usr/share/doc/git/copyright", "GPL-2"),
	}, it.Layer{
		it.Sized("root/.npm/blob", 2000),
		it.Dir("home/app").Mode(0o750).Owner(1000, 1000), it.File("home/app/state", "private words").Mode(0o640).Owner(1000, 1000),
		it.File("app/config.json", `{"port": 80, "debug": false, "v": "1.10", "a.b": [1, {"c": null}]}`), it.File("app/config.yaml", "log:\n  level: info\n"),
		it.File("app/staff", "").Mode(0o660).Owner(0, 50), it.File("app/acl", "").Mode(0o640).Xattr("system.posix_acl_access", readableByApp),
		it.Symlink("links/in", "sub"), it.Dir("links/sub"), it.Symlink("links/out", "../etc"), it.Symlink("links/nowhere", "gone"), it.Symlink("loop", "loop"),
		npm("app", "ws", "8.18.0"), npm("opt", "ws", "7.5.0"), npm("app", "@types/node", "22.0.0"), it.File("py/x.dist-info/METADATA", "Name: Typing_Extensions\nVersion: 4.12.2\n"),
		it.File("app/LICENSE", "the AGPL"),
	}, it.Layer{it.Whiteout("root/.npm"), it.Whiteout("bin/gcc")})
	c := &b.Config.Config
	c.User, c.WorkingDir, c.Entrypoint, c.StopSignal = "app", "/app", []string{"/bin/sh", "-c"}, "SIGINT"
	c.Env, c.Labels = []string{"PATH=/bin", "MODE=production", "APP=/app"}, map[string]string{"team": "agents"}
	c.ExposedPorts, c.Volumes = map[string]struct{}{"80/tcp": {}, "53/udp": {}}, map[string]struct{}{"/data": {}}
	c.Healthcheck = &dockerspec.HealthcheckConfig{Test: []string{"CMD", "true"}}
	return b
}

func evaluate(t *testing.T, img *image.Image, text string) []report.Check {
	t.Helper()
	loaded, err := contract.Parse("contract.yaml", []byte(text))
	require.NoError(t, err)
	return loaded.Evaluate(t.Context(), subject(img))
}

func subject(img *image.Image) contract.Subject {
	own := img.OCI().Config.RootFS.DiffIDs
	return contract.Subject{Image: img, Base: func(_ context.Context, ref string) ([]digest.Digest, error) {
		switch ref {
		case "", "base":
			return own[:1], nil
		case "longer":
			return append(own[:len(own):len(own)], "sha256:more"), nil
		}
		return nil, errors.New("not pinned")
	}}
}

// outcome is "" for a pass. A finding ends in "+N" and "-N" for the layers that brought and hid its path.
func outcome(t *testing.T, c report.Check) string {
	var lines []string
	for _, f := range c.Findings {
		line := phrase.Finding(f)
		if f.Origin != nil {
			line += fmt.Sprint(" +", f.Origin.Layer)
		}
		if f.HiddenBy != nil {
			line += fmt.Sprint(" -", f.HiddenBy.Layer)
		}
		lines = append(lines, line)
	}
	want := report.Pass
	if c.Error != "" {
		want, lines = report.Error, append(lines, "error: "+c.Error)
	} else if lines != nil {
		want = report.Fail
	}
	assert.Equal(t, want, c.Status)
	return strings.Join(lines, "\n")
}

var dashSum = fmt.Sprintf("%x", sha256.Sum256([]byte("dash")))

const exactSpelling = "write it so, or use `absent` or `content` for that exact spelling"

var kindCases = [][2]string{
	{`absent: [/root/.cache, "**/*.pem"]`, ``},
	{`absent: /root/.npm, scope: final`, ``},
	{`absent: /root/.n*, except: /root/.npm`, ``},
	{`absent: [/root/.npm, /root/.npm/*]`, `/root/.npm: expected nothing in any layer, found a folder of 2.0 kB +2 -3`},
	{`absent: /bin/gcc`, `/usr/bin/gcc: expected nothing in any layer, found a file +1 -3`},
	{`absent: /links/nowhere, scope: final`, `/links/nowhere: expected nothing, found a symlink to gone +2`},

	{`path: /bin/dash, type: file, owner: "root:0", mode: 755, size: 4, capabilities: [], sha256: ` + dashSum, ``},
	{`path: /bin/sh, target: dash`, ``},
	{`path: /tmp, type: dir, mode: 0o1777`, ``},
	{`path: '/bin/\[', mode: "0755"`, ``},
	{`path: /bin/ping, capabilities: CAP_NET_RAW`, ``},
	{`path: /bin/ping, capabilities: []`, `/usr/bin/ping: expected capabilities [], found [net_raw] +1`},
	{`path: /bin/su, mode: 0755`, `/usr/bin/su: expected mode 0755, found 4755 +1`},
	{`path: /bin/sh, type: file`, `/usr/bin/sh: expected type file, found a symlink to dash +1`},
	{`path: /bin/sh, target: bash`, `/usr/bin/sh: expected a symlink to bash, found a symlink to dash +1`},
	{`path: /app/staff, owner: ":app"`, `/app/staff: expected owner :app, found root:staff +2`},
	{`path: /bin/dash, size: {min: 1kB}`, `/usr/bin/dash: expected at least 1.0 kB (1000 bytes), found 4 B +1`},
	{`path: /bin/dash, sha256: ` + strings.Repeat("a", 64), `/usr/bin/dash: expected sha256 ` + strings.Repeat("a", 64) + `, found ` + dashSum + ` +1`},
	{`path: /bin/gcc`, `/bin/gcc: expected it to exist, found no such file +1 -3`},
	{`path: /bin/gc*`, `error: the glob /bin/gc* matches nothing, so the check would prove nothing; correct it`},
	{`path: /tmp, owner: nobody`, `error: the image's /etc/passwd has no user "nobody"; correct the owner, or give a number`},

	{`tree: /home/app, owner: "app:app", forbid: 0007, dirs: {require: 0750}, files: {forbid: 0111}, entries: [state], size: 13, symlinks: false`, ``},
	{`tree: /usr, forbid: 6000, except: /bin/su`, ``},
	{`tree: /home/*, owner: root, except: /home/app`, "error: `except` leaves nothing to look at, so the check would prove nothing; narrow it"},
	{`tree: /usr, forbid: 6000`, `/usr/bin/su: expected none of the mode bits 6000, found 4755 +1`},
	{`tree: /home/app, files: {require: 0044}`, `/home/app/state: expected all of the mode bits 0044, found 0640 +2`},
	{`tree: /home/app, entries: [other]`, "/home/app/state: expected only the listed entries, found a file +2\n/home/app/other: expected this listed entry, found nothing"},
	{`tree: /home/app, size: 12`, `/home/app: expected at most 12 B, found 13 B +2`},
	{`tree: /usr, symlinks: false`, `/usr/bin/sh: expected no symlink, found a symlink to dash +1`},
	{`tree: /links, dangling: false`, `/links/nowhere: expected no dangling symlink, found a symlink to gone: no such file +2`},
	{`tree: /links, escaping: false`, `/links/out: expected no symlink out of /links, found a symlink to ../etc +2`},
	{`tree: /bin, owner: root`, `/bin: expected a folder, found a symlink to usr/bin +1`},
	{`tree: /srv/*, owner: root`, `error: the glob /srv/* matches nothing, so the check would prove nothing; correct it`},

	{`content: /bin/sh, contains: as, lacks: bash, matches: ^d, not_matches: x$, equals: dash`, ``},
	{`content: /app/config.json, json: {port: 80, debug: false, v: 1.10, /a.b/1: {c: null}}`, ``},
	{`content: /app/config.yaml, yaml: {log.level: info}`, ``},
	{`content: /app/config.*, contains: port, match: any`, ``},
	{`content: /app/*.ini, contains: port, match: none`, ``},
	{`content: /srv/*, contains: port, match: none`, "error: the image has no folder /srv, so the check would prove nothing; correct it, or use `absent`"},
	{`content: /app/config.*, contains: port`, `/app/config.yaml: expected it to contain "port", found no such text +2`},
	{`content: /app/config.*, contains: port, match: none`, `/app/config.json: expected no file to meet the rules, found that this one does +2`},
	{`content: /app/*.yaml, contains: port, match: any`, `/app/config.yaml: expected it or another of the files to contain "port", found no such text +2`},
	{`content: /app/config.yaml, lacks: info`, `/app/config.yaml: expected it to lack "info", found it on line 2 +2`},
	{`content: /home/app/state, not_matches: w.r`, "/home/app/state: expected it not to match `w.r`, found it on line 1 +2"},
	{`content: /home/app/state, equals: x`, `/home/app/state: expected it to equal "x", found another text, of 13 bytes +2`},
	{`content: /home/app/state, json: {a: 1}`, `/home/app/state: expected it to be JSON, found a syntax error +2`},
	{`content: /app/config.json, json: {debug: "false", x: 1}`,
		"/app/config.json: expected it to have \"false\" at debug, found another value +2\n/app/config.json: expected it to have 1 at x, found no such path +2"},
	{`content: /tmp, lacks: x`, `/tmp: expected a file, found a folder +1`},
	{`content: /links/*, lacks: x`, `error: /links/* matches no regular file, so the check would prove nothing; correct it`},

	{`package: git, version: 2.47.3, once: true`, ``},
	{`package: musl, ecosystem: apk, version: ">=1.2, <2"`, ``},
	{`package: typing-extensions, version: 4.*`, ``},
	{`package: ws, under: /app, once: true, version: ">=8"`, ``},
	{`package: ws, version: "<7", exists: false`, ``},
	{`package: ws, version: ">=8"`, `/opt/node_modules/ws/package.json: expected ws >=8, found ws 7.5.0 (npm) +2`},
	{`package: ws, once: true`, "/app/node_modules/ws/package.json: expected one copy of ws, found 2, of which this is 8.18.0 +2\n" +
		"/opt/node_modules/ws/package.json: expected one copy of ws, found 2, of which this is 7.5.0 +2"},
	{`package: "*node", exists: false`, `/app/node_modules/@types/node/package.json: expected no @types/node, found @types/node 22.0.0 (npm) +2`},
	{`package: git, ecosystem: npm`, `expected the package git, found none`},
	{`package: lib*`, `error: the pattern lib* matches no package, so the check would prove nothing; correct it`},

	{`account: app, uid: 1000, gid: 1000, home: /home/app, shell: /bin/sh, groups: [staff]`, ``},
	{`account: staff, type: group, gid: 50, members: [app]`, ``},
	{`account: ubuntu, exists: false`, ``},
	{`account: app, uid: 999, groups: []`, "/etc/passwd: expected user app to have uid 999, found 1000 +1\n/etc/group: expected user app to have groups [], found [staff] +1"},
	{`account: Ａpp., exists: false`, `error: the image has no "Ａpp.", but it has "app"; ` + exactSpelling},
	{`account: 0, exists: false`, `/etc/passwd: expected no user 0, found one +1`},
	{`account: docker, type: group`, `/etc/group: expected the group docker, found none +1`},

	{`command: sh, resolves: /bin/dash`, ``},
	{`command: [gcc, notes], resolves: none`, ``},
	{`command: SU, resolves: none`, `error: the image has no "SU", but it has "su"; ` + exactSpelling},
	{`command: su, resolves: none`, `/usr/bin/su: expected no su on PATH, found an executable +1`},
	{`command: sh, resolves: /bin/bash`, `/usr/bin/sh: expected sh to resolve to /bin/bash, found /usr/bin/dash +1`},
	{`command: gcc`, `expected gcc on PATH, found no executable of that name in /bin`},

	{`config: {user: app, workdir: /app, entrypoint: [/bin/sh, -c], cmd: [], ports: [53/udp, 80], volumes: /data, healthcheck: [CMD, "true"], ` +
		`stop_signal: SIGINT, platform: amd64, labels: {team: agents}, env: {MODE: {contains: prod}, DEBUG: null}}`, ``},
	{`config: {user: root, cmd: [x], ports: []}`, "expected user \"root\", found \"app\"\nexpected cmd [\"x\"], found []\nexpected ports [], found [53/udp, 80/tcp]"},
	{`config: {env: {APP: null, MODE: test}, labels: {x: y}}`,
		"expected no variable APP, found it set\nexpected variable MODE to equal \"test\", found \"production\"\nexpected the label x, found it unset"},

	{`secrets: none`, ``},

	{`access: [/home/app/state, /app/staff], can: [read, write], cannot: execute`, ``},
	{`access: /app/acl, can: read, cannot: write`, ``},
	{`access: [/root/open, /app/acl], user: "7", cannot: read`, ``},
	{`access: /home/app/state, user: root, can: write, cannot: execute`, ``},
	{`access: /root/open, can: read`, `/root: expected that app can read /root/open, found this folder on the way, with mode 0700 and owner root:root +1`},
	{`access: /bin/sh, cannot: execute`, `/usr/bin/dash: expected that app cannot execute it, found mode 0755 and owner root:root +1`},
	{`access: /app/staff, user: "app:app", can: read`, `/app/staff: expected that app:app can read /app/staff, found mode 0660 and owner root:staff +2`},
	{`access: /links/nowhere, cannot: read`, `/links/nowhere: expected it to exist, found a symlink to gone: no such file +2`},

	{`budget: {download: 1MB, stored: 3kB, visible: 1kB, hidden: 2000, layers: 3, layer: 3kB}`, ``},
	{`budget: {hidden: 0}, except: /root`, ``},
	{`budget: {layers: 2}, without_base: true`, ``},
	{`budget: {hidden: 1999, layers: 2}`, "expected hidden of at most 2.0 kB (1999 bytes), found 2.0 kB (2000 bytes), and the largest part is 2.0 kB (2000 bytes) +2\n" +
		"expected at most 2 layers, found 3"},
	{`budget: {layer: 1kB}, except: [/app, /opt, /py, /home]`, `expected a layer of at most 1.0 kB (1000 bytes), found 2.0 kB (2000 bytes) +2`},

	{`base: base`, ``},
	{`base: longer`, `expected layer 4 to be that of longer, sha256:more, found no such layer`},
	{`base: other`, `error: not pinned`},
}

// The cases share one contract, and so one pass over the layers, as a real contract's checks do.
func TestKinds(t *testing.T) {
	results := evaluate(t, sandbox().Scan(t), contractOf(kindCases))
	require.Len(t, results, len(kindCases))
	for i, c := range kindCases {
		assert.Equal(t, c[1], outcome(t, results[i]), c[0])
		assert.Equal(t, i+3, results[i].Line)
	}
}

func contractOf(cases [][2]string) string {
	var text strings.Builder
	for _, c := range cases {
		text.WriteString("  - {" + c[0] + "}\n")
	}
	return head + text.String()
}

func TestAFindingNamesTheInstructions(t *testing.T) {
	result := evaluate(t, sandbox().Scan(t), head+"  - absent: /root/.npm")[0]
	assert.Equal(t, "absent /root/.npm", result.Name)
	assert.Equal(t, []string{"put there by layer 2, RUN step 2", "hidden, but still shipped, by layer 3, RUN step 3"}, phrase.Blame(result.Findings[0]))
}

func TestFindingsAreBounded(t *testing.T) {
	b := it.Many(50, 1)
	b.Config.Config.Cmd = []string{strings.Repeat("long ", 10_000)}
	results := evaluate(t, b.Scan(t), head+"  - absent: '**/*.js'\n  - {content: '/opt/**', not_matches: e.port}\n  - {tree: /opt, files: {require: 1}}\n  - config: {cmd: []}")
	for _, result := range results[:3] {
		assert.Len(t, result.Findings, 20)
		assert.Equal(t, 30, result.More)
	}
	assert.Less(t, len(results[3].Findings[0].Found), 1000)
	assert.NotContains(t, string(it.JSON(results)), "export default")
}

func TestSecretsAreFoundAndNeverPrinted(t *testing.T) {
	body, password := strings.Repeat("q7Zk", 9), "correct"+"-horse"
	token := "ghp" + "_" + body
	b := it.New(
		it.Layer{it.File("root/.ssh/id", "-----BEGIN PRIVATE"+" KEY-----\n"+body+body), it.File("root/.npmrc", "//r/:_authToken="+password), it.File("test/fixture", token)},
		it.Layer{it.Whiteout("root/.ssh"), it.Symlink("link", "https://u:"+password+"@host")},
	)
	b.Config.Config.Env, b.Config.Config.Cmd = []string{"DB_PASSWORD=" + password, "PUBLIC_TOKEN=" + password}, []string{"serve", "--with", token}
	b.Config.History[0].CreatedBy = "RUN |1 GH=" + token + " /bin/sh -c login " + token
	results := evaluate(t, b.Scan(t), contractOf([][2]string{
		{"secrets: none, allow: /test, allow_env: PUBLIC_TOKEN"}, {"config: {cmd: [], env: {DB_PASSWORD: x}}"}, {"absent: /link"},
		{"content: /test/fixture, lacks: " + strings.Repeat(".", 70) + token + ", contains: x" + ", not_matches: " + token},
	}))
	assert.Equal(t, `expected no secret, found a value for DB_PASSWORD in the config, as DB_PASSWORD
expected no secret, found a GitHub token in a command of the config
expected no secret, found a GitHub token in entry 1 of the history
/root/.ssh/id: expected no secret, found a private key +1 -2
/root/.npmrc: expected no secret, found a credentials file +1`, outcome(t, results[0]))
	for _, result := range results {
		assert.Equal(t, report.Fail, result.Status)
		assert.NotContains(t, string(it.JSON(result)), body[:8])
		assert.NotContains(t, string(it.JSON(result)), password)
	}
}

func TestAnImageWithNothingInIt(t *testing.T) {
	cases := [][2]string{
		{"absent: /**", ""}, {"secrets: none", ""}, {"path: /, owner: root", ""}, {"budget: {layers: 0}", ""},
		{"account: root", "/etc/passwd: expected the user root, found none"}, {"tree: /, forbid: 1", "/: expected none of the mode bits 0001, found 0755"},
	}
	for i, result := range evaluate(t, it.New().Scan(t), contractOf(cases)) {
		assert.Equal(t, cases[i][1], outcome(t, result))
	}
}

func TestContentThatCannotBeReadIsNoPass(t *testing.T) {
	b := sandbox()
	img := b.Scan(t)
	delete(b.Blobs, b.Layers[1].Digest)
	results := evaluate(t, img, head+"  - secrets: none\n  - path: /tmp")
	assert.Contains(t, outcome(t, results[0]), "error: open blob "+b.Layers[1].Digest.String())
	assert.Empty(t, outcome(t, results[1]))

	f, err := img.Tree().Stat("/bin/dash")
	require.NoError(t, err)
	f.Size = limits.Content + 1
	assert.Contains(t, outcome(t, evaluate(t, img, head+"  - {content: /bin/sh, lacks: x}")[0]), "error: /usr/bin/dash is larger than the limit of 64 MiB")
}

func BenchmarkEvaluate(b *testing.B) {
	for _, c := range [][2]int{{10_000, 10}, {100_000, 10}, {10_000, 100}, {10_000, 1000}} {
		b.Run(fmt.Sprintf("files=%d/checks=%d", c[0], c[1]), func(b *testing.B) {
			const five = "  - absent: '**/*.pem'\n  - {tree: /opt, forbid: 2}\n  - {content: /opt/1/1/*, lacks: x1}\n  - {command: a, resolves: none}\n  - budget: {stored: 1GB}\n"
			img, text := it.Many(c[0], 10).Scan(b), []byte(head+"  - secrets: none\n"+strings.Repeat(five, c[1]/5))
			b.ReportAllocs()
			for b.Loop() {
				loaded, err := contract.Parse("", text)
				require.NoError(b, err)
				require.Equal(b, report.Pass, loaded.Evaluate(b.Context(), subject(img))[0].Status)
			}
		})
	}
}
