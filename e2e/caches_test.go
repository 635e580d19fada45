package e2e_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// cacheCase is an image with real package managers. In its steps, INDEX is a package index of its own.
type cacheCase struct {
	name, steps string
	probe       string // a shell command that must print "greetings"
	settings    string // more keys for the image
	reason      string // why a tool is left alone
	// cache matches what a build without our mounts has in addition, and varies the files whose content is not compared.
	cache, varies string
}

const noCaches = `[/root/.npm, /root/.cache/*, /home/*/.npm, /root/.local/share/pnpm/store, /usr/local/share/.cache/yarn, /root/go/pkg/mod, /var/cache/apt/archives/*.deb]`

// cacheProject gives the project, and the prefix beneath which each case has its index.
func cacheProject(t *testing.T, base string, cases []cacheCase, checks string) (*project, string) {
	p, prefix := newProject(t, ""), "/"+rand.Text()+"/"
	file := "version: 1\nname: " + strings.ToLower(rand.Text()) + "\nimages:\n"
	for _, c := range cases {
		servePackages(t, prefix+c.name)
		steps := strings.NewReplacer("INDEX", "http://"+world.inside()+prefix+c.name, "PREFIX", prefix+c.name, "INSIDE", world.inside(), "TOOLBOX", base).Replace(c.steps)
		p.put(c.name, "FROM "+base+" AS first\nWORKDIR /app\n"+steps+"\n")
		p.put(c.name+".yaml", fmt.Sprintf("version: 1\nchecks:\n  - {run: [sh, -c, %q], network: none, stdout: {contains: greetings}}\n%s", c.probe+" 2>&1", checks))
		file += fmt.Sprintf("  %s: {dockerfile: %[1]s, contract: %[1]s.yaml, %s}\n", c.name, c.settings)
	}
	p.put("layerproof.yaml", file)
	return p, prefix
}

func held(img report.Image, tool string) (bytes int64) {
	for _, m := range img.Mounts {
		if m.Tool == tool {
			bytes += *m.Bytes
		}
	}
	return bytes
}

const (
	npmInstall = "npm install --registry INDEX/ greet"
	npmGreet   = "/app/node_modules/.bin/greet"

	pnpmCache = `^/root/(.cache/pnpm|.local/share/pnpm/store|.npm)|^/tmp/(node-compile-cache|pnpm-store-operation-locks)`
	// pnpm notes the time and the path of its store.
	pnpmState = `/node_modules/\.(modules.yaml|pnpm-workspace-state)|/pnpm-state.json$`
)

// toolProject has an image for each tool in the toolbox. A change to the file `edited` makes each install again.
func toolProject(t *testing.T) (*project, string, []cacheCase) {
	tools := []cacheCase{
		{name: "npm", steps: "RUN " + npmInstall, probe: npmGreet, cache: `^/root/.npm`},
		{name: "yarn", steps: "RUN yarn add --registry INDEX/ greet && rm -rf /tmp/yarn--* /tmp/v8-*", probe: npmGreet, cache: `^/usr/local/share/.cache/yarn`},
		{name: "pnpm", steps: "RUN pnpm add --registry INDEX/ greet", probe: npmGreet, cache: pnpmCache, varies: pnpmState},
		{name: "pip", steps: "RUN pip install --trusted-host INSIDE --index-url INDEX/simple greet", probe: "python3 -m greet", cache: `^/root/.cache/pip`, varies: `\.pyc$`},
		{name: "uv", steps: "RUN uv venv && uv pip install --index-url INDEX/simple greet", probe: ".venv/bin/python -m greet", cache: `^/root/.cache/uv`},
		{name: "go-mod", steps: "RUN go mod init app && export GOPROXY=INDEX GONOSUMDB=example.test && go get example.test/greet@v1.0.0 && go build -trimpath example.test/greet", probe: "./greet",
			cache: `^/root/(.cache/go-build|go/pkg/mod|.config/go/telemetry)`, settings: "caches: {go-mod: on}"},
		{name: "apt", steps: "RUN echo 'deb [trusted=yes] INDEX /' > /etc/apt/sources.list && apt-get update && apt-get install greet", probe: "greet",
			varies: `^/var/log/`, settings: "caches: {apt: on}"},
		{name: "node-gyp", steps: "COPY gyp.json package.json\nRUN SOURCE=INDEX/download npm install", probe: "cat installed", cache: `^/root/(.npm|.cache/node-gyp)`},
		{name: "electron", steps: "RUN cp -r /opt/electron/* . && ELECTRON_MIRROR=INDEX/ electron_use_remote_checksums=1 npm rebuild", probe: "cat node_modules/electron/dist/electron",
			cache: `^/root/(.npm|.cache/electron)`},
		{name: "own", steps: `RUN : "${OWN:=/var/own}"; curl() { python3 -c 'import sys, urllib.request as u; u.urlretrieve(*sys.argv[1:])' "$@"; }; mkdir -p "$OWN" /var/own; ` +
			`test -s "$OWN/file" || curl INDEX/download/greet.deb "$OWN/file"; touch /var/own/x; dpkg -i "$OWN/file"`, probe: "test ! -e /var/own && greet",
			cache: `^/var/own`, varies: `^/var/log/`, settings: "caches: {custom: {own: {env: OWN}, placed: {path: /var/own}}}"},
	}
	for i := range tools {
		tools[i].steps = "COPY edited /tmp/\n" + tools[i].steps
	}
	p, prefix := cacheProject(t, toolboxImage(t), tools, "  - absent: "+noCaches+"\n")
	p.put("gyp.json", `{"scripts": {"install": "node-gyp install --ensure --target=20.0.0 --dist-url=$SOURCE && echo greetings > installed"}}`)
	p.put("edited", prefix)
	return p, prefix, tools
}

