package why

import (
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// Predict gives each of the planned steps its prediction, and its why if it will or may run. They are in the order of
// the plan's steps. The builds of the image's bases must have been predicted before.
//
// It takes the engine to have the steps of the earlier build and of the project's recent runs, and no others. The
// fingerprint is for an image that may be pulled in place of a build, and else is "".
func (b *Build) Predict(earlier *Earlier, history *History, fingerprint string, planned []report.PlannedStep) {
	if earlier != nil && earlier.record != nil {
		history.learn(earlier.record)
	}

	b.makeRecord(func(s *step) string { return s.plannedKey(history) })
	b.compare(earlier)

	_, pulled := history.kept.Built[hash(fingerprint)]
	if pulled {
		b.record.Key = hash(fingerprint)
	}

	byStep := map[*plan.Step]*step{}
	for _, s := range b.steps {
		switch {
		case pulled:
		case s.Step == nil:
			s.predictBase()
		default:
			s.fate = s.predict(earlier, history)
			s.explain(earlier, "which will run")
		}
		byStep[s.Step] = s
	}

	for i, planStep := range b.plan.Steps {
		if s := byStep[planStep]; s != nil {
			planned[i].Prediction = s.fate
			planned[i].Why = s.why
		}
	}
}

// plannedKey gives the key of a base. If the project builds it, its layers are known only if it was built so before.
func (s *step) plannedKey(history *History) string {
	if s.base == nil {
		return layersHash(s.Base.Config.RootFS.DiffIDs)
	}
	if known, ok := history.kept.Built[s.base.record.Key]; ok {
		return known.Layers
	}
	return s.base.record.Key
}

func (s *step) predictBase() {
	if s.base == nil {
		return
	}

	s.followBase()
	if s.fate == report.WillRun && len(s.changes) == 0 {
		s.changes = []change{baseChange(s.Base.Ref, "the base "+s.Base.Ref+" changed")}
	}
}

func (s *step) predict(earlier *Earlier, history *History) report.Prediction {
	_, known := history.kept.Built[s.now.Key]
	unsure := s.Unchecked
	for _, in := range s.inputs() {
		unsure = unsure || in.fate == report.MayRun
	}

	switch {
	case known && unsure:
		return report.MayRun
	case known:
		return report.WillNotRun
	case earlier.isEmpty(), len(s.changes) > 0:
		return report.WillRun
	case s.parent != nil && s.parent.fate == report.WillRun:
		return report.WillRun
	case s.parent != nil && !s.parent.runs() && len(s.parent.changes) > 0:
		return report.WillRun
	case !s.differs() && !s.before.Finished:
		return report.WillRun
	default:
		return report.MayRun // it depends on what a source turns out to hold
	}
}
