package contract

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// setting is what a variable, a label or an annotation must be. Nil rules stand for unset.
type setting struct{ rules *textRules }

func (s *setting) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Null {
		return
	}

	s.rules = &textRules{}
	switch {
	case isReference(n):
		var text string
		d.Decode(key, n, &text)
		s.rules.wantText(text)
	case n.Kind != yamlfile.Map || n.Get("one_of") != nil:
		d.Decode(key, n, &s.rules.Equals)
	case !asksOnlyToBeSet(n):
		d.Decode(key, n, s.rules)
	}
}

// asksOnlyToBeSet knows {} and {matches: .*}. They prove nothing of a text, but here they prove that there is one.
func asksOnlyToBeSet(n *yamlfile.Node) bool {
	pattern := n.Get("matches")
	return len(n.Keys) == 0 || len(n.Keys) == 1 && pattern != nil && pattern.Text == ".*"
}

func (*setting) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.SchemaOf(oneOf[wholeText]{}), yamlfile.Schema{"type": "null"}, yamlfile.SchemaOf(textRules{}))
}

// checkUnsetNames refuses to forbid a name that nothing could have, such as AWS_* or DEBUG=1.
func checkUnsetNames(key string, settings map[string]setting) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if settings[name].rules != nil {
			continue
		}

		if parts := strings.FieldsFunc(name, separatesNames); len(parts) > 1 {
			return fmt.Errorf("%s: %q looks like several names; write {%s: null}", key, name, strings.Join(parts, ": null, "))
		}
		if err := checkName(name); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}

		// YAML reads {A=1} and {A:1} as a key without a value. A label's name may have a colon, but a variable's may not.
		before, after, hasValue := strings.Cut(strings.Replace(name, ":", "=", 1), "=")
		if hasValue && (key == "env" || strings.Contains(name, "=")) {
			return fmt.Errorf("%s: %q is read as a name that must be unset; write `%s: %s`", key, name, before, after)
		}

		if bareName(name).isGlob() {
			return fmt.Errorf("%s: %q is a glob, and only exact names can be forbidden; list them", key, name)
		}
	}
	return nil
}

// testSettings holds variables, labels or annotations to what is wanted of them. The evidence has no value, since one
// may be a secret.
func (e *evaluation) testSettings(what string, want map[string]setting, have map[string]string) {
	if len(want) == 0 {
		return
	}

	var states []string
	for _, key := range slices.Sorted(maps.Keys(want)) {
		value, isSet := have[key]
		want[key].test(e, what, key, value, isSet)
		if isSet {
			states = append(states, key+" set")
		} else {
			states = append(states, key+" unset")
		}
	}
	e.saw("%s: %s", units.Count(len(have), what), list(states))
}

func (s setting) test(e *evaluation, what, key, value string, isSet bool) {
	name := what + " " + key
	switch {
	case s.rules == nil && isSet:
		e.miss("", "no "+name, "it set") // what must not be there may be a secret
	case s.rules == nil:
	case !isSet:
		e.miss("", "the "+name, "it unset")
	default:
		for _, b := range s.rules.test([]byte(value)) {
			e.miss("", name+" "+b.expected, quote(secretscan.RedactValue(key, value)))
		}
	}
}
