package yamlfile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
)

// field is a field of a struct that has a `yaml` tag.
type field struct {
	index     []int
	valueType reflect.Type

	key      string
	required bool
	enum     []string
	doc      string
}

// fieldsOf lists the fields of a struct, with those of the structs that it embeds.
func fieldsOf(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		key, option, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if key == "" {
			continue
		}

		fields = append(fields, field{
			index:     f.Index,
			valueType: f.Type,
			key:       key,
			required:  option == "required",
			enum:      strings.Fields(f.Tag.Get("enum")),
			doc:       f.Tag.Get("doc"),
		})
	}
	return fields
}

// Keys lists the keys that a struct takes.
func Keys(v any) []string {
	return keysOf(fieldsOf(reflect.Indirect(reflect.ValueOf(v)).Type()))
}

func keysOf(fields []field) []string {
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	return keys
}

func (d *Decoder) decodeStruct(key string, n *Node, v reflect.Value) {
	if !d.Expect(key, n, Map) {
		return
	}
	before := len(d.Problems)
	fields := fieldsOf(v.Type())
	keys := keysOf(fields)

	hints := map[string]bool{}
	for i, given := range n.Keys {
		if at := slices.Index(keys, given.Text); at >= 0 {
			d.decodeField(fields[at], n.Items[i], v)
			continue
		}

		hint := problem.Hint(given.Text, keys)
		hints[hint] = true
		d.Errorf(given.Line, "unknown key %q (%s)", given.Text, hint)
	}

	for _, f := range fields {
		if !f.required || n.Get(f.key) != nil {
			continue
		}

		// A key that was mistyped is one mistake, not two, so it is not missing if a hint has named it.
		hintOfKey := problem.Hint(f.key, []string{f.key})
		if !hints[hintOfKey] {
			d.Errorf(n.Line, "missing key %q", f.key)
		}
	}

	validator, ok := v.Addr().Interface().(Validator)
	if !ok || len(d.Problems) > before {
		return
	}
	if err := validator.Validate(); err != nil {
		d.Errorf(n.Line, "%v", err)
	}
}

func (d *Decoder) decodeField(f field, n *Node, parent reflect.Value) {
	before := len(d.Problems)
	value := parent.FieldByIndex(f.index)
	d.decode(f.key, n, value)

	if len(f.enum) == 0 || len(d.Problems) > before {
		return
	}
	if text := value.String(); !slices.Contains(f.enum, text) {
		d.Errorf(n.Line, "%s: unknown value %q (%s)", f.key, text, problem.Hint(text, f.enum))
	}
}
