package e2e_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/dockertest"
	"github.com/layerproof/layerproof/report"
)

// action runs a job whose only step is the Action, on the suite's engine.
func (g *github) action(inputs ...map[string]string) *runnerJob {
	with := map[string]string{"engine": "buildkit"}
	if g.project.dagger {
		with["engine"] = "dagger"
	}
	for _, more := range inputs {
		maps.Copy(with, more)
	}

	g.startRun()
	j := g.startJob(nil)
	j.useAction(with)
	return j
}

func (p *project) gitCommand(args ...string) string {
	p.t.Helper()
	identity := []string{"-c", "user.name=test", "-c", "user.email=test@example.invalid"}
	return strings.TrimSpace(p.must("git", append(identity, args...)...))
}

// commitAll gives the new commit.
func (p *project) commitAll() string {
	p.gitCommand("init", "--quiet", "--initial-branch=main")
	p.gitCommand("add", ".")
	p.gitCommand("commit", "--quiet", "--message=a change")
	return p.gitCommand("rev-parse", "HEAD")
}

func TestTheActionBuildsComparesAndFails(t *testing.T) {
	t.Parallel()
	const awkward = `a, "b" $(touch injected); 'c'`
	p := newProject(t, `
-- my images/layerproof.yaml --
version: 1
name: pNONCE
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml}
  other: {dockerfile: Dockerfile}
-- my images/Dockerfile --
FROM scratch
COPY busybox /bin/
SHELL ["/bin/busybox", "sh", "-c"]
ARG TEXT
RUN mkdir -p $npm_config_cache && echo kept > $npm_config_cache/x && echo "$TEXT" > /text
RUN --mount=type=secret,id=key,required --mount=type=secret,id=token,required cd /run/secrets && /bin/busybox sha256sum key token > /sums
-- my images/contract.yaml --
version: 1
checks:
  - {content: /text, equals: "${{ TEXT }}"}
  - absent: /taboo
`)
	p.must("cp", "/bin/busybox", "my images")
	first := p.commitAll()

	token, key := rand.Text()+"==", "first \"line\"\n\n"+rand.Text()+"\n"
	inputs := map[string]string{
		"source":     "my images",
		"images":     "app\n",
		"build-args": "TEXT=" + awkward + "\n\n",
		"secrets":    "token=" + token + "\n\n\"key=" + strings.ReplaceAll(key, `"`, `""`) + "\"\n",
		"labels":     "org.opencontainers.image.url=https://example.invalid/a?b=c\norg.opencontainers.image.description=" + awkward + "\napp:own=",
	}
	g := newGitHub(p)

	j := g.action(inputs)
	require.Zero(t, j.exit, j.all())
	assert.Equal(t, "true", j.outputs["passed"])
	assert.Contains(t, j.summary(), "PASS")
	assert.Equal(t, []string{"layerproof"}, g.artifactNames())
	assert.NoFileExists(t, filepath.Join(g.artifacts, "layerproof/images/app.tar"))
	assert.NoFileExists(t, p.path("injected"))
	assert.NotContains(t, j.all(), token)

	archives := *decode[map[string]string](t, j.outputs["archives"])
	require.Len(t, archives, 1)
	img := openImage(t, archives["app"])
	digest := img.OCI().Descriptor.Digest.String()
	assert.JSONEq(t, `{"app": {"linux/`+native+`": "`+digest+`"}}`, j.outputs["digests"])
	assert.JSONEq(t, `{"app": "`+digest+`"}`, j.outputs["index-digests"])
	assert.Equal(t, awkward+"\n", fileOf(t, img, "/text"))
	assert.Equal(t, fmt.Sprintf("%x  key\n%x  token\n", sha256.Sum256([]byte(key)), sha256.Sum256([]byte(token))), fileOf(t, img, "/sums"))
	assert.Equal(t, map[string]string{
		"org.opencontainers.image.url":         "https://example.invalid/a?b=c",
		"org.opencontainers.image.description": awkward,
		"own":                                  "",
	}, img.OCI().Config.Config.Labels)

	editKeepingTime := func(from, to string) {
		p.edit("my images/Dockerfile", from, to)
		require.NoError(t, os.Chtimes(p.path("my images/Dockerfile"), longAgo, longAgo))
	}
	editKeepingTime("ARG", "COPY busybox /grown\nARG")
	g.event["github.event.pull_request.base.sha"] = first
	j = g.action(inputs, map[string]string{"compare": "true", "compare-flags": "--runs=1\n--max-size-increase=5%"})
	assert.Equal(t, 1, j.exit, j.all())
	assert.Regexp(t, `restored [1-9]`, j.stdout)
	assert.Contains(t, j.summary(), "1 gate fired")

	editKeepingTime("/grown", "/taboo") // and the size
	j = g.action(inputs)
	assert.Equal(t, 1, j.exit, j.all())
	assert.Equal(t, "false", j.outputs["passed"])
	assert.Contains(t, j.stdout, "::error file=my images/contract.yaml,line=4")
	assert.FileExists(t, filepath.Join(g.artifacts, "layerproof/report.html"))
}

