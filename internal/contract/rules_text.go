package contract

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// textRules are statements about a file's content or a program's output.
type textRules struct {
	Contains   []oneOf[fragment] `yaml:"contains" doc:"Texts that it must contain."`
	Lacks      []oneOf[fragment] `yaml:"lacks" doc:"Texts that it must not contain."`
	Matches    []regex           `yaml:"matches" doc:"RE2 patterns that it must match somewhere."`
	NotMatches []regex           `yaml:"not_matches" doc:"RE2 patterns that it must not match."`
	Equals     oneOf[wholeText]  `yaml:"equals" doc:"Its whole text. A last newline on either side is ignored."`
	JSON       map[string]value  `yaml:"json" doc:"The value or the matcher for each path, such as a.b[0] or /a/b/0, when it is read as JSON."`
	YAML       map[string]value  `yaml:"yaml" doc:"As json, when it is read as YAML."`
}

func (r *textRules) Validate() error {
	if r.count() == 0 {
		return errors.New("the text has no rule; give one, such as `contains` or `equals`")
	}
	return cmp.Or(checkAbsentPaths(r.JSON), checkAbsentPaths(r.YAML))
}

// foreignPathSyntax is a wildcard, a quotation mark, a list or stray space, none of which a path into a document takes.
var foreignPathSyntax = regexp.MustCompile(`[*?"',]|\.\.|\[\]|^\s|\s$`)

// checkAbsentPaths refuses a path that would be absent from every document.
func checkAbsentPaths(values map[string]value) error {
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if !values[path].matcher.wantsAbsent() {
			continue
		}
		if err := checkVisible(path); err != nil {
			return err
		}
		if odd := foreignPathSyntax.FindString(path); odd != "" {
			return fmt.Errorf("the path %q has %q, so it would be absent from any document; write one path, like a.b[0], or use `lacks` on the list or mapping", path, odd)
		}
	}
	return nil
}

// needsAll reports whether the end of a text is not enough for a verdict.
func (r *textRules) needsAll() bool { return r.count() > len(r.Contains)+len(r.Matches) }

func (r *textRules) count() int {
	return len(r.Contains) + len(r.Lacks) + len(r.Matches) + len(r.NotMatches) + min(len(r.Equals), 1) + len(r.JSON) + len(r.YAML)
}

// wantText sets the rule `equals`.
func (r *textRules) wantText(text string) { r.Equals = oneOf[wholeText]{{text: text}} }

// breach is a rule that a text breaks. It holds nothing of the text.
type breach struct{ expected, found string }

// quote gives a text fit for a finding.
func quote(text string) string { return strconv.Quote(phrase.Shorten(secretscan.Redact(text), 100)) }

// brief gives a value fit for a finding.
func brief(n *yamlfile.Node) string { return phrase.Shorten(secretscan.Redact(show(n)), 100) }

// test gives the rules that a text breaks. One that cannot be applied, such as `json` to a syntax error, is among them.
func (r *textRules) test(text []byte) []breach {
	broken, unsure := r.judge(text)
	return append(broken, unsure...)
}

// judge is test, with the rules that could not be applied kept apart. `match: none` needs that: there a broken rule
// lets the check pass, and one that could not be applied must not.
func (r *textRules) judge(text []byte) (broken, unsure []breach) {
	brokenJSON, unsureJSON := testValues(jsonFormat, r.JSON, text)
	brokenYAML, unsureYAML := testValues(yamlFormat, r.YAML, text)
	return slices.Concat(r.testText(text), brokenJSON, brokenYAML), slices.Concat(unsureJSON, unsureYAML)
}

