package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// value is what a place in a JSON or YAML document must hold. It is written out, with a matcher at any depth.
type value struct {
	written *yamlfile.Node // with its variables expanded
	items   []value        // of a list or a mapping
	matcher *matcher
	// misspelt says why a mapping that looks like a matcher is none.
	misspelt string
}

func (*value) Schema() yamlfile.Schema { return yamlfile.Schema{} }

// ambiguousKeys are the words of matchers that documents use as keys too. A mapping of these that is no valid matcher,
// such as {version: latest}, is taken as written.
var ambiguousKeys = []string{"version", "length", "from", "field"}

func (v *value) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if !isMatcher(n) && !isReference(n) {
		v.decodeItems(d, key, n)
		v.misspelt = misspelling(n)
		return
	}

	before := len(d.Problems)
	v.decodeMatcher(d, key, n)

	switch mistakes := d.Problems[before:]; {
	case len(mistakes) == 0:
		v.decodeAsWritten(d, key, n)
	case len(n.Without(ambiguousKeys...).Keys) == 0:
		*v = value{misspelt: mistakes[0].Message}
		d.Problems = d.Problems[:before]
		v.decodeItems(d, key, n)
	}
}

func (v *value) decodeMatcher(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	v.matcher = &matcher{}
	if isReference(n) {
		d.Decode(key, n, &v.matcher.Equals)
	} else {
		d.Decode(key, n, v.matcher)
	}
}

func (v *value) decodeItems(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	v.written = expanded(d, key, n)
	v.items = make([]value, len(n.Items))
	for i, item := range n.Items {
		v.items[i].DecodeYAML(d, key, item)
		v.written.Items[i] = cmp.Or(v.items[i].written, item)
	}
}

// decodeAsWritten sees no matcher at any depth.
func (v *value) decodeAsWritten(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	v.written = expanded(d, key, n)
	v.items = make([]value, len(n.Items))
	for i, item := range n.Items {
		v.items[i].decodeAsWritten(d, key, item)
		v.written.Items[i] = v.items[i].written
	}
}

// expanded copies a node, with the variables in its text and in its keys replaced.
func expanded(d *yamlfile.Decoder, key string, n *yamlfile.Node) *yamlfile.Node {
	copied := &yamlfile.Node{Kind: n.Kind, Line: n.Line, Quoted: n.Quoted, Items: slices.Clone(n.Items)}
	if n.Kind == yamlfile.Scalar {
		d.Decode(key, n, &copied.Text)
	}
	for _, k := range n.Keys {
		copied.Keys = append(copied.Keys, expanded(d, key, k))
	}
	return copied
}

// exactValue is a value in which nothing is a matcher.
type exactValue struct{ value }

func (v *exactValue) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n = resolveReference(d, key, n); n != nil {
		v.decodeAsWritten(d, key, n)
	}
}

func isMatcher(n *yamlfile.Node) bool {
	return !n.Verbatim && len(n.Keys) > 0 && len(n.Without(matcherKeys...).Keys) == 0
}

// misspelling says what is wrong with a mapping, if it was meant as a matcher.
func misspelling(n *yamlfile.Node) string {
	unknown := n.Without(matcherKeys...).Keys
	if len(unknown) == 0 || n.Verbatim {
		return ""
	}

	hint := problem.Hint(unknown[0].Text, matcherKeys)
	if len(unknown) == len(n.Keys) && len(n.Keys) > 1 && !strings.HasPrefix(hint, "did you mean") {
		return ""
	}
	return fmt.Sprintf("%q is not a matcher (%s)", unknown[0].Text, hint)
}

// mismatch is the place at which a document differs from a value.
type mismatch struct {
	at    string // the steps from the value down to the place, such as .b[0]
	want  *value
	found string
	// unsure is set if the two could not be compared, so that the mismatch proves nothing.
	unsure bool
}

// test gives nil if the document has the value. Have is nil where the document has nothing.
func (v *value) test(have *yamlfile.Node) *mismatch {
	m := v.testAsWritten(have)
	if m == nil || v.matcher == nil {
		return m // a document may hold the very mapping that looks like a matcher
	}

	found, unsure := v.matcher.test(have)
	if found == "" {
		return nil
	}
	if unsure && have != nil && have.Get(v.written.Keys[0].Text) != nil {
		return m
	}
	return &mismatch{want: v, found: found, unsure: unsure}
}

func (v *value) testAsWritten(have *yamlfile.Node) *mismatch {
	switch {
	case have == nil:
		return &mismatch{want: v, found: "no such path"}
	case have.Kind != v.written.Kind && v.misspelt != "":
		return &mismatch{want: v, found: fmt.Sprintf("%s, and %s", have.Kind, v.misspelt), unsure: true}
	case have.Kind != v.written.Kind:
		return &mismatch{want: v, found: "another value"}
	case have.Kind == yamlfile.Map:
		return v.testMapping(have)
	case have.Kind == yamlfile.List:
		return v.testList(have)
	case !sameScalar(v.written, have):
		return &mismatch{want: v, found: "another value"}
	}
	return nil
}

// sameScalar compares scalars as they are written, so that an unquoted 1.10 is the version and not 1.1. Only a boolean
// keeps its type, since programs treat "false" as true.
func sameScalar(want, have *yamlfile.Node) bool {
	isBoolean := want.Text == "true" || want.Text == "false"
	return want.Text == have.Text && (!isBoolean || want.Quoted == have.Quoted)
}

func (v *value) testMapping(have *yamlfile.Node) *mismatch {
	if m := v.testEntries(have); m != nil {
		return m
	}

	for _, key := range have.Keys {
		if v.written.Get(key.Text) == nil {
			return &mismatch{want: v, found: "a mapping with more keys"}
		}
	}
	return nil
}

// testEntries holds a mapping to the entries of v, whatever others it has.
func (v *value) testEntries(have *yamlfile.Node) *mismatch {
	for i, key := range v.written.Keys {
		if m := v.items[i].test(have.Get(key.Text)); m != nil {
			m.at = "." + key.Text + m.at
			return m
		}
	}
	return nil
}

func (v *value) testList(have *yamlfile.Node) *mismatch {
	if len(have.Items) != len(v.items) {
		return &mismatch{want: v, found: fmt.Sprint("a list of length ", len(have.Items))}
	}

	for i, item := range have.Items {
		if m := v.items[i].test(item); m != nil {
			m.at = fmt.Sprintf("[%d]%s", i, m.at)
			return m
		}
	}
	return nil
}
