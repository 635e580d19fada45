package e2e_test

import (
	"crypto/rand"
	"encoding/pem"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

func (p *project) plan(args ...string) *report.Plan {
	p.t.Helper()
	return decode[report.Plan](p.t, p.exits(0, p.do("plan", append(args, "--format=json")...)).stdout)
}

// why gives the text of the why of a step of app, which it must have.
func (r result) why(line int) string {
	r.t.Helper()
	step := r.step("app", line)
	require.NotNil(r.t, step.Why, "line %d is %s", line, step.Status)
	return step.Why.Text
}

const wideCopyProject = `
-- layerproof.yaml --
version: 1
name: why-NONCE
images:
  app: {dockerfile: Dockerfile}
-- Dockerfile --
FROM BUSYBOX
ARG API_TOKEN
RUN echo NONCE > /first
COPY . /app
RUN head -c 100000 /dev/zero > /installed; true || npm ci
-- package.json --
{}
-- README.md --
one
`

func TestARunLeadsWithTheRootCauseAndWhatToDo(t *testing.T) {
	t.Parallel()
	p := newProject(t, wideCopyProject)
	first := p.run(0)
	assert.Equal(t, "there is no earlier run", first.why(5))
	assert.Nil(t, first.step("app", 1).Why)

	p.put("README.md", "two\n")
	p.put("debug.log", "started\n")
	r := p.run(0)
	assert.Nil(t, r.step("app", 3).Why)
	assert.Equal(t, "README.md changed, debug.log was added", r.why(4))
	assert.Equal(t, "it follows line 4, which ran", r.why(5))

	require.Len(t, r.Causes, 1)
	cause := r.Causes[0]
	assert.Equal(t, []any{4, "COPY . /app", 2}, []any{cause.Line, cause.Instruction, cause.Steps})
	assert.InDelta(t, *r.step("app", 4).Seconds+*r.step("app", 5).Seconds, cause.Seconds, 1e-6)
	assert.Equal(t, *r.step("app", 4).Bytes+100000, cause.Bytes)
	assert.Equal(t, []string{
		"add **/*.log to .dockerignore, unless the build needs it",
		"copy only package.json before the install at line 5, and move the copy at Dockerfile:4 below it",
	}, cause.Advice)

	var lines []int
	var total float64
	for _, link := range r.Chain {
		total += link.Seconds
		if link.Line > 1 {
			lines = append(lines, link.Line)
		}
	}
	assert.Equal(t, []int{4, 5}, lines)
	assert.InEpsilon(t, r.Seconds, total, 0.25, "the chain accounts for the run")
}

func TestABaselineTakesThePlaceOfTheLastRun(t *testing.T) {
	t.Parallel()
	p := newProject(t, wideCopyProject)
	p.put(".dockerignore", "*.json\n")
	before, after := rand.Text(), rand.Text()

	p.run(0, "--build-arg=API_TOKEN="+before)
	first := read(t, p.out, "report.json")
	p.put("first.json", first)

	r := p.run(0, "--build-arg=API_TOKEN="+after)
	assert.Equal(t, "the argument API_TOKEN changed", r.why(3))
	for _, text := range []string{first, read(t, p.out, "report.json"), r.printed} {
		assert.NotContains(t, text, before)
		assert.NotContains(t, text, after)
	}

	// Against the last run, only the file has changed.
	p.put("README.md", "two\n")
	r = p.run(0, "--build-arg=API_TOKEN="+after, "--baseline=first.json")
	assert.Equal(t, "README.md changed; the argument API_TOKEN changed", r.why(4))

	p.put("broken.json", first[:len(first)/2])
	assert.Contains(t, p.exits(2, p.do("plan", "--baseline=broken.json")).all(), "broken.json is not a run's report")
}

func TestAReportOfTheFirstReleaseIsABaseline(t *testing.T) {
	t.Parallel()
	p := newProject(t, strings.Replace(wideCopyProject, "FROM BUSYBOX", "FROM BUSYBOX AS base", 1))
	stored := read(t, repository, "internal/testing/promises/testdata/v1/report.json")
	p.put("old.json", strings.ReplaceAll(stored, "linux/amd64", "linux/"+native))

	r := p.run(0, "--baseline=old.json")
	assert.Contains(t, r.why(3), "the instruction is new, or changed")
}

func TestAnEngineThatLostAStepIsToBlame(t *testing.T) {
	p := commandLineProject(t, wideCopyProject)
	layers := filepath.Join(t.TempDir(), "layers")
	p.run(0, "--cache-to=type=local,mode=max,dest="+layers)

	// The baseline is in the output folder, which the run takes over. Each cache folder has a private daemon of its own.
	onNewEngine := func(args ...string) result {
		p.env = []string{"BUILDKIT_HOST=", "LAYERPROOF_CACHE=" + t.TempDir()}
		return p.run(0, append(args, "--baseline", filepath.Join(p.out, "report.json"))...)
	}

	r := onNewEngine()
	assert.Equal(t, "nothing changed, so the engine's cache did not have it", r.why(3))
	assert.Equal(t, "it follows line 3, which ran", r.why(4))

	// To run the last step, the engine must fetch the layers of those before it. They did not run for that.
	p.put("README.md", "two\n")
	r = onNewEngine("--cache-from=type=local,src=" + layers)
	assert.Equal(t, report.Cached, r.step("app", 3).Status)
	assert.Equal(t, "README.md changed", r.why(4))
	assert.NotRegexp(t, `(?m)^ran .* app:3 `, r.printed)
}

func TestASecretsNewSaltAndTheCABundleAreNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
name: settings-NONCE
images:
  app: {dockerfile: Dockerfile}
-- Dockerfile --
FROM BUSYBOX
RUN echo NONCE > /first
RUN --mount=type=secret,id=token wc -c /run/secrets/token > /NONCE
`)
	p.env = []string{"TOKEN=" + rand.Text()}
	const secret = "--secret=id=token,env=TOKEN"
	p.run(0, secret)

	r := p.run(0, secret, "--rebuild")
	assert.Nil(t, r.step("app", 2).Why)
	assert.Contains(t, r.why(3), "it mounts a secret, and either --rebuild was given")
	assert.Empty(t, p.plan(secret).Causes, "the next run keeps that salt")

	server := httptest.NewTLSServer(nil)
	server.Close()
	p.put("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	assert.Equal(t, []string{"the CA bundle changed"}, causeTexts(p.run(0, secret, "--ca-bundle=ca.pem").Causes))
}
