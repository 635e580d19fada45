package e2e_test

import (
	"crypto/rand"
	"maps"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// runWorkflow runs those of the named jobs that the event starts, in this order, and gives their names.
func (g *github) runWorkflow(text string, order ...string) (ran []string) {
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct {
			If, Needs string
			Strategy  struct {
				Matrix struct{ Include []map[string]string }
			}
			Steps []runnerStep
		}
	}
	require.NoError(g.t, yaml.Unmarshal([]byte(text), &workflow))
	require.Len(g.t, workflow.Jobs, len(order))
	g.startRun()

	done := map[string]bool{"": true}
	for _, name := range order {
		job := workflow.Jobs[name]
		if !done[job.Needs] || !g.event.holds(job.If) {
			continue
		}

		matrix := job.Strategy.Matrix.Include
		if matrix == nil {
			matrix = []map[string]string{nil}
		}
		for i, row := range matrix {
			context := values{"github.job": name, "strategy.job-total": strconv.Itoa(len(matrix)), "strategy.job-index": strconv.Itoa(i)}
			for key, value := range row {
				context["matrix."+key] = value
			}
			for key, value := range workflow.Env {
				context["env."+key] = value
			}

			j := g.startJob(context)
			require.Zero(g.t, j.runSteps(job.Steps, maps.Clone(j.context)), "job %s: %s", name, j.all())
		}

		done[name] = true
		ran = append(ran, name)
	}
	return ran
}

// The example runs as it is written, but for its signature: keyless signing needs GitHub and Sigstore.
func TestTheExampleWorkflow(t *testing.T) {
	t.Parallel()
	workflow := read(t, repository, "examples/release.yml")
	workflow = regexp.MustCompile(`(?m)^ *(sign: true|--verify-.*)\n`).ReplaceAllString(workflow, "")

	runExampleWorkflow(commandLineProject(t, smallProject), workflow)
}

// The same with a key in place of the job's identity. Its last job promotes only what has the signature.
func TestTheExampleWorkflowSignedWithAKey(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, smallProject)
	key := p.withCosign()

	workflow := read(t, repository, "examples/release.yml")
	for pattern, text := range map[string]string{
		`sign: true`:           "sign: " + key + ".key",
		`--require-contract`:   `"--require-contract\n--no-transparency-log"`,
		`--verify-identity=.*`: "--verify-key=" + key + ".pub",
		`--verify-issuer=.*`:   "--no-transparency-log",
	} {
		require.Regexp(t, pattern, workflow)
		workflow = regexp.MustCompile(pattern).ReplaceAllLiteralString(workflow, text)
	}

	release := runExampleWorkflow(p, workflow)
	p.must(filepath.Join(*registryTools, "cosign"), "verify", "--key="+key+".pub", "--insecure-ignore-tlog", release)
}

// runExampleWorkflow takes a change from its pull request to its release, and gives the reference that users pull.
func runExampleWorkflow(p *project, workflow string) string {
	t := p.t
	registry, password := newServer(false), rand.Text()
	t.Cleanup(registry.Close)
	registry.requirePassword("ci", password)
	login := crane.WithAuth(&authn.Basic{Username: "ci", Password: password})

	// skopeo, which the workflow calls, must be told that this registry has no TLS.
	p.put(".config/containers/registries.conf", "[[registry]]\nlocation = \""+registry.address+"\"\ninsecure = true\n")
	p.env = append(p.env, "HOME="+p.dir)
	workflow = strings.ReplaceAll(workflow, "registry.example", registry.address)
	image := registry.address + "/team/app"

	g := newGitHub(p)
	run := func(event values) []string {
		maps.Copy(g.event, event)
		return g.runWorkflow(workflow, "check", "build", "publish", "promote")
	}

	base := p.commitAll()
	p.put("files/second", "")
	head := p.commitAll()
	pr := g.openPullRequest(base, head)
	require.Equal(t, []string{"check"}, run(values{"github.event_name": "pull_request"}))
	pr.with(func() { assert.Len(t, pr.comments, 1) })
	assert.Empty(t, registry.seen("/v2/"))

	g.metadata = map[string]string{"labels": "org.opencontainers.image.revision=" + head, "tags": image + ":1.0.0\n" + image + ":latest"}
	require.Equal(t, []string{"build", "publish"}, run(values{
		"github.event_name": "push", "github.ref": "refs/heads/main", "github.sha": head,
		"github.event.pull_request.number": "", "github.event.pull_request.base.sha": "",
		"vars.REGISTRY_USER": "ci", "secrets.REGISTRY_PASSWORD": password,
	}))
	digest, err := crane.Digest(image+":sha-"+head, login)
	require.NoError(t, err)

	require.Equal(t, []string{"promote"}, run(values{"github.ref": "refs/tags/v1.0.0", "github.ref_type": "tag"}))
	for _, tag := range []string{"1.0.0", "latest"} {
		promoted, err := crane.Digest(image+":"+tag, login)
		require.NoError(t, err)
		assert.Equal(t, digest, promoted, tag)
	}

	for _, architecture := range []string{"amd64", "arm64"} {
		config, err := crane.Config(image+":1.0.0", login, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: architecture}))
		require.NoError(t, err)
		assert.Contains(t, string(config), `"org.opencontainers.image.revision":"`+head+`"`)
	}
	return image + ":1.0.0"
}
