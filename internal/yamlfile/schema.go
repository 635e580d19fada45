package yamlfile

import (
	"encoding"
	"encoding/json"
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
		properties, required := Schema{}, []string{}
		for _, f := range fieldsOf(t) {
			s := schemaOf(f.Type)
			if len(f.enum) > 0 {
				s = Schema{"enum": f.enum}
			}
			if doc := f.Tag.Get("doc"); doc != "" {
				s["description"] = doc
			}
			if properties[f.key] = s; f.required {
				required = append(required, f.key)
			}
		}
		return Schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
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

// DocumentSchema gives the text of the schema for a file that Decoder.Document reads into v.
func DocumentSchema(title string, version int, v any) ([]byte, error) {
	s := SchemaOf(v)
	s["$schema"], s["title"] = "http://json-schema.org/draft-07/schema#", title
	s["patternProperties"] = Schema{"^(x-|\\$schema$)": Schema{}}
	s["properties"].(Schema)["version"] = Schema{"const": version, "description": "The format's version."}
	s["required"] = append(s["required"].([]string), "version")
	text, err := json.MarshalIndent(s, "", " ")
	return append(text, '\n'), err
}
