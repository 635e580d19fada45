package checks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/leaks"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/words"
	"github.com/layerproof/layerproof/internal/yamlfile"
	"github.com/layerproof/layerproof/report"
)

// container has the settings that hold for a whole probe.
type container struct {
	Network  string          `yaml:"network" enum:"default none" doc:"none leaves only loopback. It is the default for a scenario."`
	ReadOnly bool            `yaml:"read_only" doc:"true makes the root file system read-only."`
	Files    map[string]file `yaml:"files" doc:"Files to bring in, by path: each a text, or {content or from, mode, owner}."`
}

func (*container) probe() {}

func (c *container) validate() error {
	for name := range c.Files {
		if !path.IsAbs(name) {
			return fmt.Errorf("files: %q is not an absolute path", name)
		}
		if c.ReadOnly && !strings.HasPrefix(name, "/dev/shm/") {
			return fmt.Errorf("files: %s cannot be written to a read-only root; put it under /dev/shm", name)
		}
	}
	return nil
}

type fileSpec struct {
	Content *string `yaml:"content"`
	From    string  `yaml:"from" doc:"A file, relative to the contract."`
	Mode    *mode   `yaml:"mode" doc:"The default is 0644."`
	Owner   owner   `yaml:"owner" doc:"The default is root."`
}

func (f *fileSpec) Validate() error {
	if (f.Content == nil) == (f.From == "") {
		return errors.New("a file needs exactly one of `content` and `from`")
	}
	return nil
}

type file struct{ spec fileSpec }

func (f *file) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind != yamlfile.Map {
		d.Decode(key, n, &f.spec.Content)
		return
	}
	if d.Decode(key, n, &f.spec); f.spec.From != "" {
		data, err := limits.ReadFile(d.Path(f.spec.From))
		if err != nil {
			d.Errorf(n.Line, "%q cannot be read: %v; paths are relative to this file", f.spec.From, problem.Cause(err))
		}
		f.spec.Content = new(string(data))
	}
}

func (*file) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.AnyScalar(), yamlfile.SchemaOf(fileSpec{}))
}

// process has the settings of a command.
type process struct {
	User            string            `yaml:"user" doc:"user or user:group. The default is the image's."`
	Env             map[string]string `yaml:"env" doc:"Variables to add to the image's."`
	Workdir         string            `yaml:"workdir" doc:"The default is the image's."`
	Timeout         duration          `yaml:"timeout" doc:"The default is 1m."`
	DropCaps        []capability      `yaml:"drop_capabilities" doc:"Capabilities to drop, or all."`
	NoNewPrivileges bool              `yaml:"no_new_privileges"`
}

// within fills in what a step leaves to its scenario.
func (p process) within(outer process) process {
	env := map[string]string{}
	maps.Copy(env, outer.Env)
	maps.Copy(env, p.Env)
	return process{
		User: cmp.Or(p.User, outer.User), Env: env, Workdir: cmp.Or(p.Workdir, outer.Workdir), Timeout: cmp.Or(p.Timeout, outer.Timeout),
		DropCaps: slices.Concat(outer.DropCaps, p.DropCaps), NoNewPrivileges: p.NoNewPrivileges || outer.NoNewPrivileges,
	}
}

// environment is the image's, as a container runtime would give it.
func (e *evaluation) environment() map[string]string {
	env := map[string]string{"PATH": e.searchPath()}
	for _, kv := range e.Image.OCI().Config.Config.Env {
		name, value, _ := strings.Cut(kv, "=")
		env[name] = value
	}
	return env
}

func (p process) script(e *evaluation, args []string, stdin string) *helper.Process {
	config := e.Image.OCI().Config.Config
	p = p.within(process{User: config.User, Workdir: config.WorkingDir, Env: e.environment()})
	script := &helper.Process{Args: args, User: p.User, Dir: p.Workdir, Stdin: stdin, Timeout: p.Timeout.orDefault(), NoNewPrivileges: p.NoNewPrivileges}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		script.Env = append(script.Env, name+"="+p.Env[name])
	}
	for n := range 64 {
		if slices.Contains(p.DropCaps, -1) || slices.Contains(p.DropCaps, capability(n)) {
			script.DropCaps = append(script.DropCaps, n)
		}
	}
	return script
}

// expectation is how a command must end.
type expectation struct {
	Exit   *exitCode  `yaml:"exit" doc:"The exit code, or nonzero, or any. The default is 0."`
	Stdout *textRules `yaml:"stdout"`
	Stderr *textRules `yaml:"stderr"`
}

