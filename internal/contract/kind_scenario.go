package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

type scenario struct {
	common
	container
	process
	Steps      []step `yaml:"scenario,required" doc:"Steps that run in order on one copy of the image's files. The check's user, env and so on are their defaults."`
	Entrypoint argv   `yaml:"entrypoint" doc:"Takes the place of the image's entrypoint and cmd. [] stands for none."`
}

// A stepKind is one sort of step.
type stepKind interface {
	act(e *evaluation, s *scenario) (act, error)
}

var stepKinds = map[string]func() stepKind{
	"run":     func() stepKind { return &runStep{} },
	"start":   func() stepKind { return &startStep{} },
	"wait":    func() stepKind { return &waitStep{} },
	"signal":  func() stepKind { return &signalStep{} },
	"stop":    func() stepKind { return &stopStep{} },
	"restart": func() stepKind { return &restartStep{} },
	"process": func() stepKind { return &processStep{} },
	"path":    func() stepKind { return &fileStep{kind: &pathCheck{}} },
	"tree":    func() stepKind { return &fileStep{kind: &tree{}} },
	"absent":  func() stepKind { return &fileStep{kind: &absent{}} },
	"content": func() stepKind { return &fileStep{kind: &content{}} },
}

type step struct {
	kind stepKind
	verb string
	line int
}

func (s *step) DecodeYAML(d *yamlfile.Decoder, _ string, n *yamlfile.Node) {
	if !d.Expect("a step", n, yamlfile.Map) {
		return
	}

	for _, k := range n.Keys {
		if stepKinds[k.Text] != nil {
			*s = step{kind: stepKinds[k.Text](), verb: k.Text, line: n.Line}
			d.Decode(k.Text, n, s.kind)
			return
		}
	}

	first := ""
	if len(n.Keys) > 0 {
		first = n.Keys[0].Text
	}
	d.Errorf(n.Line, "unknown step %q (%s)", first, problem.Hint(first, slices.Sorted(maps.Keys(stepKinds))))
}

func (*step) Schema() yamlfile.Schema {
	var forms []yamlfile.Schema
	for _, verb := range slices.Sorted(maps.Keys(stepKinds)) {
		var form any = stepKinds[verb]()
		if files, ok := form.(*fileStep); ok {
			form = files.kind
		}
		forms = append(forms, yamlfile.SchemaOf(form))
	}
	return yamlfile.OneOf(forms...)
}

func (s step) isStart() bool { return s.verb == "start" }

// needsStart reports whether the step is about the entrypoint.
func (s step) needsStart() bool {
	return slices.Contains([]string{"wait", "signal", "stop", "restart", "process"}, s.verb)
}

func (s *scenario) subject() string { return "of " + units.Count(len(s.Steps), "step") }

func (s *scenario) Validate() error {
	s.Network = cmp.Or(s.Network, "none")

	for _, step := range s.Steps {
		if step.isStart() {
			break
		}
		if step.needsStart() {
			return fmt.Errorf("the %s on line %d has nothing to act on; put a `start` before it", step.verb, step.line)
		}
	}
	if s.Entrypoint != nil && !slices.ContainsFunc(s.Steps, step.isStart) {
		return errors.New("no step starts the entrypoint; add `start: []`")
	}
	return cmp.Or(needs("scenario", len(s.Steps)), s.validate())
}

func (s *scenario) evaluate(e *evaluation) error {
	var acts []act
	for i, step := range s.Steps {
		label := fmt.Sprintf("step %d (line %d): ", i+1, step.line)
		a, err := step.kind.act(e, s)
		if err != nil {
			return fmt.Errorf("%s%w", label, err)
		}
		a.label = label
		acts = append(acts, a)
	}

	if slices.ContainsFunc(s.Steps, step.isStart) {
		acts = append(acts, watchAct())
	}
	return s.perform(e, acts)
}

// watchAct keeps a scenario from passing although its entrypoint has failed.
func watchAct() act {
	return act{
		Action: helper.Action{Watch: true},
		label:  "after the last step: ",
		goal:   "the entrypoint to keep running, or to exit with 0",
		evidence: func(o helper.Outcome) string {
			if o.Running {
				return "still running " + elapsed(o) + " later"
			}
			return fmt.Sprint("ended with exit ", o.Exit)
		},
	}
}
