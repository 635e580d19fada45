package caches

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/project/cacheconfig"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
)

const (
	mounted    = ""
	namesPath  = "names the cache's default path"
	ownSetting = "has its own cache settings"
	fills      = "one step fills the cache for another"
	keeps      = "later steps or the running image may need"
)

// check requires a mount with nothing said, or else no mount and the reason.
func check(t *testing.T, tool string, e example, reason string) {
	t.Helper()
	_, result := e.add(t)
	if reason == mounted {
		assert.NotEmpty(t, result.lines(tool), e.steps)
		assert.Empty(t, result.reasons(tool), e.steps)
		return
	}
	assert.Empty(t, result.lines(tool), e.steps)
	assert.Contains(t, result.reasons(tool), reason, e.steps)
}

func TestCommandsAreReadAsAShellReadsThem(t *testing.T) {
	for reason, commands := range map[string][]string{
		mounted: {
			`test ! -e /root/.npm`,
			`[ ! -d ~/.npm ] && [ ! -e "$HOME/.npm" ]`,
			`! test -e /root/.npm`,
			`! ls /root/.npm`,
			`[[ ! -e /root/.npm && -d /app ]]`,
			`test ! -e /root/.npm || { echo "/root/.npm ships"; exit 1; }`,
			`if [ -e /root/.npm ]; then echo "found /root/.npm" >&2; exit 1; fi`,
			`test -e /root/.npm && exit 1 || true`,
			`test -z "$(ls -A /root/.npm 2>/dev/null)"`,
			`if [ -d /root/.npm ]; then rm -r /root/.npm; fi`,
			`du -sh /root/.npm || true`,
			`rm -rf /tmp/* "/root/.npm"`,
			`/bin/rm /root/.npm -r --force`,
			`sh -ec 'npm ci && rm -fr /root/.npm'`,
			`npm ci # and never chown /root/.npm, or su app`,
			`echo "try npm ci --offline, or npm cache clean, or sudo npm"`,
			`command -v setpriv >/dev/null`,
			`which su runuser && type sudo && setpriv --version`,
			`apt-get install -y sudo gosu && gosu nobody true`,
			`usermod -aG sudo app && chmod +x /usr/local/bin/gosu /bin/su`,
			`setpriv --no-new-privs npm ci`,
			`printf '#!/bin/sh\nexec gosu app "$@"\n' > /entrypoint`,
			`["npm", "ci"]`,
			`echo 'sh loop' > loop; sh loop`,
		},
		namesPath: {
			`test -d /root/.npm`,
			`test -d /root/.npm || exit 1`,
			`! test ! -e /root/.npm`,
			`[ ! -e /a -a -d /root/.npm ]`,
			`[ -d /root/.npm ] && touch /marker || true`,
			`if [ ! -d /root/.npm ]; then exit 1; fi`,
			`if [ -d /root/.npm ]; then touch /marker; fi`,
			`test -n "$(ls /root/.npm)"`,
			`if [ -d /root/.npm ]; then echo yes > /marker; fi`,
			`rm -r /root/.npm`,
			`/root/.npm/_npx/1/bin/a`,
			`sh build.sh /root/.npm -c x`,
			`rm -f /a; chown -R app /root/".npm"`,
			`rm -f "$(find /root/.npm -name x)"`,
			`for d in /root/.npm; do ls $d; done`,
			`echo /root/.npm | xargs ls`,
			`ls $(echo /root/.npm)`,
			`echo x > /root/.npm/seed`,
			`bash -o pipefail -c "du /root/.npm | tail"`,
			`["ls", "/root/.npm"]`,
			`ls /root/.npm (`,
			"<<EOF\n#!/usr/bin/env python3\nimport os\nos.listdir('/root/.npm')\nEOF",
			"python3 <<EOF\nopen('/root/.npm/x')\nEOF",
		},
		ownSetting: {
			`npm config set cache /own`,
			`npm ci "--cache" /own`,
			`echo cache=/own >> ~/.npmrc`,
			`printf '%s\n' fund=false cache=/own | tee .npmrc`,
			"cat > .npmrc <<EOF\ncache = /own\nEOF",
		},
		"sets npm_config_cache itself": {`NPM_CONFIG_CACHE=/own npm ci`, `export npm_config_cache=/own`, `env npm_config_cache=/own npm ci`},
		fills:                          {`npm ci '--offline'`, `retry 3 npm ci --offline`, `echo 'npm ci --offline' > later.sh`},
		"changes its user": {
			`su app -c 'npm ci'`,
			`cd /app&&/usr/sbin/runuser -u app -- npm ci`,
			`exec env -u X A=b timeout 5m setpriv --reuid=1000 npm ci`,
			`x=$(sudo -E npm ci)`,
			`find . -name package.json -exec gosu app npm ci \;`,
			`echo 'su-exec app npm ci' > a.sh && sh -e ./a.sh`,
			`echo 'doas npm ci' | sh`,
			`f() { eval "sudo npm ci"; }; f`,
			"<<EOF\nset -e\nsu app -c 'npm ci'\nEOF",
			"<<EOF\n#!/bin/bash\nsu app -c 'npm ci'\nEOF",
		},
	} {
		for _, command := range commands {
			check(t, "npm", example{steps: "RUN " + command}, reason)
		}
	}
}

