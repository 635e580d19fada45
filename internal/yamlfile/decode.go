package yamlfile

import (
	"encoding"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
)

// Decoder fills Go values from nodes. A struct field takes part through its tags:
//
//	yaml:"key"            or yaml:"key,required"; an embedded struct's keys are those of its parent
//	enum:"a b"            the values that a string may have
//	doc:"…"               the description in the JSON Schema
//
// A list may be written as its only item.
type Decoder struct {
	File     string
	Dir      string // the file's folder
	Problems problem.List
	// Expand, if set, rewrites the text of each value, and of each key that the user chooses.
	Expand func(string) (string, error)
	// Substitute, if set, is shown each node that stands where a single value or a list belongs. It gives the node to
	// decode, or nil after it has recorded a mistake.
	Substitute func(d *Decoder, key string, n *Node) *Node
}

// Decodable is a type with a syntax of its own. A scalar can be an encoding.TextUnmarshaler instead.
type Decodable interface {
	DecodeYAML(d *Decoder, key string, n *Node)
}

// Validator is a struct with rules that span its keys. It is asked only if the keys themselves were sound.
type Validator interface {
	Validate() error
}

// Located is a value that remembers its line, which is 0 if the value was not given.
type Located[T any] struct {
	Value T
	Line  int
}

// DecodeYAML implements Decodable.
func (l *Located[T]) DecodeYAML(d *Decoder, key string, n *Node) {
	l.Line = n.Line
	d.Decode(key, n, &l.Value)
}

// Errorf records a mistake.
func (d *Decoder) Errorf(line int, format string, args ...any) {
	d.Problems = append(d.Problems, problem.At(d.File, line, format, args...)...)
}

// Faulted gives the lines that have a mistake so far.
func (d *Decoder) Faulted() map[int]bool {
	lines := map[int]bool{}
	for _, p := range d.Problems {
		lines[p.Line] = true
	}
	return lines
}

// Path resolves a path that the file gives.
func (d *Decoder) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.Dir, name)
}

// Decode fills what v points at, and reports whether it met no mistake. The key names the value in messages.
func (d *Decoder) Decode(key string, n *Node, v any) bool {
	before := len(d.Problems)
	d.decode(key, n, reflect.ValueOf(v).Elem())
	return len(d.Problems) == before
}

// Document decodes a whole file of the given format version. Keys that start with "x-" are there to hold anchors.
func (d *Decoder) Document(n *Node, version int, v any) {
	if n.Kind != Map {
		d.Errorf(n.Line, "expected a mapping that starts with `version: %d`, found %s", version, n.Kind)
		return
	}
	ignored := []string{"version", "$schema"}
	for _, k := range n.Keys {
		if strings.HasPrefix(k.Text, "x-") {
			ignored = append(ignored, k.Text)
		}
	}
	if given := n.Get("version"); given == nil {
		d.Errorf(n.Line, `missing key "version"; add `+"`version: %d`", version)
	} else if given.Text != strconv.Itoa(version) {
		d.Errorf(given.Line, "version %q is not known to this Layerproof, which reads version %d; correct it, or upgrade Layerproof", given.Text, version)
		return
	}
	d.Decode("the file", n.Without(ignored...), v)
}

// Expect records a mistake unless the node has the shape.
func (d *Decoder) Expect(key string, n *Node, kind Kind) bool {
	switch n.Kind {
	case kind:
		return true
	case Null:
		d.Errorf(n.Line, "%s has no value; give one, or remove the key", key)
	default:
		d.Errorf(n.Line, "%s: expected %s, found %s", key, kind, n.Kind)
	}
	return false
}