func (r *textRules) testText(text []byte) []breach {
	var breaches []breach
	onLine := func(offset int) string { return fmt.Sprint("it on line ", bytes.Count(text[:offset], []byte("\n"))+1) }

	for _, want := range r.Contains {
		if !want.allows(func(f fragment) bool { return bytes.Contains(text, []byte(f)) }) {
			breaches = append(breaches, breach{"to contain " + want.String(), "no such text"})
		}
	}
	for _, unwanted := range slices.Concat(r.Lacks...) {
		if at := bytes.Index(text, []byte(unwanted)); at >= 0 {
			breaches = append(breaches, breach{"to lack " + unwanted.String(), onLine(at)})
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

	if !r.Equals.allows(func(w wholeText) bool { return w.equals(text) }) {
		breaches = append(breaches, breach{"to equal " + r.Equals.String(), fmt.Sprintf("another text, of %d bytes", len(text))})
	}
	return breaches
}

func testValues(format dataFormat, want map[string]value, text []byte) (broken, unsure []breach) {
	if len(want) == 0 {
		return nil, nil
	}
	root, err := format.parse(text)
	if err != nil {
		return nil, []breach{{"to be " + format.name, err.Error()}}
	}

	for _, path := range slices.Sorted(maps.Keys(want)) {
		m := testAt(root, path, want[path])
		if m == nil {
			continue
		}

		place := path + m.at
		if path == "." && m.at != "" {
			place = strings.TrimPrefix(m.at, ".")
		}
		b := breach{fmt.Sprintf("to have %s at %s", brief(m.want.written), place), m.found}
		if m.unsure {
			unsure = append(unsure, b)
		} else {
			broken = append(broken, b)
		}
	}
	return broken, unsure
}

func testAt(root *yamlfile.Node, path string, want value) *mismatch {
	have, err := lookUp(root, path)
	if err != nil {
		return &mismatch{want: &want, found: err.Error(), unsure: true}
	}
	return want.test(have)
}

// fragment is a text to look for. An empty one would be found in anything.
type fragment string

func (f *fragment) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if variable := emptyVariable(d, n.Text); variable != "" {
		d.Errorf(n.Line, "%s: %s is empty, and an empty pattern proves nothing; give it a value", key, variable)
		return
	}

	d.Text(key, n, func(text string) error {
		*f = fragment(text)
		if text == "" {
			return errors.New("an empty pattern proves nothing; give a text, or write `equals: \"\"` for none")
		}
		return nil
	})
}

func (*fragment) Schema() yamlfile.Schema { return yamlfile.AnyScalar() }

func (f fragment) String() string { return quote(string(f)) }

type regex struct{ *regexp.Regexp }

func (r *regex) UnmarshalText(text []byte) error {
	compiled, err := regexp.Compile(string(text))
	if err != nil {
		return fmt.Errorf("%w; patterns are in RE2 syntax", err)
	}
	r.Regexp = compiled
	return nil
}

func (r *regex) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	// A file without variables is one of container-structure-test, which takes any pattern.
	strict := d.Expand != nil
	if strict && !d.Decode(key, n, new(fragment)) {
		return
	}

	d.Text(key, n, func(text string) error {
		if err := r.UnmarshalText([]byte(text)); err != nil {
			return err
		}
		if strict && r.matchesAnything() {
			return fmt.Errorf("%q matches any text, even none, so it proves nothing; write .+ for some text", text)
		}
		return nil
	})
}

// assertion is what can keep a pattern that matches the empty text from matching within every other.
var assertion = regexp.MustCompile(`\^.*\$|\\[AzbB]|[^|(]\^|\$[^|)]`)

// matchesAnything reports whether no text could fail the pattern.
func (r *regex) matchesAnything() bool {
	return !assertion.MatchString(r.String()) && r.MatchString("") && r.MatchString("\x00")
}

// wholeText is all of a text, as the contract gives it or as a file of the repository has it.
type wholeText struct{ text, file string }

func (w *wholeText) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if !isReference(n) || n.Get("field") != nil {
		d.Decode(key, n, &w.text)
		return
	}

	// A whole file is compared byte for byte, whatever its encoding.
	if ref, data := readReference(d, key, n); ref != nil {
		*w = wholeText{text: string(data), file: ref.From}
	}
}

func (*wholeText) Schema() yamlfile.Schema { return yamlfile.AnyScalar() }

func (w wholeText) equals(text []byte) bool {
	return strings.TrimSuffix(w.text, "\n") == string(bytes.TrimSuffix(text, []byte("\n")))
}

func (w wholeText) String() string {
	if w.file != "" {
		return "the file " + w.file
	}
	return quote(w.text)
}
