package e2e_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// ask calls a chain of functions, which is written as on the command line, and gives what it prints.
func (p *project) ask(chain string) string {
	p.t.Helper()
	words := strings.Fields(p.words.Replace(chain))
	return p.exits(0, p.call(words[0], words[1:]...)).stdout
}

// refused is ask for a chain that must fail.
func (p *project) refused(chain string) string {
	p.t.Helper()
	words := strings.Fields(p.words.Replace(chain))
	return p.exits(1, p.call(words[0], words[1:]...)).all()
}

// inWorkspace runs dagger with the module, and with the project's folder as the workspace. In Dagger 1.0, a workspace
// that is no git repository is empty.
func (p *project) inWorkspace(args ...string) outcome {
	p.t.Helper()
	p.must("git", "init", "-q")
	return p.exec("dagger", append([]string{"--silent", "-m", repository}, args...)...)
}

// query asks the module for many fields at once, and gives the answer as JSON.
func (p *project) query(fields string) string {
	p.t.Helper()
	document := filepath.Join(p.t.TempDir(), "query.graphql")
	require.NoError(p.t, os.WriteFile(document, []byte("{"+fields+"}"), 0o644))
	return p.exits(0, p.inWorkspace("query", "--doc", document)).stdout
}

const twoImages = `
-- layerproof.yaml --
version: 1
name: shop
images:
  base: {dockerfile: base.Dockerfile, platforms: [linux/amd64, linux/arm64]}
  web: {dockerfile: Dockerfile, contract: contract.yaml, platforms: [linux/amd64, linux/arm64]}
-- base.Dockerfile --
FROM scratch
COPY base.txt /
-- Dockerfile --
FROM base
COPY note /
-- base.txt --
NONCE
-- note --
their note
-- contract.yaml --
version: 1
checks:
  - {content: /note, equals: their note}
`

func TestARunIsAskedWhateverItsVerdict(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, twoImages)
	const verdict = `run { passed status failures problems { file line } }`

	assert.JSONEq(t, `{"run": {"passed": true, "status": "PASS", "failures": [], "assert": null, "image": {
		"platforms": ["linux/amd64", "linux/arm64"],
		"size": {"stored": 38, "hidden": 0},
		"checks": [{"status": "PASS", "line": 3}],
		"container": {"platform": "linux/arm64", "file": {"contents": "their note\n"}},
		"containers": [{"platform": "linux/amd64"}, {"platform": "linux/arm64"}]
	}}}`, p.query(`run { passed status failures assert image(name: "web", platform: "linux/arm64") {
		platforms
		size { stored hidden }
		checks { status line }
		container { platform file(path: "/note") { contents } }
		containers { platform }
	}}`))
	assert.Contains(t, p.ask("run image --name=web steps instruction"), "COPY note /\n")

	p.put("note", "another")
	assert.Equal(t, "FAIL", p.ask("run status"))
	assert.Contains(t, p.ask("run failures"), "web linux/arm64: contract.yaml:3: content /note: /note: expected")
	assert.Contains(t, p.refused("run assert"), "FAIL shop: 2 checks failed")
	assert.Equal(t, "another", p.ask("run image --name=web container file --path=/note contents"))
	p.ask("run report export --path=" + p.out)
	assert.False(t, decode[report.Run](t, read(t, p.out, "report.json")).Passed)

	p.put("Dockerfile", "FROM base\nCOPY missing /\n")
	answer := p.query(verdict)
	assert.Contains(t, answer, `"status": "ERROR"`)
	assert.Contains(t, answer, `"line": 2`)
	assert.Regexp(t, "has no size|has no images", p.refused("run image --name=web size download"))
}

func TestARunPublishesTheBytesThatItChecked(t *testing.T) {
	t.Parallel()
	daggerProject(t, "")
	p, registry := withRegistry(t, true, strangersProject)

	password := rand.Text()
	p.env = []string{"PASSWORD=" + password}
	registry.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if user, given, _ := r.BasicAuth(); user == "me" && given == password {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	})

	ref := registry.address + "/theirs:1"
	assert.Contains(t, p.refused("run --tag="+ref+" publish"), "401")

	// One shell is one session, in which the run is made once.
	script := fmt.Sprintf(`run=$(%s --source . | with-service %s tcp://%[2]s | with-registry-auth %s me env:PASSWORD | run)
		$run | image | digest; .echo; $run | publish --tag %[3]s`, repository, registry.address, ref)
	lines := strings.Fields(p.must("dagger", "--silent", "-M", "-c", script))
	require.Len(t, lines, 2)

	pushed, err := crane.Digest(ref, crane.WithAuth(&authn.Basic{Username: "me", Password: password}))
	require.NoError(t, err)
	assert.Equal(t, []string{pushed, ref + "@" + pushed}, lines)

	p.put("note", "another")
	assert.Contains(t, p.refused("run --tag="+registry.address+"/broken:1 publish"), "nothing was published")
	assert.Empty(t, registry.seen("/broken/"))
}