func (d *Decoder) decode(key string, n *Node, v reflect.Value) {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case Decodable:
		target.DecodeYAML(d, key, n)
		return
	case encoding.TextUnmarshaler:
		d.Text(key, n, func(text string) error { return target.UnmarshalText([]byte(text)) })
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		if d.Expect(key, n, Map) {
			d.fill(n, v)
		}
	case reflect.Map:
		if !d.Expect(key, n, Map) {
			return
		}
		v.Set(reflect.MakeMap(v.Type()))
		for i, k := range n.Keys {
			item := reflect.New(v.Type().Elem()).Elem()
			d.decode(k.Text, n.Items[i], item)
			d.Text(key, k, func(name string) error {
				v.SetMapIndex(reflect.ValueOf(name), item)
				return nil
			})
		}
	case reflect.Slice:
		d.list(key, n, v)
	default:
		d.Text(key, n, func(text string) error { return setBasic(v, text) })
	}
}

func (d *Decoder) list(key string, n *Node, v reflect.Value) {
	if n = d.substitute(key, n); n == nil {
		return
	}

	items := n.Items
	if n.Kind != List {
		items = []*Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(key, item, v.Index(i))
	}
}

func (d *Decoder) substitute(key string, n *Node) *Node {
	if d.Substitute == nil {
		return n
	}
	return d.Substitute(d, key, n)
}

// Text hands the text of a single value to set, whose error is recorded as a mistake.
func (d *Decoder) Text(key string, n *Node, set func(string) error) {
	if n = d.substitute(key, n); n == nil || !d.Expect(key, n, Scalar) {
		return
	}

	text, err := n.Text, error(nil)
	if d.Expand != nil && !n.Verbatim {
		text, err = d.Expand(text)
	}
	if err == nil {
		err = set(text)
	}
	if err != nil {
		d.Errorf(n.Line, "%s: %v", key, err)
	}
}

var switches = map[string]bool{"true": true, "on": true, "yes": true, "false": false, "off": false, "no": false}

func setBasic(v reflect.Value, text string) error {
	switch v.Kind() {
	case reflect.Bool:
		on, ok := switches[strings.ToLower(text)]
		if !ok {
			return fmt.Errorf("expected true or false, found %q", text)
		}
		v.SetBool(on)
	case reflect.Int:
		n, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("expected a whole number, found %q", text)
		}
		v.SetInt(int64(n))
	default:
		v.SetString(text)
	}
	return nil
}

type field struct {
	reflect.StructField
	key      string
	required bool
	enum     []string
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if key, option, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" {
			fields = append(fields, field{f, key, option == "required", strings.Fields(f.Tag.Get("enum"))})
		}
	}
	return fields
}

// Keys lists the keys that a struct takes.
func Keys(v any) []string {
	var keys []string
	for _, f := range fieldsOf(reflect.Indirect(reflect.ValueOf(v)).Type()) {
		keys = append(keys, f.key)
	}
	return keys
}

func (d *Decoder) fill(n *Node, v reflect.Value) {
	before := len(d.Problems)
	fields, keys := fieldsOf(v.Type()), Keys(v.Addr().Interface())
	hints := map[string]bool{}
	for i, k := range n.Keys {
		at := slices.Index(keys, k.Text)
		if at < 0 {
			hint := problem.Hint(k.Text, keys)
			hints[hint] = true
			d.Errorf(k.Line, "unknown key %q (%s)", k.Text, hint)
			continue
		}
		f, value := fields[at], v.FieldByIndex(fields[at].Index)
		sound := len(d.Problems)
		d.decode(k.Text, n.Items[i], value)
		if len(f.enum) > 0 && len(d.Problems) == sound && !slices.Contains(f.enum, value.String()) {
			d.Errorf(n.Items[i].Line, "%s: unknown value %q (%s)", k.Text, value.String(), problem.Hint(value.String(), f.enum))
		}
	}
	for _, f := range fields {
		// A key that was mistyped is one mistake, not two.
		if f.required && n.Get(f.key) == nil && !hints[problem.Hint(f.key, []string{f.key})] {
			d.Errorf(n.Line, "missing key %q", f.key)
		}
	}
	if validator, ok := v.Addr().Interface().(Validator); ok && len(d.Problems) == before {
		if err := validator.Validate(); err != nil {
			d.Errorf(n.Line, "%v", err)
		}
	}
}
