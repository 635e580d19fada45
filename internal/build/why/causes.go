package why

import (
	"cmp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/report"
)

// cause is a change that made a step run, and that no step above it has too.
type cause struct {
	first    *step
	changes  []change
	subjects map[string]bool
	// steps are those that count towards it, the first among them.
	steps []*step
}

// inheritCauses takes on those of a step that this one needs. Its cost counts towards that of the first such step.
func (s *step) inheritCauses(in *step) {
	s.cause = cmp.Or(s.cause, in.cause)
	for _, c := range in.upstream {
		if !slices.Contains(s.upstream, c) {
			s.upstream = append(s.upstream, c)
		}
	}
}

// startCause makes the step a root cause if any of its changes is new, since it would then have run by itself.
func (s *step) startCause(changes []change) {
	isNew := func(subject string) bool {
		return !slices.ContainsFunc(s.upstream, func(c *cause) bool { return c.subjects[subject] })
	}

	own := &cause{first: s, subjects: map[string]bool{}}
	for _, c := range changes {
		if !slices.ContainsFunc(c.subjects, isNew) {
			continue
		}

		own.changes = append(own.changes, c)
		for _, subject := range c.subjects {
			own.subjects[subject] = true
		}
	}

	if len(own.changes) > 0 {
		s.cause = own
		s.upstream = append(s.upstream, own)
	}
	s.cause.steps = append(s.cause.steps, s)
}

// Causes gives the root causes of builds that have been explained or predicted, the costliest first.
func Causes(builds []*Build) []report.Cause {
	// The same change may set steps off in several stages and images.
	var order []string
	places := map[string][]report.Cause{}
	counted := map[string]bool{}

	for _, b := range builds {
		for _, s := range b.steps {
			if s.cause == nil || s.cause.first != s {
				continue
			}

			identity := s.cause.identity()
			if places[identity] == nil {
				order = append(order, identity)
			}
			places[identity] = append(places[identity], s.cause.describe(counted))
		}
	}

	var causes []report.Cause
	for _, identity := range order {
		causes = append(causes, join(places[identity]))
	}
	slices.SortStableFunc(causes, costliestFirst)
	return causes
}

// identity is the same for causes that are one change.
func (c *cause) identity() string {
	parts := sortedKeys(c.subjects)
	if slices.ContainsFunc(c.changes, func(c change) bool { return c.Kind == report.ReasonFiles }) {
		parts = append(parts, c.first.build.plan.Context.Dir)
	}
	return strings.Join(parts, "\x00")
}

// describe sums up a cause. An engine runs steps with the same key once, so a key in counted costs nothing more.
func (c *cause) describe(counted map[string]bool) report.Cause {
	b := c.first.build
	described := report.Cause{
		Why:         *whyOf(c.changes),
		Image:       b.opts.Image,
		Platform:    b.opts.Platform,
		File:        b.plan.File,
		Line:        c.first.Step.Line,
		Instruction: c.first.Step.Instruction,
		Steps:       len(c.steps),
		Advice:      c.advice(),
	}

	for _, s := range c.steps {
		if !counted[s.now.Key] {
			counted[s.now.Key] = true
			described.Seconds += s.now.Seconds
			described.Bytes += s.now.Bytes
		}
	}
	return described
}

// join makes one cause of the places where a change showed, and names the costliest.
func join(places []report.Cause) report.Cause {
	slices.SortStableFunc(places, costliestFirst)

	joined := places[0]
	for _, other := range places[1:] {
		joined.Elsewhere++
		joined.Steps += other.Steps
		joined.Seconds += other.Seconds
		joined.Bytes += other.Bytes

		for _, advice := range other.Advice {
			if !slices.Contains(joined.Advice, advice) {
				joined.Advice = append(joined.Advice, advice)
			}
		}
	}
	return joined
}

func costliestFirst(a, b report.Cause) int {
	return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(b.Steps, a.Steps))
}