func TestEachToolsRules(t *testing.T) {
	const script = "# /// script\n# dependencies = []\n# ///\n"
	files := map[string]string{
		"inline.py": script, "plain.py": "print()\n", "tool": "#!/usr/bin/env -S uv run --script\n" + script,
		"own/.npmrc": "cache=/own\n", "ignored/.npmrc": "cache=/own\n", "ignored/index.js": "", ".dockerignore": "ignored/.npmrc", "rc.txt": "cache=/own\n",
		"runtime/package.json": `{"devDependencies": {"node": "runtime:24"}}`,
		"settings.xml":         "<settings/>", "moved/settings.xml": "<localRepository>/own</localRepository>",
		"fixed/pom.xml":      "<version>1-SNAPSHOT</version><dependency><version>1</version></dependency>",
		"moving/pom.xml":     "<dependency><groupId>a</groupId><version>1-SNAPSHOT</version></dependency>",
		"fixed/build.gradle": "version = '1-SNAPSHOT'\ndependencies { api 'a:b:1.0' }", "moving/build.gradle": "dependencies { api 'a:b:1.+' }",
	}
	for _, c := range []struct{ tool, steps, reason string }{
		{"npm", "ENV DIR=/root/.npm\nRUN ls $DIR", namesPath},
		{"npm", "ENV NPM_CONFIG_CACHE=/own\nRUN npm ci", "the Dockerfile sets npm_config_cache"},
		{"npm", "RUN npm ci\nCOPY own .", ".npmrc " + ownSetting},
		{"npm", "RUN npm ci\nCOPY o*/.npm* ./", ownSetting},
		{"npm", "RUN npm ci\nCOPY . .", ownSetting},
		{"npm", "RUN npm ci\nCOPY rc.txt /root/.npmrc", ownSetting},
		{"npm", "RUN npm ci\nCOPY <<EOF .npmrc\ncache=/own\nEOF", ownSetting},
		{"npm", "RUN --mount=source=own,target=/app npm ci", ownSetting},
		{"npm", "RUN npm ci\nCOPY ignored rc.txt ./", mounted},
		{"npm", "RUN npm ci\nCOPY rc.txt /root/.npm/", "seeds the cache"},
		{"npm", "RUN --mount=type=cache,target=/root/.npm npm ci", "its own mount"},
		{"npm", "RUN npm ci\nFROM base\nCOPY --from=first /root/.npm /kept", "a later step takes the cache"},
		{"npm", "RUN --network=none npm ci", "without a network"},
		{"npm", "RUN npx -y a && npx a\nRUN npx b", mounted},
		{"npm", "RUN npx -y a\nRUN npx a", "`npx a` may count on"},
		{"npm", "RUN npx -y a\nCMD npx a", "the image starts with `npx a`"},
		{"pip", "RUN pip install a && chown app ~/.cache", namesPath},
		{"pip", "RUN pip install a && test ! -e ~/.cache", mounted},
		{"yarn", "RUN yarn set version berry", ownSetting},
		{"go", "RUN go env -w GOCACHE=/own", "sets GOCACHE itself"},

		{"node", "RUN npm ci && rm -rf /tmp/node-compile-cache", mounted},
		{"node", "ENV NODE_COMPILE_CACHE=/app/warm\nRUN node app.js", "sets NODE_COMPILE_CACHE"},

		{"pnpm", "RUN pnpm add -g a", mounted},
		{"pnpm", "RUN pnpm fetch", fills},
		{"pnpm", "RUN pnpm runtime set node 24 -g", keeps},
		{"pnpm", "COPY runtime .\nRUN pnpm install", "asks for a runtime"},
		{"pnpm", "ENV PNPM_CONFIG_VIRTUAL_STORE_TYPE=global\nRUN pnpm install", "virtual_store_type=global"},

		{"uv", "RUN uv run --script a", keeps},
		{"uv", "RUN uv -q sync --locked --script=a.py", keeps},
		{"uv", "RUN uv run -s a", keeps},
		{"uv", "COPY inline.py /app/\nRUN uv run --python 3.13 /app/inline.py", keeps},
		{"uv", "COPY tool /bin/renamed\nRUN renamed --help", keeps},
		{"uv", "RUN uv run from-the-base.py", keeps},
		{"uv", "RUN uv run --with a b\nCMD [\"uv\", \"run\", \"--with\", \"a\", \"b\"]", "runs from the cache"},
		{"uv", "COPY plain.py inline.py ./\nRUN uv sync && uv run plain.py && uv run python inline.py && uv run pytest -s", mounted},
		{"uv", "ENV UV_LINK_MODE=symlink\nRUN uv sync", "UV_LINK_MODE=symlink"},

		{"cargo", "RUN . ~/.cargo/env && cargo build --locked && cp target/a /usr/local/cargo/bin/", mounted},
		{"cargo", "RUN cargo fetch\nRUN cargo build", fills},
		{"cargo", "RUN cargo build --frozen", fills},
		{"cargo", "RUN cargo chef cook", fills},
		{"cargo", "RUN cargo install a && rm -rf $CARGO_HOME/registry", "removes the cache's folder"},
		{"cargo", "ENV CARGO_HOME=/opt/rust\nRUN cargo install a && rm -rf /opt/rust", "removes the cache's folder"},
		{"cargo", "ENV CARGO_HOME=/opt/rust\nRUN cargo build\nFROM base\nCOPY --from=first /opt/rust /a", "a later step takes the cache"},
		{"cargo", "RUN --mount=type=cache,target=/usr/local/cargo/registry cargo build", "its own mount"},
		{"cargo", "RUN CARGO_HOME=/a cargo build", ownSetting},
		{"cargo", "RUN cargo build\nCMD [\"cargo\", \"run\"]", "the image starts with cargo"},

		{"maven", "COPY settings.xml /root/.m2/\nCOPY fixed .\nRUN ./mvnw -B package && rm -rf ~/.m2", mounted},
		{"maven", "RUN mvn clean install", keeps},
		{"maven", "RUN mvn dependency:go-offline\nRUN mvn package", fills},
		{"maven", "ENV MAVEN_ARGS=-o\nRUN mvn package", fills},
		{"maven", "ENV MAVEN_OPTS=-Dmaven.repo.local=/own\nRUN mvn package", ownSetting},
		{"maven", "COPY moved /etc/\nRUN mvn package", ownSetting},
		{"maven", "COPY moving .\nRUN mvn package", "a version that can change"},
		{"maven", "RUN mvn package\nCMD mvn spring-boot:run", "the image starts with maven"},

		{"gradle", "COPY fixed .\nRUN sh ./gradlew build", mounted},
		{"gradle", "RUN gradle build --offline", fills},
		{"gradle", "RUN gradle -g /own build", ownSetting},
		{"gradle", "COPY moving .\nRUN gradle build", "a version that can change"},
	} {
		check(t, c.tool, example{steps: c.steps, files: files}, c.reason)
	}
}

