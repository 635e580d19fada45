package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

var expression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)

// job is what the action's own steps left. The steps that use another action are GitHub's, and are not run.
type job struct {
	outcome
	outputs map[string]string
	summary string
}

func (p *project) action(temp string, context map[string]string) job {
	var action struct {
		Inputs  map[string]struct{ Default string }
		Outputs map[string]struct{ Value string }
		Runs    struct {
			Steps []struct {
				ID, Run, If string
				Env         map[string]string
			}
		}
	}
	require.NoError(p.t, yaml.Unmarshal([]byte(read(p.t, repository, "action.yml")), &action))
	for name, input := range action.Inputs {
		if _, given := context["inputs."+name]; !given {
			context["inputs."+name] = input.Default
		}
	}
	expand := func(text string) string {
		return expression.ReplaceAllStringFunc(text, func(use string) string { return context[expression.FindStringSubmatch(use)[1]] })
	}
	j, files, runner := job{outputs: map[string]string{}}, p.t.TempDir(), *p
	require.NoError(p.t, os.WriteFile(filepath.Join(files, "summary"), nil, 0o600))
	for _, step := range action.Runs.Steps {
		if step.Run == "" || j.exit != 0 {
			continue
		}
		require.NotContains(p.t, step.Run, "${{", "an input must not become shell text")
		require.Empty(p.t, step.If)
		output := filepath.Join(files, step.ID)
		require.NoError(p.t, os.WriteFile(output, nil, 0o600))
		runner.env = []string{
			"GITHUB_ACTION_PATH=" + repository, "GITHUB_WORKSPACE=" + p.dir, "GITHUB_OUTPUT=" + output, "GITHUB_STEP_SUMMARY=" + filepath.Join(files, "summary"),
			"RUNNER_TEMP=" + temp, "RUNNER_ARCH=X64",
		}
		for name, value := range step.Env {
			runner.env = append(runner.env, name+"="+expand(value))
		}
		o := runner.exec("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
		j.outcome = outcome{o.exit, j.stdout + o.stdout, j.stderr + o.stderr}
		for line := range strings.Lines(read(p.t, output)) {
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			context["steps."+step.ID+".outputs."+name] = value
		}
	}
	for name, output := range action.Outputs {
		j.outputs[name] = expand(output.Value)
	}
	j.summary = read(p.t, files, "summary")
	return j
}

func TestTheActionsOwnSteps(t *testing.T) {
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
-- my images/contract.yaml --
version: 1
checks:
  - {content: /text, equals: "${{ TEXT }}"}
  - absent: /taboo
`)
	p.must("sh", "-ec", "cp /bin/busybox 'my images' && git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm first")
	temp := t.TempDir()
	run := func(more ...string) job {
		context := map[string]string{
			"inputs.source": "my images", "inputs.images": "app\n", "inputs.build-args": "TEXT=" + awkward + "\n\n",
			"inputs.engine": map[bool]string{true: "dagger", false: "buildkit"}[p.dagger],
		}
		for i := 0; i < len(more); i += 2 {
			context[more[i]] = more[i+1]
		}
		return p.action(temp, context)
	}
	j := run()
	require.Zero(t, j.exit, j.all())
	assert.Equal(t, "true", j.outputs["passed"])
	archives := *decode[map[string]string](t, j.outputs["archives"])
	require.Len(t, archives, 1)
	img := openImage(t, archives["app"])
	assert.Equal(t, awkward+"\n", fileOf(t, img, "/text"))
	assert.JSONEq(t, `{"app": {"linux/`+native+`": "`+img.OCI().Descriptor.Digest.String()+`"}}`, j.outputs["digests"])
	assert.NoFileExists(t, p.path("injected"))
	assert.Contains(t, j.summary, "PASS")
	assert.Contains(t, p.must("find", temp, "-path", "*/cache/mounts/*"), "/npm-")

	editKeepingTime := func(from, to string) {
		p.edit("my images/Dockerfile", from, to)
		require.NoError(t, os.Chtimes(p.path("my images/Dockerfile"), longAgo, longAgo))
	}
	editKeepingTime("ARG", "COPY busybox /grown\nARG")
	j = run("inputs.compare", "true", "inputs.compare-flags", "--runs=1\n--max-size-increase=5%", "github.event.pull_request.base.sha", strings.TrimSpace(p.must("git", "rev-parse", "HEAD")))
	assert.Equal(t, 1, j.exit, j.all())
	assert.Regexp(t, `restored [1-9]`, j.stdout)
	assert.Contains(t, j.summary, "1 gate fired")

	editKeepingTime("/grown", "/taboo") // and the size
	j = run()
	assert.Equal(t, []any{1, "false"}, []any{j.exit, j.outputs["passed"]})
	assert.Contains(t, j.stdout, "::error file=my images/contract.yaml,line=4")
	assert.FileExists(t, filepath.Join(j.outputs["out"], "report.html"))
}