func TestEachToolMakesTheSameFilesWithAndWithoutItsMount(t *testing.T) {
	if testing.Short() || *onDagger {
		t.Skip("`make test-caches` runs this")
	}
	p, prefix, tools := toolProject(t)

	p.run(0)
	cold := lastLayers(p, tools)

	p.put("edited", prefix+" again")
	p.run(0)
	warm := lastLayers(p, tools)

	p.run(1, "--caches=off")
	assertSameButForTheCache(t, tools, lastLayers(p, tools), cold, warm)
}

func TestEachToolsCacheStaysOnItsMountAndIsReused(t *testing.T) {
	t.Parallel()
	p, prefix, tools := toolProject(t)
	first, fetched := p.check(), map[string]int{}
	p.run(0, "npm")
	base := openImage(t, p.archive("npm")).OCI().Config.Config.Env
	assert.NotContains(t, strings.ToLower(strings.Join(base, " ")), "cache")
	for _, c := range tools {
		assert.Positive(t, held(first.image(c.name), c.name), c.name)
		fetched[c.name] = downloads(prefix + c.name)
		assert.Positive(t, fetched[c.name], c.name)
	}
	assert.Positive(t, held(first.image("go-mod"), "go"))
	assert.Contains(t, first.printed, "cache mounts that a plain docker build would not have: ")

	// The mounts go to a folder, and come back: on BuildKit into an empty daemon, and on Dagger into emptied volumes.
	saved := filepath.Join(t.TempDir(), "saved")
	if p.dagger {
		p.exits(0, p.call("save-caches", "export", "--path="+saved))
		p.exits(0, p.call("discard-caches"))
		assert.Equal(t, "discarded 0 B\n", p.exits(0, p.call("discard-caches")).stdout)
		p.exits(0, p.call("restore-caches", "--from="+saved))
	} else {
		p.must("layerproof", "cache", "save", saved)
		p.env = []string{"BUILDKIT_HOST=" + remoteDaemon(p)}
		p.must("layerproof", "cache", "restore", saved)
	}
	p.put("edited", prefix+" again")
	second := p.check()
	for _, c := range tools {
		steps := second.image(c.name).Steps
		assert.Equal(t, report.Ran, steps[len(steps)-1].Status, c.name)
		assert.Equal(t, fetched[c.name], downloads(prefix+c.name), c.name)
	}

	off := p.run(1, "--caches=off", "npm").image("npm")
	assert.Equal(t, "/root/.npm", off.Checks[1].Findings[0].Path)
	assert.Empty(t, off.Mounts)
	assert.Greater(t, downloads(prefix+"npm"), fetched["npm"])
}

