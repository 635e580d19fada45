// Package yamlfile reads YAML and JSON files into Go values. It is strict, it keeps each scalar's text as it was
// written, and it reports every mistake with its line instead of stopping at the first.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
)

// Kind is the shape of a value.
type Kind int

// The shapes.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// Node is a value, with aliases and merge keys resolved.
type Node struct {
	Kind   Kind
	Line   int
	Text   string
	Quoted bool // so certainly a string
	// Verbatim marks a value from another file, in which the syntax of this one means nothing.
	Verbatim bool
	Keys     []*Node // of a Map
	Items    []*Node // of a List, or the values of a Map
}

// Get gives a Map's value for a key, or nil.
func (n *Node) Get(key string) *Node {
	if i := slices.IndexFunc(n.Keys, func(k *Node) bool { return k.Text == key }); i >= 0 {
		return n.Items[i]
	}
	return nil
}

// Without gives a Map less some keys.
func (n *Node) Without(keys ...string) *Node {
	rest := &Node{Kind: Map, Line: n.Line}
	dropped := map[string]bool{}
	for _, key := range keys {
		dropped[key] = true
	}
	for i, k := range n.Keys {
		if !dropped[k.Text] {
			rest.Keys, rest.Items = append(rest.Keys, k), append(rest.Items, n.Items[i])
		}
	}
	return rest
}

// Read parses the file at path. Its mistakes are reported under name.
func Read(path, name string) (*Node, error) {
	data, err := limits.ReadFile(path)
	if err != nil {
		return nil, problem.At(name, 0, "cannot be read: %v", problem.Cause(err))
	}
	return Parse(name, data)
}

// DuplicateKey is in the message about a key that a mapping has twice.
const DuplicateKey = "duplicate key"

// DecodeText gives the UTF-8 of a file that is in UTF-8 or, with a byte order mark, UTF-16.
func DecodeText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("is not UTF-8 text, nor UTF-16 with a byte order mark; save it as UTF-8")
	}
	return data, nil
}

// Parse reads one document, in an encoding that DecodeText takes. It may give a node along with its mistakes.
func Parse(name string, data []byte) (*Node, error) {
	data, err := DecodeText(data)
	if err != nil {
		return nil, problem.At(name, 0, "%v", err)
	}
	// The parser builds every value before they can be counted, at a hundred times the size of their text.
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte("\n")) > limits.YAMLNodes {
		return nil, problem.At(name, 0, "has more than the limit of %d values", limits.YAMLNodes)
	}
	if json.Valid(data) {
		data = jsonEscape.ReplaceAllFunc(data, asYAMLEscape)
	}
	dec := yaml.NewDecoder(bytes.NewReader(data))
	var doc yaml.Node
	if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
		return &Node{}, nil
	} else if err != nil {
		return nil, syntaxError(name, string(data), err)
	}
	for {
		var next yaml.Node
		if err := dec.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(name, string(data), err)
		} else if next.Content[0].ShortTag() != "!!null" {
			return nil, problem.At(name, next.Line, "a second document starts here; remove the --- and join the two")
		}
	}
	c := converter{name: name}
	n, err := c.convert(doc.Content[0], 0)
	if err != nil {
		return nil, err
	}
	return n, c.problems.Err()
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// asYAMLEscape respells the escapes that JSON has and the YAML parser lacks.
func asYAMLEscape(escape []byte) []byte {
	var text string
	if (escape[1] == '/' || len(escape) > 2) && json.Unmarshal([]byte(`"`+string(escape)+`"`), &text) == nil {
		return []byte(text)
	}
	return escape
}

var (
	linePrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent  = regexp.MustCompile(`(?m)^ *\t`)
	fence      = regexp.MustCompile("(?m)^```")
	slashes    = regexp.MustCompile(`(?m)^[ \t]*/[/*]\s`)
	oddSpace   = regexp.MustCompile(`[\x{a0}\x{2000}-\x{200b}\x{202f}]`)
)

