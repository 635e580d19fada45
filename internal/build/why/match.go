package why

import "strings"

// match pairs each step with the one that it was in an earlier record, if any. Lines move and stages are renamed, so it
// goes by what the steps are: first by all of that, and then by less and less.
func (b *Build) match(earlier *Record) {
	signatures := []func(r *Record, s *stepRecord) string{
		func(_ *Record, s *stepRecord) string { return s.Key + s.Written + s.Stage },
		func(_ *Record, s *stepRecord) string { return s.Key },
		func(r *Record, s *stepRecord) string { return s.Written + r.parentOf(s).Written + s.Stage },
		func(r *Record, s *stepRecord) string { return s.Written + r.parentOf(s).Written },
		func(_ *Record, s *stepRecord) string { return s.Written + s.Stage },
		func(_ *Record, s *stepRecord) string { return s.Written },
	}

	taken := map[*stepRecord]bool{}
	for _, signature := range signatures {
		free := map[string][]*stepRecord{}
		for i := range earlier.Steps {
			if old := &earlier.Steps[i]; !taken[old] {
				text := signature(earlier, old)
				free[text] = append(free[text], old)
			}
		}

		for _, s := range b.steps {
			text := signature(&b.record, s.now)
			if s.before == nil && len(free[text]) > 0 {
				s.before = free[text][0]
				free[text] = free[text][1:]
				taken[s.before] = true
			}
		}
	}

	b.matchEdited(earlier, taken)
}

// matchEdited takes a step for an edit of one that is gone, if that had the same keyword and stood in the same place.
func (b *Build) matchEdited(earlier *Record, taken map[*stepRecord]bool) {
	for _, s := range b.steps {
		for i := 0; s.before == nil && i < len(earlier.Steps); i++ {
			old := &earlier.Steps[i]
			if !taken[old] && strings.EqualFold(keyword(old.Title), keyword(s.now.Title)) && s.parent.was(earlier.parentOf(old)) {
				s.before = old
				taken[old] = true
			}
		}
	}
}

// scratch stands for the parent of a step that has none.
var scratch = stepRecord{Title: "FROM scratch"}

func (r *Record) parentOf(s *stepRecord) *stepRecord {
	if s.Parent < 0 {
		return &scratch
	}
	return &r.Steps[s.Parent]
}

// was reports whether a step, or nil for scratch, is an earlier one. Lines that an engine takes for one count as one.
func (s *step) was(old *stepRecord) bool {
	if s == nil {
		return old == &scratch
	}
	return s.now.Key == old.Key || s.before != nil && s.before.Key == old.Key
}

func keyword(instruction string) string {
	word, _, _ := strings.Cut(instruction, " ")
	return word
}
