package promises_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// schema is the part of JSON Schema that the reference reads.
type schema struct {
	Description          string
	Type                 any
	Enum                 []string
	AnyOf                []*schema
	Required             []string
	Properties           map[string]*schema
	AdditionalProperties schemaOrFalse
	Definitions          map[string]*schema
}

type schemaOrFalse struct{ schema *schema }

func (s *schemaOrFalse) UnmarshalJSON(text []byte) error {
	if string(text) == "false" {
		return nil
	}
	return json.Unmarshal(text, &s.schema)
}

func parseSchema(t *testing.T, generate func() ([]byte, error)) *schema {
	text, err := generate()
	require.NoError(t, err)

	var s schema
	require.NoError(t, json.Unmarshal(text, &s))
	return &s
}

// alternatives lists the ways to write a value. A list's items are among them, since a list may be its only item.
func (s *schema) alternatives() []*schema {
	if s.AnyOf == nil {
		return []*schema{s}
	}

	var all []*schema
	for _, inner := range s.AnyOf {
		all = append(all, inner.alternatives()...)
	}
	return all
}

// forms lists the alternatives that are mappings, apart from {one_of: …}.
func (s *schema) forms() []*schema {
	return slices.DeleteFunc(s.alternatives(), func(a *schema) bool { return a.Type != "object" || a.isOneOf() })
}

func (s *schema) isOneOf() bool { return slices.Equal(s.Required, []string{"one_of"}) }

func (s *schema) takesOneOf() bool { return slices.ContainsFunc(s.alternatives(), (*schema).isOneOf) }

func (s *schema) isSwitch() bool {
	return slices.ContainsFunc(s.alternatives(), func(a *schema) bool { return a.Type == "boolean" })
}

// choices lists the words that a value may be, if it is one of a few.
func (s *schema) choices() []string {
	for _, a := range s.alternatives() {
		if a.Enum != nil && !s.isSwitch() {
			return a.Enum
		}
	}
	return nil
}

// keys gives the required keys of a mapping, and then the others.
func (s *schema) keys() []string {
	rank := func(key string) int {
		if slices.Contains(s.Required, key) {
			return 0
		}
		return 1
	}
	return slices.SortedFunc(maps.Keys(s.Properties), func(a, b string) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a, b))
	})
}

// has reports whether a mapping takes all the keys of another, with the same meanings.
func (s *schema) has(other *schema) bool {
	return len(keysInBoth(s, other).Properties) == len(other.Properties)
}

func (s *schema) without(other *schema) *schema {
	rest := *s
	rest.Properties = maps.Clone(s.Properties)
	maps.DeleteFunc(rest.Properties, func(key string, _ *schema) bool { return other.Properties[key] != nil })
	return &rest
}

func keysInBoth(a, b *schema) *schema {
	both := &schema{Type: "object", Properties: map[string]*schema{}}
	for key, value := range a.Properties {
		if reflect.DeepEqual(value, b.Properties[key]) {
			both.Properties[key] = value
		}
	}
	return both
}

// formsByKey gives each kind of check or step by its one required key, which selects it.
func formsByKey(s *schema) map[string]*schema {
	forms := map[string]*schema{}
	for _, form := range s.forms() {
		forms[form.Required[0]] = form
	}
	return forms
}