func TestTheBaseImageCanRuleOutAMount(t *testing.T) {
	base := imagetest.Layer{imagetest.File("root/.m2/repository/a.jar", ""), imagetest.Dir("home/gradle/.gradle")}
	check(t, "maven", example{steps: "RUN mvn package", base: base}, "the base image has a cache at /root/.m2/repository")
	check(t, "gradle", example{steps: "USER gradle\nRUN gradle build", base: base}, mounted)
	check(t, "gradle", example{steps: "USER app\nRUN gradle build", base: base}, "has no /home/app/.gradle")
}

func TestAnObjectionHoldsAlongItsStageAndNoFurther(t *testing.T) {
	_, result := example{steps: `RUN a
FROM first AS offline
RUN b
RUN npm ci --offline
RUN c
FROM first AS sibling
RUN d
FROM base
RUN --mount=from=offline,target=/a --mount=from=sibling,target=/b e
RUN su app -c f
RUN cargo build`}.add(t)

	assert.Equal(t, []int{8, 10, 12}, result.lines("npm"))
	assert.Equal(t, []int{2, 4, 5, 6, 8, 10, 12}, result.lines("pip"))
	assert.Equal(t, []int{12}, result.lines("cargo-git"))
	assert.Empty(t, result.lines("pnpm"))
	assert.Len(t, result.LeftAlone, 2)
}

func TestOnlyAStepThatCleansHasACacheOfItsOwn(t *testing.T) {
	_, result := example{steps: "RUN npm ci\nRUN echo npm cache clean\nRUN npm cache clean -f\nRUN rm -rf $(npm config get cache)"}.add(t)

	var lines [][]int
	for _, m := range result.Mounts {
		if m.Tool == "npm" {
			lines = append(lines, m.Lines)
		}
	}
	assert.Equal(t, [][]int{{2, 3}, {4}, {5}}, lines)
}

