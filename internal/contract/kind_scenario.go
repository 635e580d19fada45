package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/units"
)

// scenarioCheck is a probe of several steps, such as to start the entrypoint, wait for its port and stop it.
type scenarioCheck struct {
	common
	container
	process
	Steps      []step `yaml:"scenario,required" doc:"Steps that run in order on one copy of the image's files. The check's user, env and so on are their defaults."`
	Entrypoint argv   `yaml:"entrypoint" doc:"Takes the place of the image's entrypoint and cmd. [] stands for none."`
}

func (s *scenarioCheck) subject() string { return "of " + units.Count(len(s.Steps), "step") }

func (s *scenarioCheck) Validate() error {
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

func (s *scenarioCheck) evaluate(e *evaluation) error {
	var actions []action
	for i, step := range s.Steps {
		label := fmt.Sprintf("step %d (line %d): ", i+1, step.line)
		a, err := step.kind.action(e, s)
		if err != nil {
			return fmt.Errorf("%s%w", label, err)
		}
		a.label = label
		actions = append(actions, a)
	}

	if slices.ContainsFunc(s.Steps, step.isStart) {
		actions = append(actions, watchAction())
	}
	return s.perform(e, actions)
}

// watchAction keeps a scenario from passing although its entrypoint has failed.
func watchAction() action {
	return action{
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
