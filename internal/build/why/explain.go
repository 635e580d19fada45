package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/report"
)

// explain gives a step that runs its why and its cause. The clause ends "it follows line 7, …" for a step that runs.
func (s *step) explain(earlier *Earlier, clause string) {
	s.inheritChanges()
	if !s.runs() {
		return
	}

	changes := s.changes
	s.changes = nil

	var follows []change
	for _, in := range s.inputs() {
		if in.runs() {
			follows = appendNew(follows, in.reasonToFollow(clause))
			s.inheritCauses(in)
		}
	}

	if earlier.isEmpty() {
		changes = []change{newChange(report.ReasonNoEarlierRun, "", "there is no earlier run")}
		follows = nil
	}
	if len(changes)+len(follows) == 0 {
		changes = []change{s.reasonWithoutChange(earlier)}
	}

	s.why = whyOf(slices.Concat(changes, follows))
	s.startCause(changes)
}

// inheritChanges takes on the changes of the steps above that did not run, as when the engine had an edit from before.
// A change in a source that left this step cached did not reach the files that it takes, and so ends here.
func (s *step) inheritChanges() {
	inputs := s.inputs()
	if !s.runs() {
		inputs = inputs[:len(inputs)-len(s.sources)]
	}

	for _, in := range inputs {
		if in.runs() {
			continue
		}
		for _, c := range in.changes {
			if c.Kind == report.ReasonInstruction && c.Line == 0 && c.Name == "" {
				c.Line = in.Step.Line
				c.Text = fmt.Sprintf("at line %d, %s", c.Line, c.Text)
			}
			s.changes = appendNew(s.changes, c)
		}
	}
}

func appendNew(changes []change, c change) []change {
	if slices.ContainsFunc(changes, func(other change) bool { return other.Text == c.Text }) {
		return changes
	}
	return append(changes, c)
}

// reasonToFollow is what a step that runs is to those that need it.
func (s *step) reasonToFollow(clause string) change {
	if s.fate == report.MayRun {
		clause = "which may run"
	}
	if s.Base == nil {
		c := newChange(report.ReasonFollows, "", fmt.Sprintf("it follows line %d, %s", s.Step.Line, clause))
		c.Line = s.Step.Line
		return c
	}

	if s.fate == report.MayRun {
		return baseChange(s.Base.Ref, "the base "+s.Base.Ref+" may change")
	}
	return s.changes[0]
}

// reasonWithoutChange is for a step that runs although no change and no other step is known to make it.
func (s *step) reasonWithoutChange(earlier *Earlier) change {
	switch {
	case earlier.outline != nil:
		return newChange(report.ReasonUnknown, "", "the baseline has no record of files and arguments, so the cause is not known")
	case s.differs():
		return newChange(report.ReasonUnknown, "", "it or a step that it needs differs from the earlier run's, in a way that was not recorded")
	case !s.before.Finished:
		return newChange(report.ReasonUnfinished, "", "it did not finish in the earlier run")
	case s.Unchecked && s.fate == report.MayRun:
		return newChange(report.ReasonDownload, "", "its download has no --checksum, and may have changed")
	case s.Unchecked:
		return newChange(report.ReasonDownload, "", "its download, which has no --checksum, changed, or else the engine's cache did not have it")
	default:
		return newChange(report.ReasonNotCached, "", "nothing changed, so the engine's cache did not have it")
	}
}

func whyOf(changes []change) *report.Why {
	why := &report.Why{}
	var texts []string
	for _, c := range changes {
		why.Reasons = append(why.Reasons, c.Reason)
		texts = append(texts, c.Text)
	}

	why.Text = strings.Join(texts, "; ")
	return why
}
