package e2e_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

var toolchains = flag.String("toolchains", "", "a `folder` with conda-forge's node and gradle in it, for the tests of make test-caches")

// toolchainImage has the tools that are too large or too slow for `make test`.
func toolchainImage(t *testing.T) string {
	ref := world.address + "/toolchains:1"
	p := newProject(t, `
-- Dockerfile --
FROM debian:trixie-slim
RUN apt-get update && mkdir -p /usr/share/man/man1 \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ca-certificates default-jdk-headless maven cargo \
 && rm -rf /var/lib/apt/lists/* && useradd --create-home app && install -d -o app /home/app/.cargo
COPY --from=toolchains --exclude=node/include / /opt/
ENV PATH=/opt/node/bin:/opt/gradle/bin:$PATH NPM_CONFIG_UPDATE_NOTIFIER=false NPM_CONFIG_AUDIT=false NPM_CONFIG_FUND=false
RUN npm install --global --prefix /opt/pnpm11 pnpm@11.29.1 && npm install --global --prefix /opt/pnpm12 pnpm@12.30.1 \
 && mkdir /opt/wrapper && cd /opt/wrapper && touch settings.gradle \
 && /opt/gradle/share/*/bin/gradle --no-daemon wrapper --no-validate-url --gradle-distribution-url https://distribution.invalid/gradle.zip \
 && rm -rf .gradle build /root/.gradle /root/.npm /root/.cache /tmp/*
`)
	p.dagger = false
	p.exits(0, p.do("publish", "--caches=off", "--compression=zstd", "--tag="+ref,
		"--replace=debian:trixie-slim="+filepath.Join(repository, ".cache/debian.tar"), "--replace=toolchains="+*toolchains))
	return ref
}

// serveToolchainPackages adds greet as a crate and as a jar to the indexes of servePackages.
func serveToolchainPackages(t *testing.T, prefix string) {
	crate := gzipOf(tarOf(
		regular("greet-1.0.0/Cargo.toml", "[package]\nname = 'greet'\nversion = '1.0.0'\n", 0o644),
		// The path of its source ends up in the program.
		regular("greet-1.0.0/src/lib.rs", `pub fn greet() { println!("greetings from {}", file!()) }`, 0o644)))
	world.serve(prefix+"/download/greet.crate", crate)
	world.serve(prefix+"/config.json", fmt.Appendf(nil, `{"dl": "http://%s%s/download/{crate}.crate"}`, world.inside(), prefix))
	world.serve(prefix+"/gr/ee/greet", fmt.Appendf(nil, `{"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`, sha256.Sum256(crate)))

	const artifact = "/download/test/greet/1.0/greet-1.0"
	world.serve(prefix+artifact+".jar", zipOf(t, map[string]string{"greeting": "greetings"}))
	world.serve(prefix+artifact+".pom", []byte(`<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>greet</artifactId><version>1.0</version></project>`))
}

// serveGradle serves the distribution that Gradle's wrapper fetches.
func serveGradle(t *testing.T, path string) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	require.NoError(t, w.AddFS(os.DirFS(filepath.Join(*toolchains, "gradle/share"))))
	require.NoError(t, w.Close())
	world.serve(path, archive.Bytes())
}

const toolchainSources = `
-- crate/Cargo.toml --
[package]
name = "app"
version = "1.0.0"
edition = "2021"
[dependencies]
greet = { version = "1", registry = "test" }
cloned = { git = "http://INSIDE/git/cloned/.git" }
-- crate/src/main.rs --
fn main() { greet::greet(); cloned::nothing() }
-- cloned/Cargo.toml --
[package]
name = "cloned"
version = "1.0.0"
-- cloned/src/lib.rs --
pub fn nothing() {}
-- java/pom.xml --
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test</groupId><artifactId>app</artifactId><version>1.0-SNAPSHOT</version>
  <repositories><repository><id>test</id><url>${env.REPOSITORY}</url></repository></repositories>
  <dependencies><dependency><groupId>test</groupId><artifactId>greet</artifactId><version>1.0</version></dependency></dependencies>
</project>
-- java/build.gradle --
plugins { id 'java' }
repositories { maven { url = System.getenv('REPOSITORY') } }
dependencies { implementation 'test:greet:1.0' }
-- java/src/main/java/App.java --
class App { public static void main(String[] args) { System.out.println("greetings"); } }
`