func TestMountsAndVariablesOfTheToolsWithAUserHome(t *testing.T) {
	p, _ := example{steps: "ENV CARGO_HOME=/usr/local/cargo MAVEN_OPTS=-Xmx1g\nRUN cargo build && mvn package && gradle build"}.add(t)

	exec := p.Root.Op.GetExec()
	var dests []string
	for _, m := range exec.Mounts {
		dests = append(dests, m.Dest)
	}
	assert.Subset(t, dests, []string{"/usr/local/cargo/registry", "/usr/local/cargo/git", "/root/.gradle/caches", "/root/.gradle/wrapper"})
	assert.Contains(t, exec.Meta.Env, "MAVEN_OPTS=-Xmx1g -Dmaven.repo.local=/dev/ours/maven/cache")
}

func TestACustomCacheTakesABuiltInOnesPlace(t *testing.T) {
	for _, name := range []string{"maven", "m2"} {
		p, result := example{steps: "RUN mvn install", settings: "{custom: {" + name + ": {path: /root/.m2/repository}}}"}.add(t)

		last := result.Mounts[len(result.Mounts)-1]
		assert.Equal(t, []int{2}, result.lines(name))
		assert.Equal(t, name+"-"+releasedKey, last.Key)
		assert.Empty(t, result.LeftAlone)

		exec := p.Root.Op.GetExec()
		assert.Equal(t, "/root/.m2/repository", exec.Mounts[len(exec.Mounts)-1].Dest)
		assert.NotContains(t, strings.Join(exec.Meta.Env, " "), "maven.repo.local")
	}
}

// releasedKey is what saved caches of root on the examples' base are named by.
const releasedKey = "32b73357d73b9418"

func TestSettingsSwitchTools(t *testing.T) {
	for settings, want := range map[string]string{
		"on":                               "npm cargo cargo-git",
		"off":                              "",
		"{apt: on, cargo: off}":            "npm apt",
		"{stages: {FIRST: {npm: off}}}":    "cargo cargo-git",
		"{apt: on, stages: {first: off}}":  "",
		"{npm: off, stages: {first: on}}":  "npm cargo cargo-git",
		"{custom: {cargo: {path: /mine}}}": "npm cargo",
	} {
		_, result := example{steps: "RUN apt-get install a && cargo build", settings: settings}.add(t)

		var got []string
		for _, tool := range []string{"npm", "apt", "cargo", "cargo-git"} {
			if result.lines(tool) != nil {
				got = append(got, tool)
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), settings)
	}
}

func TestAFingerprintChangesOnlyWithTheSettings(t *testing.T) {
	describe := func(text string) string {
		_, settings := example{settings: text}.plan(t)
		return settings.Describe([]string{"first"}, false)
	}
	assert.Equal(t, "2202a372f68cd365eaf710b3922e7151", describe("on"), "as in published bases")
	assert.Equal(t, "0bbf031bfd01f2a78391455292d91e16", describe("off"), "as in published bases")
	assert.NotEqual(t, describe("on"), describe("{gradle: off}"))
}

func TestTheSettingsKnowEveryTool(t *testing.T) {
	var names []string
	for _, known := range tools {
		names = append(names, known.name)
	}
	assert.Equal(t, cacheconfig.Tools, names)
}

func TestRecognise(t *testing.T) {
	for dir, want := range map[string]string{
		"/root/.npm": "npm", "/tmp/node-compile-cache": "node", "/usr/local/cargo/registry": "cargo", "/home/a/.cargo/git": "cargo",
		"/root/.m2/repository": "maven", "/root/.gradle/caches": "gradle",
		"/root/.cargo": "", "/root/.cargo/bin": "", "/root/.m2": "", "/app/.gradle": "", "/app/.yarn/cache": "", "/root/.npm/_logs": "",
	} {
		assert.Equal(t, want, Recognise(dir), dir)
	}
}

// BenchmarkAdd shows that the time for each step does not grow with their number.
func BenchmarkAdd(b *testing.B) {
	for _, steps := range []int{50, 500, 2000} {
		e := example{files: map[string]string{}}
		for i := range steps / 2 {
			// One stage cannot have that many layers.
			if i > 0 && i%100 == 0 {
				e.steps += fmt.Sprintf("FROM base\nCOPY --from=%d /app /app\n", i/100-1)
			}
			e.files[fmt.Sprintf("dir%d/package.json", i)] = "{}"
			e.steps += fmt.Sprintf("COPY dir%d .\nRUN pnpm install a%[1]d && ls /root/.npm\n", i)
		}

		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				p, settings := e.plan(b)
				b.StartTimer()

				_, err := Add(b.Context(), p, settings, testRoot, "scope")
				require.NoError(b, err)
				p.Proxy(func(string) string { return "proxy" })
				p.Trust(testRoot, []byte("bundle"))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*steps), "µs/step")
		})
	}
}
