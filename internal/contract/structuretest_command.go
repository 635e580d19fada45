package contract

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/layerproof/layerproof/internal/yamlfile"
)

type commandTest struct {
	Name           string      `yaml:"name"`
	Setup          []argv      `yaml:"setup"`
	Teardown       []argv      `yaml:"teardown"` // has no effect, as each test has a container of its own
	Env            []pair      `yaml:"envVars"`
	Command        testCommand `yaml:"command,required"`
	Args           argv        `yaml:"args"`
	ExitCode       int         `yaml:"exitCode"`
	ExpectedOutput []regex     `yaml:"expectedOutput"`
	ExcludedOutput []regex     `yaml:"excludedOutput"`
	ExpectedError  []regex     `yaml:"expectedError"`
	ExcludedError  []regex     `yaml:"excludedError"`

	// These come from containerRunOptions.
	defaults process
	files    map[string]file
}

// testCommand is a program, or in the first schema a list of a program and its arguments.
type testCommand struct {
	words  []string
	isList bool
}

func (c *testCommand) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	c.isList = n.Kind == yamlfile.List
	d.Decode(key, n, &c.words)
}

// structureTimeout is generous, since that tool has no time limit.
const structureTimeout = duration(10 * time.Minute)

func (t *commandTest) probe() {}

func (t *commandTest) subject() string {
	if len(t.Command.words) == 0 {
		return ""
	}
	return t.Command.words[0]
}

func (t *commandTest) Validate() error {
	if t.Command.isList && t.Args != nil {
		return errors.New("a command that is a list takes no `args`; put them in the list")
	}
	for _, setup := range t.Setup {
		if err := needs("setup", len(setup)); err != nil {
			return err
		}
	}
	return needs("command", len(t.Command.words))
}

func (t *commandTest) evaluate(e *evaluation) error {
	env := variablesWith(e, t.Env)
	p := t.defaults.within(process{Env: env, Timeout: structureTimeout})

	var actions []action
	for i, setup := range t.Setup {
		a := runAction(p.script(e, setup, ""), expectation{})
		a.label = fmt.Sprintf("setup %d: ", i+1)
		actions = append(actions, a)
	}

	args := slices.Concat(t.Command.words, []string(t.Args))
	for i, arg := range args {
		args[i] = env.expand(arg)
	}
	actions = append(actions, runAction(p.script(e, args, ""), expectation{
		Exit:   new(exitCode(strconv.Itoa(t.ExitCode))),
		Stdout: &textRules{Matches: t.ExpectedOutput, NotMatches: t.ExcludedOutput},
		Stderr: &textRules{Matches: t.ExpectedError, NotMatches: t.ExcludedError},
	}))

	c := container{Files: t.files}
	return c.perform(e, actions)
}
