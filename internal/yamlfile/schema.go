package yamlfile

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
)

// Schema is a JSON Schema.
type Schema = map[string]any

// Described is a Decodable that states its own schema.
type Described interface {
	Schema() Schema
}

// Schema implements Described.
func (l *Located[T]) Schema() Schema { return SchemaOf(l.Value) }

// AnyScalar is the schema of text. YAML reads some text as a number or a boolean, and the decoder takes it as written.
func AnyScalar() Schema { return Schema{"type": []string{"string", "number", "boolean"}} }

// OneOf is the schema of a value with several forms.
func OneOf(forms ...Schema) Schema { return Schema{"anyOf": forms} }

// SchemaOf describes what the decoder takes for a value's type. The two read the same tags, so they cannot disagree.
func SchemaOf(v any) Schema { return schemaOf(reflect.TypeOf(v)) }

func schemaOf(t reflect.Type) Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}

	switch v := reflect.New(t).Interface().(type) {
	case Described:
		return v.Schema()
	case encoding.TextUnmarshaler:
		return AnyScalar()
	}

	switch t.Kind() {
	case reflect.Struct:
		return structSchema(t)
	case reflect.Map:
		return Schema{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case reflect.Slice:
		return OneOf(Schema{"type": "array", "items": schemaOf(t.Elem())}, schemaOf(t.Elem()))
	case reflect.Bool:
		return OneOf(Schema{"type": "boolean"}, Schema{"enum": []string{"on", "off", "yes", "no"}})
	case reflect.Int:
		return Schema{"type": []string{"integer", "string"}}
	}
	return AnyScalar()
}

func structSchema(t reflect.Type) Schema {
	properties := Schema{}
	required := []string{} // not nil, which would be written as null

	for _, f := range fieldsOf(t) {
		s := schemaOf(f.valueType)
		if len(f.enum) > 0 {
			s = Schema{"enum": f.enum}
		}
		if f.doc != "" {
			s["description"] = f.doc
		}

		properties[f.key] = s
		if f.required {
			required = append(required, f.key)
		}
	}
	return Schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// EachValue calls visit with each part of a schema that describes a single value or a list.
func EachValue(s Schema, visit func(Schema)) {
	forms, _ := s["anyOf"].([]Schema)
	for _, form := range forms {
		EachValue(form, visit)
	}

	properties, _ := s["properties"].(Schema)
	for _, property := range properties {
		EachValue(property.(Schema), visit)
	}

	for _, key := range []string{"items", "additionalProperties"} {
		if inner, ok := s[key].(Schema); ok {
			EachValue(inner, visit)
		}
	}

	if s["enum"] != nil || s["type"] != nil && s["type"] != "object" && s["type"] != "null" {
		visit(s)
	}
}

// AddForm changes a schema so that it takes another form too.
func AddForm(s, form Schema) {
	own := maps.Clone(s)
	delete(own, "description")

	maps.DeleteFunc(s, func(key string, _ any) bool { return key != "description" })
	maps.Copy(s, OneOf(own, form))
}

// DocumentSchema gives the text of the schema for a file that Decoder.Document reads into v. The edits are for
// what the types do not show.
func DocumentSchema(title string, version int, v any, edits ...func(Schema)) ([]byte, error) {
	s := SchemaOf(v)
	for _, edit := range edits {
		edit(s)
	}

	s["$schema"] = "http://json-schema.org/draft-07/schema#"
	s["title"] = title
	s["patternProperties"] = Schema{"^(x-|\\$schema$)": Schema{}}
	s["properties"].(Schema)["version"] = Schema{"const": version, "description": "The format's version."}
	s["required"] = append(s["required"].([]string), "version")

	text, err := json.MarshalIndent(s, "", " ")
	return append(text, '\n'), err
}
