package contract

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// action is one thing that the helper does in a probe's container, and how to judge its outcome.
type action struct {
	helper.Action
	// label tells it from the others of a scenario, and goal is what it is to achieve.
	label, goal string
	expect      *expectation
	// evidence says what an outcome showed.
	evidence func(helper.Outcome) string
	// inspect, if set, reports the findings and the evidence of an action that looks into the container.
	inspect func(helper.Outcome) error
}

// runAction runs a command as process 1 of a new container, as `docker run` does.
func runAction(p *helper.Process, x expectation) action {
	return action{
		Action: helper.Action{Run: p},
		goal:   fmt.Sprintf("%s to start and to end within %s", filepath.Base(p.Args[0]), p.Timeout),
		expect: &x,
		evidence: func(o helper.Outcome) string {
			return fmt.Sprintf("exit %d after %s as %s", o.Exit, elapsed(o), o.User) + x.outputRead(o)
		},
	}
}

func elapsed(o helper.Outcome) string { return units.Seconds(o.Elapsed.Seconds()) }

var errNoEngine = errors.New("this check runs a container, so it needs an engine, and there is none; use `layerproof check`")

// perform runs the actions in one container. It judges them up to the first that falls short, since the rest build on it.
func (c *container) perform(e *evaluation, actions []action) error {
	if e.subject.Probe == nil {
		return errNoEngine
	}
	actions = append(c.writes(), actions...)

	script := helper.Probe{Init: c.Init}
	for _, a := range actions {
		if a.expect != nil {
			a.Exit = a.expect.exit()
		}
		script.Actions = append(script.Actions, a.Action)
	}

	outcomes, err := e.subject.Probe(e.ctx, e.result.Name, script, c.confinement(e))
	if err != nil {
		return err
	}
	for _, o := range outcomes {
		e.result.Seconds += o.Elapsed.Seconds()
	}

	if len(outcomes) > 0 && outcomes[0].Imitated {
		e.saw("%s", c.imitation())
	}

	for i, a := range actions {
		if i >= len(outcomes) {
			return errors.New("the probe ended before its last step")
		}

		findings := len(e.result.Findings)
		if err := a.record(e, outcomes[i]); err != nil {
			return fmt.Errorf("%s%w", a.label, err)
		}
		if len(e.result.Findings) > findings {
			break
		}
	}
	return nil
}

// record gives the check the action's evidence and findings.
func (a action) record(e *evaluation, o helper.Outcome) error {
	breaches, err := a.judge(e, o)
	if err != nil {
		return err
	}

	switch {
	case o.Unmet != "":
		e.saw("%s", o.Unmet)
	case o.TimedOut:
		e.saw("timed out after %s", elapsed(o))
	case a.inspect != nil:
		return a.inspectAndLabel(e, o)
	case a.evidence != nil:
		e.saw("%s", a.evidence(o))
	}

	for n, b := range breaches {
		finding := report.Finding{Path: strings.TrimSuffix(a.label, ": "), Expected: b.expected, Found: b.found}
		if n == len(breaches)-1 {
			finding.Output = outputTail(o)
		}
		e.report(finding)
	}
	return nil
}

// inspectAndLabel names the step in each finding of the action.
func (a action) inspectAndLabel(e *evaluation, o helper.Outcome) error {
	before := len(e.result.Findings)
	err := a.inspect(o)
	for i := before; i < len(e.result.Findings); i++ {
		finding := &e.result.Findings[i]
		finding.Path = strings.TrimSuffix(a.label+finding.Path, ": ")
	}
	return err
}

// judge gives the ways in which an outcome falls short.
func (a action) judge(e *evaluation, o helper.Outcome) ([]breach, error) {
	switch {
	case o.Error != "":
		return nil, errors.New(o.Error)
	case o.Foreign && e.subject.Foreign():
		return nil, helper.ErrForeign
	case o.Unmet != "":
		return []breach{{a.goal, "that " + o.Unmet}}, nil
	case o.TimedOut:
		return []breach{{a.goal, "that it timed out, and stopped it"}}, nil
	case a.expect == nil:
		return nil, nil
	}
	return a.expect.test(o)
}

// outputTail gives the last lines that a command printed, for a finding.
func outputTail(o helper.Outcome) string {
	const mostBytes, mostLines = 32 << 10, 15

	var parts []string
	for _, stream := range [][]byte{o.Stdout, o.Stderr} {
		end := string(stream[max(0, len(stream)-mostBytes):])
		if tail := phrase.Tail(secretscan.Redact(end), mostLines); tail != "" {
			parts = append(parts, tail)
		}
	}
	return strings.Join(parts, "\n")
}
