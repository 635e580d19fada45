package checks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

type scenario struct {
	common
	container
	process
	Steps []step `yaml:"scenario,required" doc:"Steps that run in order in one container. The check's user, env and so on are their defaults."`
}

// A mover is one sort of step.
type mover interface {
	act(e *evaluation, defaults process) (act, error)
}

var movers = map[string]func() mover{
	"run":     func() mover { return &runStep{} },
	"start":   func() mover { return &startStep{} },
	"wait":    func() mover { return &waitStep{} },
	"signal":  func() mover { return &signalStep{} },
	"restart": func() mover { return &restartStep{} },
}

type step struct {
	mover
	verb string
	line int
}

func (s *step) DecodeYAML(d *yamlfile.Decoder, _ string, n *yamlfile.Node) {
	if !d.Expect("a step", n, yamlfile.Map) {
		return
	}
	for _, k := range n.Keys {
		if movers[k.Text] != nil {
			s.mover, s.verb, s.line = movers[k.Text](), k.Text, n.Line
			d.Decode(k.Text, n, s.mover)
			return
		}
	}
	first := ""
	if len(n.Keys) > 0 {
		first = n.Keys[0].Text
	}
	d.Errorf(n.Line, "unknown step %q (%s)", first, problem.Hint(first, slices.Sorted(maps.Keys(movers))))
}

func (*step) Schema() yamlfile.Schema {
	var forms []yamlfile.Schema
	for _, verb := range slices.Sorted(maps.Keys(movers)) {
		forms = append(forms, yamlfile.SchemaOf(movers[verb]()))
	}
	return yamlfile.OneOf(forms...)
}

func (s *scenario) subject() string { return "of " + units.Count(len(s.Steps), "step") }

func (s *scenario) Validate() error {
	s.Network = cmp.Or(s.Network, "none")
	started := false
	for _, step := range s.Steps {
		if started = started || step.verb == "start"; !started && step.verb != "run" {
			return fmt.Errorf("the %s on line %d has nothing to act on; put a `start` before it", step.verb, step.line)
		}
	}
	return cmp.Or(needs("scenario", len(s.Steps)), s.validate())
}

func (s *scenario) evaluate(e *evaluation) (err error) {
	acts := make([]act, len(s.Steps))
	for i, step := range s.Steps {
		if acts[i], err = step.act(e, s.process); err != nil {
			return err
		}
		acts[i].label = fmt.Sprintf("step %d (line %d): ", i+1, step.line)
	}
	return s.perform(e, acts)
}

type runStep struct {
	process
	expectation
	Args  argv   `yaml:"run,required" doc:"A command that prepares or asserts something."`
	Stdin string `yaml:"stdin"`
}

func (r *runStep) Validate() error { return needs("run", len(r.Args)) }

func (r *runStep) act(e *evaluation, defaults process) (act, error) {
	return runAct(r.within(defaults).script(e, r.Args, r.Stdin), r.expectation), nil
}

type startStep struct {
	process
	Args argv `yaml:"start,required" doc:"Starts the image's entrypoint with these arguments, as docker run does. [] keeps the image's cmd."`
}

func (s *startStep) act(e *evaluation, defaults process) (act, error) {
	config, args := e.Image.OCI().Config.Config, []string(s.Args)
	if len(args) == 0 {
		args = config.Cmd
	}
	if args = slices.Concat(config.Entrypoint, args); len(args) == 0 {
		return act{}, errors.New("the image has neither an entrypoint nor a cmd; give `start` a command")
	}
	return act{
		Action:   helper.Action{Start: s.within(defaults).script(e, args, "")},
		goal:     args[0] + " to start",
		evidence: func(o helper.Outcome) string { return "started " + args[0] + " as " + o.User },
	}, nil
}

type condition struct {
	Port int       `yaml:"port" doc:"A port on loopback accepts connections."`
	URL  string    `yaml:"url" doc:"A URL answers with a 2xx status."`
	Log  *regex    `yaml:"log" doc:"What was started has printed a match of this pattern."`
	Exit *exitCode `yaml:"exit" doc:"What was started has ended with this code, or nonzero, or any."`
}

func (c *condition) Validate() error {
	given := slices.DeleteFunc([]bool{c.Port != 0, c.URL != "", c.Log != nil, c.Exit != nil}, func(set bool) bool { return !set })
	if len(given) != 1 {
		return errors.New("wait needs exactly one of `port`, `url`, `log` and `exit`")
	}
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Host == "" || !strings.HasPrefix(u.Scheme, "http")) {
		return fmt.Errorf("%q is not a URL like http://127.0.0.1:8080/health", c.URL)
	}
	if c.Port < 0 || c.Port > 65535 {
		return fmt.Errorf("%d is not a port", c.Port)
	}
	return nil
}

type waitStep struct {
	Until   condition `yaml:"wait,required"`
	Timeout duration  `yaml:"timeout" doc:"The default is 1m."`
}

func (w *waitStep) act(_ *evaluation, defaults process) (act, error) {
	wait := &helper.Wait{URL: w.Until.URL, Exit: w.Until.Exit != nil, Timeout: cmp.Or(w.Timeout, defaults.Timeout).orDefault()}
	a := act{Action: helper.Action{Wait: wait}, goal: w.Until.URL + " to answer"}
	switch {
	case w.Until.Port != 0:
		wait.Address, a.goal = fmt.Sprintf("127.0.0.1:%d", w.Until.Port), fmt.Sprintf("port %d to open", w.Until.Port)
	case w.Until.Log != nil:
		wait.Log, a.goal = w.Until.Log.String(), "the log to match `"+w.Until.Log.String()+"`"
	case wait.Exit:
		a.expect, a.goal = &expectation{Exit: w.Until.Exit}, "an exit"
	}
	awaited := a.goal
	a.evidence = func(o helper.Outcome) string { return "waited " + elapsed(o) + " for " + awaited }
	a.goal += fmt.Sprint(" within ", wait.Timeout)
	return a, nil
}

type signalStep struct {
	Signal string `yaml:"signal,required" enum:"HUP INT QUIT KILL USR1 USR2 TERM" doc:"Sent to what was started."`
}

// The numbers are those of Linux, whatever this program runs on.
var signals = map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "KILL": 9, "USR1": 10, "USR2": 12, "TERM": 15}

func (s *signalStep) act(*evaluation, process) (act, error) {
	return act{Action: helper.Action{Signal: signals[s.Signal]}, goal: "a process to send " + s.Signal + " to"}, nil
}

type restartStep struct {
	Restart bool `yaml:"restart,required" doc:"true kills every process, and starts the entrypoint again on the same files."`
}

func (r *restartStep) Validate() error {
	if !r.Restart {
		return errors.New("`restart: false` does nothing; remove the step")
	}
	return nil
}

func (*restartStep) act(*evaluation, process) (act, error) {
	return act{Action: helper.Action{Restart: true}, goal: "the entrypoint to start again"}, nil
}
