package contract

import (
	"maps"
	"slices"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// A stepKind is one sort of step.
type stepKind interface {
	action(e *evaluation, s *scenarioCheck) (action, error)
}

// stepKinds has each kind of step, by the key that selects it.
var stepKinds = map[string]func() stepKind{
	"run":     func() stepKind { return &runStep{} },
	"start":   func() stepKind { return &startStep{} },
	"wait":    func() stepKind { return &waitStep{} },
	"signal":  func() stepKind { return &signalStep{} },
	"stop":    func() stepKind { return &stopStep{} },
	"restart": func() stepKind { return &restartStep{} },
	"process": func() stepKind { return &processStep{} },
	"path":    func() stepKind { return &fileStep{kind: &pathCheck{}} },
	"tree":    func() stepKind { return &fileStep{kind: &treeCheck{}} },
	"absent":  func() stepKind { return &fileStep{kind: &absentCheck{}} },
	"content": func() stepKind { return &fileStep{kind: &contentCheck{}} },
}

// step is one item of a scenario.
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