// toolchainCases are each named after their tool, up to a dot.
func toolchainCases() []cacheCase {
	const (
		// Cargo's own records of its cache lie beside it.
		cargoCache = `/.cargo/(registry|git|.global-cache|.package-cache)`
		cargoBuild = `RUN cargo --config 'registries.test.index="sparse+INDEX/"' build --release && cp target/release/app . && rm -r target`
		java       = "COPY java .\nENV REPOSITORY=SECUREPREFIX/download\n"
	)
	cases := []cacheCase{
		{name: "node", steps: "RUN " + npmInstall, probe: npmGreet, cache: `^/root/.npm|^/tmp/node-compile-cache`},
		{name: "cargo", steps: "COPY crate .\n" + cargoBuild, probe: "./app", cache: cargoCache},
		{name: "cargo.user", steps: "USER app\nWORKDIR /home/app/app\nCOPY --chown=app crate .\n" + cargoBuild, probe: "./app", cache: cargoCache},
		{name: "maven", steps: java + "RUN mvn --batch-mode --quiet compile", probe: "java -cp target/classes App", cache: `^/root/.m2/repository`},
		{
			name: "gradle", probe: "java -cp classes/java/main App",
			steps: java + "RUN cp -r /opt/wrapper/. . && sed -i 's|^distributionUrl=.*|distributionUrl=INDEX/gradle.zip|' gradle/wrapper/*.properties" +
				" && ./gradlew --no-daemon --project-cache-dir /tmp/project classes && mv build/classes . && rm -rf build /tmp/*",
			// The daemon names its log after its process, and only a cold Gradle unpacks archives under .tmp.
			cache: `^/root/.gradle/(caches|wrapper|daemon|.tmp/.cache)`, varies: `^/root/.gradle/.*\.lock$`,
		},
	}
	for _, version := range []string{"11", "12"} {
		pnpm := "ENV PATH=/opt/pnpm" + version + "/bin:/root/.local/share/pnpm/bin:$PATH\nRUN pnpm add --registry INDEX/ greet"
		cases = append(cases,
			cacheCase{name: "pnpm." + version, steps: pnpm, probe: npmGreet, cache: pnpmCache, varies: pnpmState},
			// A global package lies in a folder with a random name, and in a plain build partly in the store.
			cacheCase{name: "pnpm.global" + version, steps: pnpm + " --global", probe: "greet", cache: pnpmCache + `|/pnpm/global/`, varies: pnpmState + `|/bin/greet$`})
	}
	return cases
}

func TestToolchains(t *testing.T) {
	if testing.Short() || *toolchains == "" {
		t.Skip("`make test-caches` runs this")
	}
	base := toolchainImage(t)
	t.Run("caches", func(t *testing.T) { testToolchainCaches(t, base) })
	t.Run("Java's certificates", func(t *testing.T) { testJavaTrust(t, base) })
}

func testToolchainCaches(t *testing.T, base string) {
	cases := toolchainCases()
	for i := range cases {
		cases[i].steps = "COPY edited /etc/\n" + cases[i].steps
	}
	const absent = `  - absent: [/tmp/node-compile-cache, "**/.cargo/{registry,git}", /root/.m2/repository, "/root/.gradle/{caches,wrapper}", /root/.local/share/pnpm/store]` + "\n"
	p, prefix := cacheProject(t, base, cases, absent)
	p.write(toolchainSources)
	p.must("sh", "-ec", `cp -r cloned "$0" && cd "$0" && git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm one`, filepath.Join(scratch, "cloned"))

	// Maven and Gradle refuse plain HTTP.
	secure := secureWorld(p, "hosts")
	bundle := "--ca-bundle=" + p.path("hosts.crt")
	p.edit("maven", "SECURE", secure)
	p.edit("gradle", "SECURE", secure)
	serveGradle(t, prefix+"gradle/gradle.zip")
	for _, c := range cases {
		serveToolchainPackages(t, prefix+c.name)
	}

	p.put("edited", prefix)
	first := p.run(0, bundle)
	cold := lastLayers(p, cases)
	fetched := map[string]int{}
	for _, c := range cases {
		tool, _, _ := strings.Cut(c.name, ".")
		assert.Positive(t, held(first.image(c.name), tool), c.name)
		fetched[c.name] = downloads(prefix + c.name)
		assert.Positive(t, fetched[c.name], c.name)
	}
	assert.Positive(t, held(first.image("cargo"), "cargo-git"))
	assert.Positive(t, held(first.image("gradle"), "gradle-wrapper"))

	p.put("edited", prefix+" again")
	second := p.run(0, bundle)
	warm := lastLayers(p, cases)
	for _, c := range cases {
		steps := second.image(c.name).Steps
		assert.Equal(t, report.Ran, steps[len(steps)-1].Status, c.name)
		assert.Equal(t, fetched[c.name], downloads(prefix+c.name), c.name)
	}

	off := p.run(1, bundle, "--caches=off")
	for _, c := range cases {
		assert.Equal(t, report.Fail, off.image(c.name).Status, "%s ships its cache", c.name)
		assert.Greater(t, downloads(prefix+c.name), fetched[c.name], c.name)
	}
	assertSameButForTheCache(t, cases, lastLayers(p, cases), cold, warm)
}

func testJavaTrust(t *testing.T, base string) {
	servePackages(t, "/trusted")
	p := newProject(t, `
-- Reach.java --
class Reach {
  public static void main(String[] urls) throws Exception {
    for (String url : urls) java.net.URI.create(url + "/trusted/Packages").toURL().openStream().close();
  }
}
`)
	secureWorlds(p, "FROM "+base+`
COPY Reach.java own.crt /
RUN javac Reach.java && java Reach HOSTS && ! java Reach OWN
RUN keytool -importcert -cacerts -storepass changeit -noprompt -alias own -file own.crt
RUN java Reach HOSTS OWN && ! java Reach STRANGER
RUN java -version 2>&1 | head -n 1 | grep '^openjdk version'
RUN --network=none keytool -list -cacerts -storepass changeit -v > /listed && grep CN=own /listed && ! grep CN=hosts /listed
`)
	p.run(0, "--ca-bundle="+p.path("hosts.crt"))
}
