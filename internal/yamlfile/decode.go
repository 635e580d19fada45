package yamlfile

import (
	"encoding"
	"fmt"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/ondemand"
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
	// Source, if set, fetches what Path names.
	Source *ondemand.Source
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
	if !filepath.IsAbs(name) {
		name = filepath.Join(d.Dir, name)
	}

	d.Source.Tree(name)
	return name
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

	switch given := n.Get("version"); {
	case given == nil:
		d.Errorf(n.Line, "missing key \"version\"; add `version: %d`", version)
	case given.Text != strconv.Itoa(version):
		// The keys of another version would only give more mistakes.
		d.Errorf(given.Line, "version %q is not known to this Layerproof, which reads version %d; correct it, or upgrade Layerproof", given.Text, version)
		return
	}

	ignored := []string{"version", "$schema"}
	for _, key := range n.Keys {
		if strings.HasPrefix(key.Text, "x-") {
			ignored = append(ignored, key.Text)
		}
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
		d.decodeStruct(key, n, v)
	case reflect.Map:
		d.decodeMap(key, n, v)
	case reflect.Slice:
		d.decodeList(key, n, v)
	default:
		d.Text(key, n, func(text string) error { return setBasic(v, text) })
	}
}

func (d *Decoder) decodeMap(key string, n *Node, v reflect.Value) {
	if !d.Expect(key, n, Map) {
		return
	}

	v.Set(reflect.MakeMap(v.Type()))
	for i, itemKey := range n.Keys {
		item := reflect.New(v.Type().Elem()).Elem()
		d.decode(itemKey.Text, n.Items[i], item)

		// The key goes through Text, since it may have a variable.
		d.Text(key, itemKey, func(name string) error {
			v.SetMapIndex(reflect.ValueOf(name), item)
			return nil
		})
	}
}

func (d *Decoder) decodeList(key string, n *Node, v reflect.Value) {
	n = d.substitute(key, n)
	if n == nil {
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
	n = d.substitute(key, n)
	if n == nil || !d.Expect(key, n, Scalar) {
		return
	}

	text, err := d.expand(n)
	if err == nil {
		err = set(text)
	}
	if err != nil {
		d.Errorf(n.Line, "%s: %v", key, err)
	}
}

func (d *Decoder) expand(n *Node) (string, error) {
	if d.Expand == nil || n.Verbatim {
		return n.Text, nil
	}
	return d.Expand(n.Text)
}

var booleans = map[string]bool{"true": true, "on": true, "yes": true, "false": false, "off": false, "no": false}

// setBasic fills a bool, an int or a string.
func setBasic(v reflect.Value, text string) error {
	switch v.Kind() {
	case reflect.Bool:
		on, ok := booleans[strings.ToLower(text)]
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