func TestImagesFromElsewhereHaveTypedResults(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, strangersProject)
	p.ask("run image archive export --path=../a.tar")
	p.put("note", "another")
	p.ask("run image archive export --path=../b.tar")

	assert.Equal(t, "PASS", p.ask("verification --archive=../a.tar --contract=contract.yaml status"))
	assert.Contains(t, p.ask("verification --archive=../b.tar --contract-path=contract.yaml failures"), "another")
	assert.Equal(t, "11", p.ask("measurement --archive=../a.tar size stored"))
	assert.Equal(t, "/note\n", p.ask("difference --a-archive=../a.tar --b-archive=../b.tar changed"))
	assert.Contains(t, p.refused("difference --a-archive=../a.tar --b-archive=../b.tar assert"), "/note")
	assert.Equal(t, "true", p.ask("reproduction passed"))

	download := p.ask("measurement --archive=../b.tar size download")
	since := p.inWorkspace("call", "--stand-ins=..", "--since=a.tar", "measurement", "--archive=../b.tar", "update", "bytes")
	assert.Equal(t, download, p.exits(0, since).stdout)
}

func TestAComparisonTakesGitRefs(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, `
-- images/layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile}
-- images/Dockerfile --
FROM scratch
COPY data /
-- images/data --
small
`)
	p.must("sh", "-ec", "git init -q -b main && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm one")
	p.put("images/data", rand.Text()+rand.Text()+rand.Text())

	assert.JSONEq(t, `{"comparison": {"status": "FAIL", "gates": [{"passed": false}], "images": [
		{"before": {"stored": 6}, "after": {"stored": 78}, "trend": "TOO_FEW_RUNS"}
	]}}`, p.query(`comparison(aRef: "main", runs: 1, mode: WARM, maxSizeIncrease: "1%") {
		status gates { passed } images { before { stored } after { stored } trend }
	}`))

	compared := decode[report.Comparison](t, p.ask("compare --file=images --a=. --a-ref=main --b-ref=main --runs=1 --format=json"))
	assert.Equal(t, "main", compared.A.Name)
	assert.Contains(t, compared.Images[0].Sizes, report.SizeChange{Name: "stored", A: 6, B: 6, Percent: new(0.0)})

	assert.Contains(t, p.refused("comparison --file=images --a-ref=mian passed"), "mian cannot be checked out")
}

func TestImagesAreGivenWithoutAProjectFile(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, `
-- base/Dockerfile --
FROM scratch
COPY . /base/
-- web/docker/Web --
FROM base AS small
COPY . /web/
FROM small
COPY missing /
-- contract.yaml --
version: 1
checks:
  - {content: /base/Dockerfile, contains: scratch}
  - {absent: "/web/*contract*"}
`)
	call := func(chain string) outcome {
		return p.inWorkspace(append([]string{"call"}, strings.Fields(chain)...)...)
	}

	both := "with-image --context=base --name=base with-image --context=web --name=web --dockerfile=docker/Web --target=small --contract=contract.yaml "
	assert.Contains(t, p.exits(0, call(both+"check")).stdout, "2 checks passed")
	assert.Contains(t, p.exits(1, call("with-image --context=web check")).all(), "the context has no Dockerfile; give --dockerfile")
	assert.Contains(t, p.exits(1, call("--source=base with-image --context=base check")).all(), "drop --source")
}