type exitCode string

func (c *exitCode) UnmarshalText(text []byte) error {
	var n uint8
	if _, err := fmt.Sscan(string(text), &n); (err != nil || fmt.Sprint(n) != string(text)) && string(text) != "nonzero" && string(text) != "any" {
		return fmt.Errorf("%q is not an exit code from 0 to 255, nonzero or any", text)
	}
	*c = exitCode(text)
	return nil
}

func (x expectation) exit() helper.ExitCode {
	return helper.ExitCode(*cmp.Or(x.Exit, new(exitCode("0"))))
}

func (x expectation) test(o helper.Outcome) ([]breach, error) {
	var breaches []breach
	if want := x.exit(); !want.Allows(o.Exit) {
		breaches = append(breaches, breach{"exit code " + string(want), fmt.Sprint(o.Exit)})
	}
	for i, rules := range []*textRules{x.Stdout, x.Stderr} {
		if rules == nil {
			continue
		}
		name := [...]string{"stdout", "stderr"}[i]
		broken := rules.test([...][]byte{o.Stdout, o.Stderr}[i])
		if o.Truncated && (rules.needsAll() || broken != nil) {
			return nil, fmt.Errorf("the output is longer than the limit of %d MiB, so %s cannot be judged; have the command print less", helper.OutputCap>>20, name)
		}
		for _, b := range broken {
			breaches = append(breaches, breach{name + " " + b.expected, b.found})
		}
	}
	return breaches, nil
}

// act is an action of a probe, and how to judge it.
type act struct {
	helper.Action
	// label tells it from the others of a scenario, and goal is what it is to achieve.
	label, goal string
	expect      *expectation
}

func runAct(p *helper.Process, x expectation) act {
	return act{Action: helper.Action{Run: p}, goal: fmt.Sprintf("%s to start and to end within %s", filepath.Base(p.Args[0]), p.Timeout), expect: &x}
}

// perform runs the acts in one container. It judges them up to the first that falls short, since the rest build on it.
func (c *container) perform(e *evaluation, acts []act) error {
	var writes []act
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		f := c.Files[name].spec
		writes = append(writes, act{Action: helper.Action{Write: &helper.File{
			Path: name, Owner: string(f.Owner), Mode: uint32(*cmp.Or(f.Mode, new(mode(0o644)))), Content: []byte(*f.Content),
		}}})
	}
	acts = append(writes, acts...)
	var script helper.Probe
	for _, a := range acts {
		if a.expect != nil {
			a.Exit = a.expect.exit()
		}
		script.Actions = append(script.Actions, a.Action)
	}
	outcomes, err := e.Probe(e.ctx, e.result.Name, script, helper.Confinement{NoNetwork: c.Network == "none", ReadOnlyRoot: c.ReadOnly})
	if err != nil {
		return err
	}
	for _, o := range outcomes {
		e.result.Seconds += o.Elapsed.Seconds()
	}
	for i, a := range acts {
		if i >= len(outcomes) {
			return errors.New("the probe ended before its last step")
		}
		breaches, err := a.judge(e, outcomes[i])
		if err != nil {
			return fmt.Errorf("%s%w", a.label, err)
		}
		for n, b := range breaches {
			finding := report.Finding{Path: strings.TrimSuffix(a.label, ": "), Expected: b.expected, Found: b.found}
			if n == len(breaches)-1 {
				finding.Output = output(outcomes[i])
			}
			e.report(finding)
		}
		if breaches != nil {
			break
		}
	}
	return nil
}

func (a act) judge(e *evaluation, o helper.Outcome) ([]breach, error) {
	switch {
	case o.Error != "":
		return nil, errors.New(o.Error)
	case o.Foreign && e.Foreign():
		return nil, engine.ErrForeign
	case o.Unmet != "":
		return []breach{{a.goal, "that " + o.Unmet}}, nil
	case o.TimedOut:
		return []breach{{a.goal, "that it timed out, and stopped it"}}, nil
	case a.expect == nil:
		return nil, nil
	}
	return a.expect.test(o)
}

func output(o helper.Outcome) string {
	var parts []string
	for _, stream := range [][]byte{o.Stdout, o.Stderr} {
		if tail := words.Tail(leaks.Redact(string(stream[max(0, len(stream)-32<<10):])), 15); tail != "" {
			parts = append(parts, tail)
		}
	}
	return strings.Join(parts, "\n")
}
