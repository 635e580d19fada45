package contract

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/layerproof/layerproof/internal/image/versions"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// matcher is rules for one place in a JSON or YAML document. All of them must hold.
type matcher struct {
	Absent     *bool           `yaml:"absent" doc:"true if the document must have nothing at the path."`
	Equals     *exactValue     `yaml:"equals" doc:"The exact value, in which nothing is read as a matcher."`
	OneOf      []value         `yaml:"one_of" doc:"Values or matchers, of which any will do."`
	Contains   []member        `yaml:"contains" doc:"A part of a text, an item of a list, or a key or some entries of a mapping, that must be there."`
	Lacks      []member        `yaml:"lacks" doc:"As contains, for what must not be there."`
	Matches    []regex         `yaml:"matches" doc:"RE2 patterns that the value must match somewhere."`
	NotMatches []regex         `yaml:"not_matches" doc:"RE2 patterns that the value must not match."`
	Version    *versions.Range `yaml:"version" doc:"A version, or a range of them, by semantic versioning."`
	Length     *interval[int]  `yaml:"length" doc:"The number of items, keys or characters: exact, or {min, max}."`
}

var matcherKeys = yamlfile.Keys(matcher{})

// MatcherSchema gives the JSON Schema of a matcher. That of a contract lacks it, since any value may stand where one does.
func MatcherSchema() ([]byte, error) { return json.Marshal(yamlfile.SchemaOf(matcher{})) }

func (m *matcher) Validate() error {
	if m.wantsAbsent() && !reflect.DeepEqual(*m, matcher{Absent: m.Absent}) {
		return errors.New("`absent: true` takes no other rule")
	}
	return cmp.Or(
		needsIfGiven("one_of", m.OneOf),
		needsIfGiven("contains", m.Contains),
		needsIfGiven("lacks", m.Lacks),
		needsIfGiven("matches", m.Matches),
		needsIfGiven("not_matches", m.NotMatches),
	)
}

func (m *matcher) wantsAbsent() bool { return m != nil && m.Absent != nil && *m.Absent }

// test says what is there instead, or gives "" if the rules hold. It is unsure if one cannot apply to what is there.
func (m *matcher) test(have *yamlfile.Node) (found string, unsure bool) {
	switch {
	case m.wantsAbsent() && have != nil:
		return "a value", false
	case m.OneOf != nil:
		if found, unsure := m.testOneOf(have); found != "" {
			return found, unsure
		}
	}

	if have == nil {
		if m.wantsAbsent() || m.OneOf != nil && m.onlyOneOf() {
			return "", false
		}
		return "no such path", false
	}

	if m.Equals != nil && m.Equals.test(have) != nil {
		return "another value", false
	}
	for _, rule := range []func(*yamlfile.Node) (string, error){m.testMembers, m.testPatterns, m.testVersion, m.testLength} {
		found, err := rule(have)
		if err != nil {
			return err.Error(), true
		}
		if found != "" {
			return found, false
		}
	}
	return "", false
}

// onlyOneOf tells whether one_of is the only rule, so that {absent: true} among its values can be met.
func (m *matcher) onlyOneOf() bool { return reflect.DeepEqual(*m, matcher{OneOf: m.OneOf}) }

func (m *matcher) testOneOf(have *yamlfile.Node) (found string, unsure bool) {
	found = "another value"
	if have == nil {
		found = "no such path"
	}

	for i := range m.OneOf {
		differs := m.OneOf[i].test(have)
		if differs == nil {
			return "", false
		}
		if differs.unsure {
			found, unsure = differs.found, true
		}
	}
	return found, unsure
}

func (m *matcher) testMembers(have *yamlfile.Node) (string, error) {
	for _, want := range m.Contains {
		if has, err := want.isIn(have); !has || err != nil {
			return fmt.Sprintf("%s without %s", have.Kind, brief(want.written)), err
		}
	}
	for _, unwanted := range m.Lacks {
		if has, err := unwanted.isIn(have); has || err != nil {
			return fmt.Sprintf("%s with %s", have.Kind, brief(unwanted.written)), err
		}
	}
	return "", nil
}