const smallProject = `
-- layerproof.yaml --
version: 1
name: pNONCE
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml, platforms: [linux/amd64, linux/arm64]}
-- Dockerfile --
FROM scratch
COPY files /
-- files/first --
NONCE
-- contract.yaml --
version: 1
checks:
  - absent: /taboo
`

// requirePassword makes a registry refuse all other users.
func (s *server) requirePassword(user, password string) {
	s.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if u, p, _ := r.BasicAuth(); u != user || p != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestTheActionPublishesOnlyWhatPassed(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, smallProject)
	password := rand.Text()
	s.requirePassword("ci", password)
	published := func(tag string) string {
		digest, _ := crane.Digest(s.address+"/app:"+tag, crane.WithAuth(&authn.Basic{Username: "ci", Password: password}))
		return digest
	}

	g := newGitHub(p)
	inputs := map[string]string{"publish": "true", "cache": "false", "tags": s.address + "/app:1\n" + s.address + "/app:latest"}

	j := g.action(inputs)
	assert.Equal(t, 2, j.exit, j.all())
	assert.Contains(t, j.summary(), "could not be published")
	unpublished := j.outputs["index-digests"]

	g.logIn(s.address, "ci", password)
	j = g.action(inputs, map[string]string{"cache": "true"})
	require.Zero(t, j.exit, j.all())
	digest := published("1")
	assert.Equal(t, digest, published("latest"))
	assert.JSONEq(t, `{"app": "`+digest+`"}`, j.outputs["index-digests"])
	assert.Regexp(t, `^\{"app":"sha256:\w{64}"\}$`, unpublished)
	assert.Contains(t, j.summary(), "/app:latest@"+digest)

	p.put("files/taboo", "")
	j = g.action(inputs, map[string]string{"cache": "true"})
	assert.Equal(t, 1, j.exit, j.all())
	assert.Equal(t, digest, published("latest"))

	r := decode[report.Run](t, read(t, j.outputs["out"], "report.json"))
	require.NotEmpty(t, r.Causes)
	assert.Contains(t, j.summary(), "files/taboo", "the last job's report is the baseline")
}

func TestTheActionLoadsIntoDocker(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, smallProject)
	programs := filepath.Join(repository, ".cache/docker")
	daemon := dockertest.Start(t, programs)
	p.env = []string{"DOCKER_HOST=" + daemon.Host(), "PATH=" + programs + ":" + os.Getenv("PATH")}

	j := newGitHub(p).action(map[string]string{"load": "true", "platforms": "linux/" + native, "tags": "localhost/app:1, localhost/app:2"})
	require.Zero(t, j.exit, j.all())

	loaded := daemon.Must(t, "images", "--format", "{{.Repository}}:{{.Tag}}")
	assert.ElementsMatch(t, []string{"localhost/app:1", "localhost/app:2"}, strings.Fields(loaded))
}

func TestUsesOfTheActionDoNotCollide(t *testing.T) {
	t.Parallel()
	g := newGitHub(commandLineProject(t, smallProject))
	use := func(j *runnerJob) string {
		require.Zero(t, j.useAction(map[string]string{"engine": "buildkit", "platforms": "linux/amd64"}), j.all())
		return j.outputs["out"]
	}

	j := g.startJob(nil)
	first, second := use(j), use(j)
	assert.NotEqual(t, first, second)
	assert.FileExists(t, filepath.Join(first, "report.json"))

	use(g.startJob(values{"github.job": "other"}))
	use(g.startJob(values{"github.job": "matrix", "strategy.job-total": "2", "strategy.job-index": "0"}))
	use(g.startJob(values{"github.job": "matrix", "strategy.job-total": "2", "strategy.job-index": "1"}))
	assert.ElementsMatch(t, []string{"layerproof", "layerproof-2", "layerproof-other-0", "layerproof-0", "layerproof-1"}, g.artifactNames())
}

