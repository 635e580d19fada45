package e2e_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// This file runs the steps of a GitHub job as GitHub's runner does. The Action's own steps run for real. Those that use
// another's action get the stand-ins in runner_actions_test.go.

// values are the contexts of GitHub's expressions, by dotted names such as "inputs.engine".
type values map[string]string

var expression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)

func (v values) expand(text string) string {
	return expression.ReplaceAllStringFunc(text, func(use string) string {
		return v[expression.FindStringSubmatch(use)[1]]
	})
}

func (v values) expandAll(texts map[string]string) map[string]string {
	expanded := map[string]string{}
	for name, text := range texts {
		expanded[name] = v.expand(text)
	}
	return expanded
}

// holds evaluates a condition. It knows ||, &&, == and != on names and strings, and always().
func (v values) holds(condition string) bool {
	if left, right, ok := strings.Cut(condition, " || "); ok {
		return v.holds(left) || v.holds(right)
	}
	if left, right, ok := strings.Cut(condition, " && "); ok {
		return v.holds(left) && v.holds(right)
	}
	if name, text, ok := strings.Cut(condition, " == "); ok {
		return v[name] == strings.Trim(text, "'")
	}
	if name, text, ok := strings.Cut(condition, " != "); ok {
		return v[name] != strings.Trim(text, "'")
	}
	return condition == "" || condition == "always()" || v[condition] != ""
}

type runnerStep struct {
	ID, If, Uses, Run string
	With, Env         map[string]string
	ContinueOnError   bool `yaml:"continue-on-error"`
}

// github is what lasts from one job to the next.
type github struct {
	t       *testing.T
	project *project
	// event holds the values that start with "github.", and whatever else every job shares.
	event             values
	temp              string
	caches, artifacts string
	// cacheKeys are those that were saved, the newest first.
	cacheKeys []string
	// metadata is the output of docker/metadata-action.
	metadata map[string]string
}

func newGitHub(p *project) *github {
	g := &github{t: p.t, project: p, temp: p.t.TempDir(), caches: p.t.TempDir()}
	g.event = values{"github.job": "images", "github.run_id": "0", "github.run_attempt": "1", "github.repository": "team/app"}
	g.startRun()
	return g
}

// startRun begins a run of a workflow, which has artifacts of its own.
func (g *github) startRun() {
	id, err := strconv.Atoi(g.event["github.run_id"])
	require.NoError(g.t, err)

	g.event["github.run_id"] = strconv.Itoa(id + 1)
	g.artifacts = g.t.TempDir()
}

// runnerJob is one job, on a runner of its own.
type runnerJob struct {
	outcome
	github  *github
	context values
	files   string
	// outputs are those of the last use of the Action.
	outputs map[string]string
}

func (g *github) startJob(context values) *runnerJob {
	// Every runner has its temporary folder at the same path, which a saved cache depends on.
	require.NoError(g.t, os.RemoveAll(g.temp))
	require.NoError(g.t, os.Mkdir(g.temp, 0o755))

	j := &runnerJob{github: g, context: values{"strategy.job-total": "1", "strategy.job-index": "0"}, files: g.t.TempDir()}
	maps.Copy(j.context, g.event)
	maps.Copy(j.context, context)
	require.NoError(g.t, os.WriteFile(filepath.Join(j.files, "summary"), nil, 0o600))
	return j
}

func (j *runnerJob) summary() string { return read(j.github.t, j.files, "summary") }

// useAction runs the Action as a step with these inputs, and gives its exit code.
func (j *runnerJob) useAction(with map[string]string) int {
	t := j.github.t
	var action struct {
		Inputs  map[string]struct{ Default string }
		Outputs map[string]struct{ Value string }
		Runs    struct{ Steps []runnerStep }
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, repository, "action.yml")), &action))

	context := maps.Clone(j.context)
	for name, input := range action.Inputs {
		context["inputs."+name] = j.context.expand(input.Default)
	}
	for name, value := range with {
		require.Contains(t, action.Inputs, name)
		context["inputs."+name] = value
	}

	j.exit = j.runSteps(action.Runs.Steps, context)

	j.outputs = map[string]string{}
	for name, output := range action.Outputs {
		j.outputs[name] = context.expand(output.Value)
	}
	return j.exit
}

// runSteps gives the exit code of the first step that failed.
func (j *runnerJob) runSteps(steps []runnerStep, context values) (exit int) {
	for _, step := range steps {
		stopped := exit != 0 && !strings.Contains(step.If, "always()")
		if stopped || !context.holds(step.If) {
			context["steps."+step.ID+".outcome"] = "skipped"
			continue
		}

		code, outputs := j.runStep(step, context)
		for name, value := range outputs {
			context["steps."+step.ID+".outputs."+name] = value
		}

		if code == 0 {
			context["steps."+step.ID+".outcome"] = "success"
			continue
		}
		context["steps."+step.ID+".outcome"] = "failure"
		if exit == 0 && !step.ContinueOnError {
			exit = code
		}
	}
	return exit
}

func (j *runnerJob) runStep(step runnerStep, context values) (exit int, outputs map[string]string) {
	if step.Uses != "" {
		return j.use(step.Uses, context.expandAll(step.With))
	}

	t, p := j.github.t, *j.github.project
	require.NotContains(t, step.Run, "${{", "a value must not become shell text")
	output := filepath.Join(t.TempDir(), "output")
	require.NoError(t, os.WriteFile(output, nil, 0o600))

	p.env = append(slices.Clone(p.env),
		"GITHUB_ACTION_PATH="+repository, "GITHUB_WORKSPACE="+p.dir, "GITHUB_WORKFLOW=Images",
		"GITHUB_OUTPUT="+output, "GITHUB_STEP_SUMMARY="+filepath.Join(j.files, "summary"),
		"RUNNER_TEMP="+j.github.temp, "RUNNER_ARCH=X64")
	for _, name := range []string{"job", "run_id", "run_attempt", "repository", "sha", "api_url", "server_url"} {
		p.env = append(p.env, "GITHUB_"+strings.ToUpper(name)+"="+context["github."+name])
	}
	for name, value := range context {
		if variable, ok := strings.CutPrefix(name, "env."); ok {
			p.env = append(p.env, variable+"="+value)
		}
	}
	for name, value := range context.expandAll(step.Env) {
		p.env = append(p.env, name+"="+value)
	}

	o := p.exec("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
	j.stdout += o.stdout
	j.stderr += o.stderr
	return o.exit, parseOutputs(read(t, output))
}

// parseOutputs reads NAME=VALUE, and NAME<<END with the lines up to END.
func parseOutputs(text string) map[string]string {
	outputs := map[string]string{}
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")

		if name, value, ok := strings.Cut(line, "="); ok {
			outputs[name] = value
			continue
		}
		name, end, _ := strings.Cut(line, "<<")
		outputs[name], text, _ = strings.Cut(text, "\n"+end+"\n")
	}
	return outputs
}