func (m *matcher) testPatterns(have *yamlfile.Node) (string, error) {
	if len(m.Matches)+len(m.NotMatches) > 0 && have.Kind != yamlfile.Scalar {
		return "", fmt.Errorf("%s, to which no pattern applies", have.Kind)
	}

	matches := func(r regex) bool { return r.MatchString(have.Text) }
	for _, want := range m.Matches {
		if !matches(want) {
			return "no match", nil
		}
	}
	if slices.ContainsFunc(m.NotMatches, matches) {
		return "a match", nil
	}
	return "", nil
}

var errNoVersion = errors.New("a value that is not a version")

func (m *matcher) testVersion(have *yamlfile.Node) (string, error) {
	if m.Version == nil {
		return "", nil
	}

	text := strings.TrimPrefix(have.Text, "v")
	if text == "" || text[0] < '0' || text[0] > '9' {
		return "", errNoVersion
	}

	inRange, err := m.Version.Has("npm", text) // which is to say, by semantic versioning
	if err != nil {
		return "", errNoVersion
	}
	if !inRange {
		return "version " + text, nil
	}
	return "", nil
}

func (m *matcher) testLength(have *yamlfile.Node) (string, error) {
	if m.Length == nil {
		return "", nil
	}
	if have.Kind == yamlfile.Null {
		return "", errors.New("null, which has no length")
	}

	length := len(have.Items) + utf8.RuneCountInString(have.Text)
	if m.Length.unmet(length) != "" {
		return fmt.Sprint("a length of ", length), nil
	}
	return "", nil
}

// member is what `contains` and `lacks` look for: a part of a text, an item of a list, or a key or some entries of a
// mapping.
type member struct{ value }

func (m *member) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n = resolveReference(d, key, n); n == nil {
		return
	}
	if n.Kind == yamlfile.Map && len(n.Keys) == 0 {
		d.Errorf(n.Line, "%v", needs(key, 0))
		return
	}

	isText := n.Kind == yamlfile.Scalar || n.Kind == yamlfile.Null
	if isText && !d.Decode(key, n, new(fragment)) {
		return
	}
	m.value.DecodeYAML(d, key, n)
}

func (m *member) isIn(have *yamlfile.Node) (bool, error) {
	switch {
	case have.Kind == yamlfile.List:
		return m.isAmong(have.Items)
	case have.Kind == yamlfile.Map:
		return m.isInMapping(have)
	case have.Kind == yamlfile.Scalar && m.written.Kind == yamlfile.Scalar:
		return strings.Contains(have.Text, m.written.Text), nil
	}
	return false, fmt.Errorf("%s, which cannot hold %s", have.Kind, brief(m.written))
}

// isAmong takes a mapping to be in a list if an item has its entries, since lists of records seldom have only the keys
// that matter.
func (m *member) isAmong(items []*yamlfile.Node) (bool, error) {
	var doubt error
	for _, item := range items {
		differs := m.test(item)
		if differs != nil && item.Kind == yamlfile.Map && m.written.Kind == yamlfile.Map {
			differs = m.testEntries(item)
		}
		if differs == nil {
			return true, nil
		}
		doubt = cmp.Or(doubt, differs.doubt())
	}
	return false, doubt
}

// isInMapping looks for a key, or for entries. A mapping such as {version: 2} can be read as either.
func (m *member) isInMapping(have *yamlfile.Node) (bool, error) {
	isKey := slices.ContainsFunc(have.Keys, func(key *yamlfile.Node) bool { return m.test(key) == nil })
	if isKey || m.written.Kind != yamlfile.Map {
		return isKey, nil
	}

	if differs := m.testEntries(have); differs != nil {
		return false, differs.doubt()
	}
	return true, nil
}

// doubt is nil for a mismatch that is certain.
func (m *mismatch) doubt() error {
	if m.unsure {
		return errors.New(m.found)
	}
	return nil
}
