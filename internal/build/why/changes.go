package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// change is a reason, and what it is about.
type change struct {
	report.Reason
	// subjects are the same wherever the same edit shows. For files, they are all the paths.
	subjects []string
}

func newChange(kind report.ReasonKind, name, text string) change {
	return change{Reason: report.Reason{Kind: kind, Name: name, Text: text}, subjects: []string{text}}
}

func baseChange(ref, text string) change { return newChange(report.ReasonBase, ref, text) }

func (s *step) instructionChange(text string) change {
	c := newChange(report.ReasonInstruction, "", text)
	c.subjects = []string{fmt.Sprintf("%s:%d %s", s.build.plan.File, s.Step.Line, s.Step.Instruction)}
	return c
}

// compare gives each step its own changes, whether or not they made it run.
func (b *Build) compare(earlier *Earlier) {
	if earlier.isEmpty() {
		return
	}
	if earlier.outline != nil {
		b.compareWithOutline(earlier.outline)
		return
	}

	b.match(earlier.record)
	for _, s := range b.steps {
		if s.before != nil {
			s.now.Seconds = s.before.Seconds
			s.now.Bytes = s.before.Bytes
		}

		switch {
		case !s.differs():
		case s.Base != nil:
			s.changes = []change{s.changeOfBase()}
		case s.before == nil:
			s.changes = []change{s.instructionChange("the instruction is new")}
		default:
			s.changes = s.changesSince(earlier.record)
		}
	}
}

func (s *step) changeOfBase() change {
	ref := s.Base.Ref
	switch {
	case s.before == nil:
		return baseChange(ref, "the base "+ref+" is new")
	case s.before.Base != ref:
		return baseChange(ref, "the base changed from "+s.before.Base+" to "+ref)
	default:
		return baseChange(ref, "the base "+ref+" changed")
	}
}

// changesSince names what differs in a step that the earlier run had too.
func (s *step) changesSince(earlier *Record) []change {
	otherOperation := s.now.Operation != s.before.Operation
	otherSources := s.changeOfSources(earlier)
	edited := s.now.Written != s.before.Written && (otherOperation || otherSources != nil)

	var changes []change
	if edited {
		changes = append(changes, s.instructionChange("the instruction changed"))
	} else {
		changes = append(changes, otherSources...)
	}
	changes = append(changes, s.changeOfParent(earlier)...)

	values := s.changesOfValues(earlier, edited)
	changes = append(changes, values...)

	// With other words, a step may read other files, and none of those was added or removed.
	mayReadOthers := edited || otherOperation && len(values) > 0 && !s.isRun()
	return append(changes, s.changeOfFiles(earlier, mayReadOthers)...)
}

func (s *step) isRun() bool { return s.Step.Node().Op.GetExec() != nil }

// changeOfParent finds a line above the step that was removed or moved. One that is new is a change of its own.
func (s *step) changeOfParent(earlier *Record) []change {
	old := earlier.parentOf(s.before)
	if s.parent.was(old) || s.parent != nil && s.parent.before == nil {
		return nil
	}

	c := s.instructionChange("it no longer comes straight after `" + old.Title + "`")
	if slices.ContainsFunc(s.build.steps, func(other *step) bool { return other.before == old }) {
		c.subjects = []string{"the order of " + s.build.plan.File} // one move gives three steps another parent
	}
	return []change{c}
}

// changeOfSources finds a stage or an image that the step no longer copies or mounts.
func (s *step) changeOfSources(earlier *Record) []change {
	for i, source := range s.sources[:min(len(s.sources), len(s.before.Sources))] {
		old := &earlier.Steps[s.before.Sources[i]]
		if !source.was(old) && source.before != nil {
			return []change{s.instructionChange("it no longer takes its files from after `" + old.Title + "`")}
		}
	}
	return nil
}

func (s *step) changesOfValues(earlier *Record, edited bool) []change {
	if s.now.Values == s.before.Values {
		return nil
	}
	before, now := earlier.list(s.before.Values), s.build.record.list(s.now.Values)

	differing := map[string]plan.ValueKind{}
	for _, entries := range []map[string]entry{before, now} {
		for name, e := range entries {
			if before[name].hash != now[name].hash {
				differing[name] = plan.ValueKind(e.kind)
			}
		}
	}
	if len(differing) == 0 && !edited && s.now.Operation != s.before.Operation {
		return []change{newChange(report.ReasonVariable, "", "the order of ARG and ENV lines changed")}
	}
	if _, otherEngine := differing[string(Engine)+"="]; otherEngine {
		return []change{settingChange(Engine)} // the other settings go with it
	}

	var changes []change
	for _, name := range sortedKeys(differing) {
		kind := differing[name]
		name = strings.TrimSuffix(name, "=")
		if s.countsAsChange(kind, name, edited) {
			changes = append(changes, valueChange(kind, name))
		}
	}
	return changes
}

// countsAsChange is false for a value that made no difference, or that differs only because of another change.
func (s *step) countsAsChange(kind plan.ValueKind, name string, edited bool) bool {
	switch {
	case kind == plan.Setting:
		return !edited
	case s.now.Operation == s.before.Operation:
		return false
	case edited && (!s.isRun() || kind == plan.Instruction && name == "SHELL"):
		return false
	case kind == plan.Instruction && name == "WORKDIR":
		return s.parent != nil && s.parent.Base != nil && !s.parent.differs() // otherwise a WORKDIR step is the change
	case kind == plan.BaseVariable:
		return s.origin() == nil || !s.origin().differs()
	default:
		return true
	}
}

func valueChange(kind plan.ValueKind, name string) change {
	switch kind {
	case plan.Argument:
		return newChange(report.ReasonArgument, name, "the argument "+name+" changed")
	case plan.Variable:
		return newChange(report.ReasonVariable, name, "the variable "+name+" changed")
	case plan.BaseVariable:
		return newChange(report.ReasonVariable, name, "the base's variable "+name+" changed")
	case plan.Instruction:
		return newChange(report.ReasonInstruction, name, "its "+name+" changed")
	default:
		return settingChange(Setting(name))
	}
}

func settingChange(setting Setting) change {
	text := "the " + string(setting) + " changed"
	switch setting {
	case CacheMounts:
		text = "the cache mounts that Layerproof adds changed"
	case SecretSalt:
		text = "it mounts a secret, and either --rebuild was given or its cached layer was never found clean"
	}
	return newChange(report.ReasonSetting, string(setting), text)
}