func syntaxError(name, text string, err error) error {
	message, line := err.Error(), 0
	if m := linePrefix.FindStringSubmatch(message); m != nil {
		message = message[len(m[0]):]
		line, _ = strconv.Atoi(m[1]) // without a number, it stays 0
	}
	lineAt := func(offset int) int { return strings.Count(text[:offset], "\n") + 1 }
	if at := tabIndent.FindStringIndex(text); at != nil && (strings.Contains(message, "tab") || strings.Contains(message, "cannot start any token")) {
		line, message = lineAt(at[0]), "the line is indented with a tab, which YAML forbids; use spaces"
	} else if at := fence.FindStringIndex(text); at != nil {
		line, message = lineAt(at[0]), "the line is a Markdown fence; remove it"
	} else if at := slashes.FindStringIndex(text); at != nil {
		message += fmt.Sprintf("; line %d looks like a comment, which must start with #", lineAt(at[0]))
	} else if at := oddSpace.FindStringIndex(text); at != nil {
		message += fmt.Sprintf("; line %d has a no-break or zero-width space, which YAML does not take for a space", lineAt(at[0]))
	} else if strings.Contains(message, "expected alphabetic or numeric") && strings.Contains(text, "*") {
		message += "; quote a value that starts with *"
	} else if strings.Contains(message, "expected ',' or") && strings.Contains(text, "${{") {
		message += "; inside [ ] or { }, quote a value that has ${{ }}"
	}
	p := problem.At(name, line, "invalid YAML: %s", message)
	if line > 0 {
		p[0].Excerpt = problem.Excerpt(text, line)
	}
	return p
}

type converter struct {
	name     string
	nodes    int
	problems problem.List
}

func (c *converter) convert(y *yaml.Node, depth int) (*Node, error) {
	// A long text counts as several values, since each use of it is work for the decoder.
	if c.nodes += 1 + len(y.Value)/64; c.nodes > limits.YAMLNodes {
		return nil, problem.At(c.name, y.Line, "has more than the limit of %d values once its aliases are expanded", limits.YAMLNodes)
	}
	if depth > limits.YAMLDepth {
		return nil, problem.At(c.name, y.Line, "is nested deeper than the limit of %d levels, or an alias contains itself", limits.YAMLDepth)
	}
	n := &Node{Line: y.Line}
	switch y.Kind {
	case yaml.AliasNode:
		return c.convert(y.Alias, depth+1)
	case yaml.ScalarNode:
		if !strings.HasPrefix(y.ShortTag(), "!!") {
			c.problems.Add(problem.At(c.name, y.Line, "%s is read as a YAML tag; quote the value", y.Tag))
		}
		if y.ShortTag() != "!!null" {
			n.Kind, n.Text, n.Quoted = Scalar, y.Value, y.Style != 0
		}
		return n, nil
	}
	children := make([]*Node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if children[i], err = c.convert(child, depth+1); err != nil {
			return nil, err
		}
	}
	if y.Kind == yaml.SequenceNode {
		n.Kind, n.Items = List, children
	} else {
		c.fillMap(n, children)
	}
	return n, nil
}

func (c *converter) fillMap(n *Node, pairs []*Node) {
	n.Kind = Map
	lines := map[string]int{}
	add := func(key, value *Node) {
		lines[key.Text] = key.Line
		n.Keys, n.Items = append(n.Keys, key), append(n.Items, value)
	}
	var merged []*Node
	for i := 0; i < len(pairs); i += 2 {
		key, value := pairs[i], pairs[i+1]
		switch first, seen := lines[key.Text]; {
		case key.Kind != Scalar:
			c.problems.Add(problem.At(c.name, key.Line, "a key must be a single value, not %s; quote it", key.Kind))
		case key.Text == "<<" && !key.Quoted && value.Kind == List:
			merged = append(merged, value.Items...)
		case key.Text == "<<" && !key.Quoted:
			merged = append(merged, value)
		case seen:
			c.problems.Add(problem.At(c.name, key.Line, "%s %q, first given on line %d; keep one", DuplicateKey, key.Text, first))
		default:
			add(key, value)
		}
	}
	for _, m := range merged {
		if m.Kind != Map {
			c.problems.Add(problem.At(c.name, m.Line, "<< merges mappings, and this is %s", m.Kind))
		}
		for i, key := range m.Keys {
			if _, seen := lines[key.Text]; !seen {
				add(key, m.Items[i])
			}
		}
	}
}
