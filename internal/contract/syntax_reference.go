package contract

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// reference is a value that is kept in another file of the repository. It can stand for any single value or list.
type reference struct {
	From  string  `yaml:"from,required" doc:"A file, relative to the contract. Its text is the value, less a last line break."`
	Field *string `yaml:"field" doc:"Takes the value at this path of a JSON or YAML file instead, such as a.b[0]."`
}

func isReference(n *yamlfile.Node) bool {
	from := n.Get("from")
	return from != nil && !n.Verbatim && from.Kind == yamlfile.Scalar && len(n.Without("from", "field").Keys) == 0
}

// resolveReference is the decoder's Substitute. It gives the value that a reference stands for, and any other node as it is.
func resolveReference(d *yamlfile.Decoder, key string, n *yamlfile.Node) *yamlfile.Node {
	if !isReference(n) {
		return n
	}

	ref, data := readReference(d, key, n)
	if ref == nil {
		return nil
	}
	found, err := ref.valueIn(data)
	if err != nil {
		d.Errorf(n.Line, "%s: %v", key, err)
		return nil
	}
	return verbatimAt(found, n.Line)
}

// readReference gives a reference and the content of its file, or nil after a mistake.
func readReference(d *yamlfile.Decoder, key string, n *yamlfile.Node) (*reference, []byte) {
	ref := &reference{}
	if !d.Decode(key, n, ref) {
		return nil, nil
	}

	data, err := limits.ReadFile(d.Path(ref.From))
	if err != nil {
		d.Errorf(n.Line, "%s: %q cannot be read: %v; paths are relative to this file", key, ref.From, problem.Cause(err))
		return nil, nil
	}
	return ref, data
}

func (r *reference) valueIn(data []byte) (*yamlfile.Node, error) {
	if r.Field == nil {
		text, err := yamlfile.DecodeText(data)
		if err != nil {
			return nil, fmt.Errorf("%s %w", r.From, err)
		}

		line := strings.TrimSuffix(string(text), "\n")
		line = strings.TrimSuffix(line, "\r")
		return &yamlfile.Node{Kind: yamlfile.Scalar, Text: line}, nil
	}

	format := yamlFormat
	if filepath.Ext(r.From) == ".json" {
		format = jsonFormat
	}
	root, err := format.parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as %s: it has %w", r.From, format.name, err)
	}

	found, err := lookUp(root, *r.Field)
	if found == nil || err != nil {
		return nil, fmt.Errorf("%s has no field %q; write its path like a.b[0]", r.From, *r.Field)
	}
	return found, nil
}

// verbatimAt copies a value to a line of the contract, so that a mistake in it is reported there.
func verbatimAt(n *yamlfile.Node, line int) *yamlfile.Node {
	copied := &yamlfile.Node{Kind: n.Kind, Line: line, Text: n.Text, Quoted: n.Quoted, Verbatim: true}
	for _, key := range n.Keys {
		copied.Keys = append(copied.Keys, verbatimAt(key, line))
	}
	for _, item := range n.Items {
		copied.Items = append(copied.Items, verbatimAt(item, line))
	}
	return copied
}

// allowReferences lets a schema take a reference wherever the decoder does.
func allowReferences(schema yamlfile.Schema) {
	yamlfile.EachValue(schema, func(value yamlfile.Schema) {
		yamlfile.AddForm(value, yamlfile.Schema{"$ref": "#/definitions/reference"})
	})
	schema["definitions"] = yamlfile.Schema{"reference": yamlfile.SchemaOf(reference{})}
}
