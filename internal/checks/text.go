package checks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/leaks"
	"github.com/layerproof/layerproof/internal/words"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// textRules are statements about a file's content or a program's output.
type textRules struct {
	Contains   []string         `yaml:"contains" doc:"Texts that it must contain."`
	Lacks      []string         `yaml:"lacks" doc:"Texts that it must not contain."`
	Matches    []regex          `yaml:"matches" doc:"RE2 patterns that it must match somewhere."`
	NotMatches []regex          `yaml:"not_matches" doc:"RE2 patterns that it must not match."`
	Equals     *string          `yaml:"equals" doc:"Its whole text. A last newline on either side is ignored."`
	JSON       map[string]value `yaml:"json" doc:"The value at each path, such as a.b[0] or /a/b/0, when it is read as JSON."`
	YAML       map[string]value `yaml:"yaml" doc:"The same, when it is read as YAML."`
}

// needsAll reports whether the end of a text is not enough for a verdict.
func (r *textRules) needsAll() bool {
	return len(r.Lacks)+len(r.NotMatches)+len(r.JSON)+len(r.YAML) > 0 || r.Equals != nil
}

func (r *textRules) empty() bool { return !r.needsAll() && len(r.Contains)+len(r.Matches) == 0 }

// breach is a rule that a text breaks. It holds nothing of the text.
type breach struct{ expected, found string }

func quote(text string) string { return strconv.Quote(words.Shorten(leaks.Redact(text), 100)) }

func (r *textRules) test(text []byte) []breach {
	var breaches []breach
	onLine := func(offset int) string { return fmt.Sprint("it on line ", bytes.Count(text[:offset], []byte("\n"))+1) }
	for _, want := range r.Contains {
		if !bytes.Contains(text, []byte(want)) {
			breaches = append(breaches, breach{"to contain " + quote(want), "no such text"})
		}
	}
	for _, unwanted := range r.Lacks {
		if at := bytes.Index(text, []byte(unwanted)); at >= 0 {
			breaches = append(breaches, breach{"to lack " + quote(unwanted), onLine(at)})
		}
	}
	for _, want := range r.Matches {
		if !want.Match(text) {
			breaches = append(breaches, breach{"to match `" + want.String() + "`", "no match"})
		}
	}
	for _, unwanted := range r.NotMatches {
		if at := unwanted.FindIndex(text); at != nil {
			breaches = append(breaches, breach{"not to match `" + unwanted.String() + "`", onLine(at[0])})
		}
	}
	if r.Equals != nil && strings.TrimSuffix(*r.Equals, "\n") != string(bytes.TrimSuffix(text, []byte("\n"))) {
		breaches = append(breaches, breach{"to equal " + quote(*r.Equals), fmt.Sprintf("another text, of %d bytes", len(text))})
	}
	return slices.Concat(breaches, testValues("JSON", r.JSON, text, parseJSON), testValues("YAML", r.YAML, text, parseYAML))
}

func testValues(format string, want map[string]value, text []byte, parse func([]byte) *yamlfile.Node) []breach {
	if len(want) == 0 {
		return nil
	}
	root := parse(text)
	if root == nil {
		return []breach{{"to be " + format, "a syntax error"}}
	}
	var breaches []breach
	for _, path := range slices.Sorted(maps.Keys(want)) {
		expected := fmt.Sprintf("to have %s at %s", words.Shorten(leaks.Redact(show(want[path].node)), 100), path)
		if have := lookUp(root, path); have == nil {
			breaches = append(breaches, breach{expected, "no such path"})
		} else if !sameValue(want[path].node, have) {
			breaches = append(breaches, breach{expected, "another value"})
		}
	}
	return breaches
}

func parseYAML(text []byte) *yamlfile.Node {
	n, _ := yamlfile.Parse("", text) // the message could quote the file
	return n
}

func parseJSON(text []byte) *yamlfile.Node {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var v any
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); !json.Valid(text) || decoder.Decode(&v) != nil {
		return nil
	}
	return nodeOf(v)
}

func nodeOf(v any) *yamlfile.Node {
	n := &yamlfile.Node{}
	switch v := v.(type) {
	case nil:
	case map[string]any:
		n.Kind = yamlfile.Map
		for key, item := range v {
			n.Keys, n.Items = append(n.Keys, nodeOf(key)), append(n.Items, nodeOf(item))
		}
	case []any:
		n.Kind = yamlfile.List
		for _, item := range v {
			n.Items = append(n.Items, nodeOf(item))
		}
	default:
		_, n.Quoted = v.(string)
		n.Kind, n.Text = yamlfile.Scalar, fmt.Sprint(v)
	}
	return n
}

// lookUp takes "a.b[0]", or a JSON Pointer for keys that have dots. "." is the whole document.
func lookUp(n *yamlfile.Node, path string) *yamlfile.Node {
	steps := strings.FieldsFunc(strings.TrimPrefix(path, "$."), func(r rune) bool { return strings.ContainsRune(".[]", r) })
	if pointer, ok := strings.CutPrefix(path, "/"); ok {
		steps = strings.Split(pointer, "/")
		for i, step := range steps {
			steps[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
		}
	}
	for _, step := range steps {
		if i, err := strconv.Atoi(step); err == nil && n.Kind == yamlfile.List && i >= 0 && i < len(n.Items) {
			n = n.Items[i]
		} else if n = n.Get(step); n == nil {
			return nil
		}
	}
	return n
}

// sameValue compares scalars as they are written, so that an unquoted 1.10 is the version and not 1.1. Only a boolean
// keeps its type, since programs treat "false" as true.
func sameValue(want, have *yamlfile.Node) bool {
	if want.Kind != have.Kind || len(want.Items) != len(have.Items) {
		return false
	}
	for i, item := range want.Items {
		other := have.Items[i]
		if want.Kind == yamlfile.Map {
			other = have.Get(want.Keys[i].Text)
		}
		if other == nil || !sameValue(item, other) {
			return false
		}
	}
	return want.Text == have.Text && (want.Text != "true" && want.Text != "false" || want.Quoted == have.Quoted)
}

func show(n *yamlfile.Node) string {
	items := make([]string, len(n.Items))
	for i, item := range n.Items {
		if items[i] = show(item); n.Kind == yamlfile.Map {
			items[i] = n.Keys[i].Text + ": " + items[i]
		}
	}
	switch {
	case n.Kind == yamlfile.Null:
		return "null"
	case n.Kind == yamlfile.Map:
		return "{" + list(items) + "}"
	case n.Kind == yamlfile.List:
		return "[" + list(items) + "]"
	case n.Quoted:
		return strconv.Quote(n.Text)
	}
	return n.Text
}

// value is any YAML value, with its variables expanded.
type value struct{ node *yamlfile.Node }

func (v *value) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if v.node = n; n.Kind == yamlfile.Scalar {
		d.Decode(key, n, &n.Text)
	}
	for _, item := range n.Items {
		d.Decode(key, item, new(value))
	}
}

func (*value) Schema() yamlfile.Schema { return yamlfile.Schema{} }

// wantText sets the rule `equals`.
func (r *textRules) wantText(text string) { r.Equals = &text }