func TestTheActionRefusesBadInputs(t *testing.T) {
	t.Parallel()
	g := newGitHub(commandLineProject(t, smallProject))
	secret := rand.Text()

	for _, c := range []struct {
		inputs map[string]string
		want   string
	}{
		{map[string]string{"engine": "docker"}, "takes dagger or buildkit"},
		{map[string]string{"publish": "yes"}, "publish takes true or false"},
		{map[string]string{"upload-archives": ""}, "upload-archives takes true or false"},
		{map[string]string{"join": "a-*"}, "Give publish: true"},
		{map[string]string{"join": "a-*", "publish": "true"}, "No artifact with a report matches"},
		{map[string]string{"join": "a-*", "promote": "a"}, "join or promote"},
		{map[string]string{"promote": "a", "sign": "true"}, "where the image is published"},
		{map[string]string{"secrets": "key=first line\n" + secret}, "is not ID=VALUE"},
		{map[string]string{"secrets": `"key=` + secret}, "no closing quote"},
		{map[string]string{"secrets": `"key=a"` + secret}, "goes on after its closing quote"},
	} {
		j := g.action(c.inputs)
		assert.Equal(t, 2, j.exit, c.want)
		assert.Equal(t, "false", j.outputs["passed"], c.want)
		assert.Contains(t, j.stdout, c.want)
		assert.NotContains(t, j.all(), secret)
	}
}

// The function that Dagger's half of the Action uses to hand `docker login` on, with a credential helper of each kind.
func TestTheActionAsksCredentialHelpers(t *testing.T) {
	t.Parallel()
	password, token := rand.Text(), rand.Text()
	p := commandLineProject(t, `
-- config.json --
{"auths": {"a.invalid": {}, "gone.invalid": {}}, "credsStore": "store", "credHelpers": {"b.invalid": "cloud"}}
-- docker-credential-store --
#!/bin/sh
[ "$1 $(cat)" = "get a.invalid" ] && echo '{"Username": "ci", "Secret": "`+password+`"}'
-- docker-credential-cloud --
#!/bin/sh
[ "$1 $(cat)" = "get b.invalid" ] && echo '{"Username": "<token>", "Secret": "`+token+`"}'
`)
	p.must("chmod", "+x", "docker-credential-store", "docker-credential-cloud")
	p.env = []string{"DOCKER_CONFIG=" + p.dir, "PATH=" + p.dir + ":" + os.Getenv("PATH"), "WORK=" + t.TempDir(), "private=" + t.TempDir()}

	config := p.must("bash", "-eo", "pipefail", "-c", `source "$0/common.sh"; source "$0/dagger.sh"; cat "$private/config.json"`, filepath.Join(repository, "action"))

	auths := decode[struct{ Auths map[string]authn.AuthConfig }](t, config).Auths
	assert.Equal(t, "ci", auths["a.invalid"].Username)
	assert.Equal(t, password, auths["a.invalid"].Password)
	assert.Equal(t, token, auths["b.invalid"].IdentityToken)
	assert.Empty(t, auths["gone.invalid"].Password)
}

func TestTheActionPullsWithDockersLogin(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, `
-- Dockerfile --
FROM REGISTRY/private:1
`)
	pushIndex(t, s.address+"/private:1", "private")
	password := rand.Text()
	s.requirePassword("ci", password)

	inputs := map[string]string{"cache": "false", "labels": "a=b"}
	if p.dagger {
		inputs["flags"] = "with-service\n--address=" + s.address + "\n--service=tcp://" + s.address
	}
	g := newGitHub(p)
	assert.NotZero(t, g.action(inputs).exit)

	g.logIn(s.address, "ci", password)
	j := g.action(inputs)
	assert.Zero(t, j.exit, j.all())
	assert.NotContains(t, j.all(), password)
}