func TestADockerfileThatBuildsWithoutOurMountsBuildsWithThem(t *testing.T) {
	if testing.Short() {
		t.Skip("`make test-caches` runs this")
	}
	t.Parallel()
	const install, again = "RUN " + npmInstall, "\nRUN rm -rf node_modules && "
	cases := []cacheCase{
		{name: "forced-removal", steps: install + " && rm -rf /root/.npm"},
		{name: "guards", steps: "RUN command -v setpriv >/dev/null && " + npmInstall + " && test ! -e /root/.npm"},
		{name: "uv-script", steps: "COPY script.py .\nRUN printf 'index-url = \"%s\"' INDEX/simple > uv.toml && uv sync --script script.py",
			probe: "uv run --offline script.py", reason: "the running image may need"},
		{name: "removal", steps: install + " && rm -r /root/.npm", reason: "names the cache's default path"},
		{name: "chown", steps: install + "\nRUN chown -R app /root/.npm", reason: "names the cache's default path"},
		{name: "copied", steps: install + "\nFROM TOOLBOX\nCOPY --from=first /root/.npm /kept\nCOPY --from=first /app /app", reason: "a later step takes the cache"},
		{name: "variable", steps: "ENV NPM_CONFIG_CACHE=/own\n" + install + "\nRUN ls /own/_cacache", reason: "sets npm_config_cache"},
		{name: "npmrc", steps: "COPY .npmrc .\n" + install + "\nRUN ls /own/_cacache", reason: ".npmrc has its own cache settings"},
		{name: "own-mount", steps: "RUN --mount=type=cache,target=/root/.npm " + npmInstall + " && ls /root/.npm/_cacache", reason: "its own mount at /root/.npm"},
		{name: "offline", steps: install + again + "npm ci --offline --registry INDEX/", reason: "one step fills the cache for another"},
		{name: "npx", steps: "RUN npx --yes --registry=INDEX/ greet\nRUN npx --registry=INDEX/ greet && " + npmInstall, reason: "may count on what an earlier step"},
		{name: "seeded", steps: "COPY .npmrc /root/.npm/seed\n" + install, reason: "seeds the cache"},
		{name: "switch", steps: "RUN chown app . && runuser -u app -- " + npmInstall, reason: "changes its user with runuser"},
		{name: "clean", steps: install + " && npm cache clean --force", reason: "cleans the cache"},
		{name: "go-env", steps: "RUN go env -w GOCACHE=/own\nRUN test $(go env GOCACHE) = /own && " + npmInstall, reason: "sets GOCACHE itself"},
		{name: "pnpm-fetch", steps: "RUN pnpm add --lockfile-only --registry INDEX/ greet && pnpm fetch --registry INDEX/\nRUN CI=1 pnpm install --offline --registry INDEX/", reason: "one step fills the cache for another"},
		{name: "non-root", steps: "RUN chown app .\nUSER app\n" + install},
		{name: "user-change", steps: install + again + "chown -R app .\nUSER app\n" + install + "\nUSER root" + again + npmInstall},
		{name: "hidden", steps: "COPY hidden.sh .\n" + install + "\nRUN sh hidden.sh"},
		{name: "emptied", steps: install + "\nCOPY edited ." + again + npmInstall},
	}
	for i := range cases {
		cases[i].probe = cmp.Or(cases[i].probe, npmGreet)
	}
	p, prefix := cacheProject(t, toolboxImage(t), cases, "")
	p.write("-- .npmrc --\ncache=/own\n-- hidden.sh --\nls /root/.npm/_cacache\n-- edited --\n")
	p.put("script.py", "# /// script\n# dependencies = ['greet']\n# ///\nimport greet\n")
	r := p.check()
	for _, c := range cases {
		if img := r.image(c.name); c.reason != "" {
			assert.True(t, slices.ContainsFunc(img.LeftAlone, func(l report.LeftAlone) bool { return strings.Contains(l.Reason, c.reason) }), "%s: %v", c.name, img.LeftAlone)
		} else if c.name != "hidden" {
			assert.Empty(t, img.LeftAlone, c.name)
			assert.Empty(t, img.Warnings, c.name)
			p.run(0, c.name)
			assert.Empty(t, openImage(t, p.archive(c.name)).Tree().GlobHistory("/{root,home/app}/.npm"), c.name)
		}
	}
	require.NotEmpty(t, r.image("hidden").Warnings)
	assert.Contains(t, r.image("hidden").Warnings[0].Message, "built once more without them")
	assert.Equal(t, 2, downloads(prefix+"user-change"), "root and app each have a cache, and root's lasts")

	if p.dagger {
		p.exits(0, p.call("discard-caches"))
	} else {
		p.must("layerproof", "cache", "discard")
	}
	p.put("edited", "now")
	assert.Equal(t, report.Cached, p.run(0, "emptied").step("emptied", 3).Status)
	assert.Equal(t, 2, downloads(prefix+"emptied"))
}