func TestTheExampleModuleBranchesOnTheSize(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, "")
	ship := func(args ...string) outcome {
		return p.exec("dagger", append([]string{"--silent", "-m", filepath.Join(repository, "examples/dagger"), "call", "ship"}, args...)...)
	}

	assert.Regexp(t, `^ship sha256:\w{64}: \d+ bytes$`, p.exits(0, ship()).stdout)
	assert.Regexp(t, `^hold the site back: its \d+ bytes are over the limit of 10$`, p.exits(0, ship("--limit=10")).stdout)

	p.must("cp", "-r", filepath.Join(repository, "examples/dagger/site"), ".")
	p.put("site/index.html", "empty")
	assert.Contains(t, p.exits(1, ship("--site=site")).all(), "1 check failed")
}

func TestTheLockIsGivenAsAChange(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, `
-- images/layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile}
-- images/Dockerfile --
FROM BUSYBOX
`)
	p.must("git", "init", "-q")
	lock := func(args ...string) string {
		head := []string{"-y", "call", "with-service", "--address=" + world.address, "--service=tcp://" + world.address, "lock"}
		return p.exits(0, p.inWorkspace(append(head, args...)...)).stdout
	}

	assert.Equal(t, "true", lock("is-empty"), "a project that does not pin is left alone")

	lock("--create")
	digest, err := crane.Digest(world.address + "/busybox:1")
	require.NoError(t, err)
	assert.Contains(t, read(t, p.path("images/layerproof.lock")), digest)
	assert.Equal(t, "true", lock("is-empty"))

	p.put("images/Dockerfile", "FROM scratch\n")
	lock()
	assert.NotContains(t, read(t, p.path("images/layerproof.lock")), digest)
}

func TestErrorsHaveTheUsersPathsAndDaggersFlags(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, "-- notes.txt --\nnothing to build\n")

	messages := []string{p.refused("check"), p.ask("run failures"), p.refused("plan --file=sub/layerproof.yaml")}
	for _, message := range messages {
		assert.Contains(t, message, "--source")
	}

	p.write("-- Dockerfile --\nFROM BUSYBOX\n")
	p.run(2, "--locked")
	stored := read(t, p.out, "report.json")
	assert.Contains(t, stored, "dagger call lock --create")

	messages = append(messages, stored, p.refused("size --archive=notes.txt"), p.ask("verification --ref=BUSYBOX --contract=notes.txt summary"))
	for _, message := range messages {
		assert.NotRegexp(t, "/scratch|[A-Z2-7]{26}/|`layerproof | -f\\b", message)
	}
}

func TestAnImageIsPushedByDigestAndThenPromoted(t *testing.T) {
	t.Parallel()
	daggerProject(t, "")
	p, registry := withRegistry(t, true, strangersProject)
	repo := registry.address + "/theirs"
	commit := strings.Repeat("a", 40)

	call := func(chain string) string {
		head := fmt.Sprintf("call --annotation=team=web --source-annotations with-service --address=%s --service=tcp://%[1]s ", registry.address)
		return p.exits(0, p.inWorkspace(strings.Fields(head+chain)...)).stdout
	}

	checkout := "with-checkout --repository=https://git.example/theirs.git --dirty=false --commit=" + commit
	pushed := strings.TrimSpace(call(checkout + " run publish --no-tags --tag=" + repo + ":1"))
	manifest, err := crane.Manifest(pushed)
	require.NoError(t, err)
	assert.Contains(t, string(manifest), `"org.opencontainers.image.revision":"`+commit)
	assert.Contains(t, string(manifest), `"team":"web"`)
	_, err = crane.Digest(repo + ":1")
	require.Error(t, err)

	promoted := call("promote --ref=" + pushed + " --tag=" + repo + ":stable")
	digest, err := crane.Digest(repo + ":stable")
	require.NoError(t, err)
	assert.Equal(t, repo+"@"+digest, pushed)
	assert.Equal(t, repo+":stable@"+digest+"\n", promoted)
}

func TestScaffoldWithNothingToFindAdvisesSource(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, "")

	assert.Contains(t, p.exits(1, p.inWorkspace("call", "scaffold")).stderr, "name the folder that has them with --source")
}

func TestScaffoldWritesAProjectThatPasses(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, "-- Dockerfile --\nFROM scratch\nCOPY note /\n-- note --\ntheir note\n")

	p.exits(0, p.inWorkspace("-y", "call", "scaffold"))
	assert.FileExists(t, p.path("layerproof.yaml"))
	assert.Regexp(t, `(?s)  pass .*PASS .*checks passed`, p.exits(0, p.inWorkspace("call", "--unfold", "check")).stdout)
}
