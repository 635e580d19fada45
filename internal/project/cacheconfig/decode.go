package cacheconfig

import (
	"maps"
	"regexp"
	"slices"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// DecodeYAML implements yamlfile.Decodable. The keys `stages` and `custom` stand among the names of the tools.
func (s *Settings) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if stages := n.Get("stages"); stages != nil {
		d.Decode("stages", stages, &s.Stages)
	}
	known := slices.Concat(Tools, s.decodeCustom(d, n.Get("custom")))

	if n.Kind == yamlfile.Map {
		n = n.Without("stages", "custom")
	}
	d.Decode(key, n, &s.image)

	s.image.checkNames(d, known, "stages", "custom")
	for _, stage := range s.Stages {
		stage.Value.checkNames(d, known)
	}
}

var customName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// decodeCustom gives the names of the user's own caches, in the order of the file.
func (s *Settings) decodeCustom(d *yamlfile.Decoder, n *yamlfile.Node) []string {
	if n == nil {
		return nil
	}
	d.Decode("custom", n, &s.Custom)

	var names []string
	for _, key := range n.Keys {
		if !customName.MatchString(key.Text) {
			d.Errorf(key.Line, "%q cannot name a custom cache; use lower-case letters, digits and -", key.Text)
		}
		names = append(names, key.Text)
	}
	return names
}

// DecodeYAML implements yamlfile.Decodable.
func (s *switches) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Map {
		d.Decode(key, n, &s.tools)
	} else {
		d.Decode(key, n, &s.all)
	}
}

// checkNames reports each switch for a cache that is not known. It may be a slip for one of the other keys too.
func (s *switches) checkNames(d *yamlfile.Decoder, known []string, otherKeys ...string) {
	for _, name := range slices.Sorted(maps.Keys(s.tools)) {
		if !slices.Contains(known, name) {
			d.Errorf(s.tools[name].Line, "unknown cache %q (%s)", name, problem.Hint(name, slices.Concat(known, otherKeys)))
		}
	}
}

// Schema implements yamlfile.Described.
func (s *Settings) Schema() yamlfile.Schema {
	return switchesSchema(yamlfile.Schema{"stages": yamlfile.SchemaOf(s.Stages), "custom": yamlfile.SchemaOf(s.Custom)})
}

// Schema implements yamlfile.Described.
func (*switches) Schema() yamlfile.Schema { return switchesSchema(yamlfile.Schema{}) }

// switchesSchema describes one switch for everything, or a mapping with the properties and a switch for each tool.
func switchesSchema(properties yamlfile.Schema) yamlfile.Schema {
	for _, name := range Tools {
		properties[name] = yamlfile.SchemaOf(false)
	}

	mapping := yamlfile.Schema{"type": "object", "properties": properties, "additionalProperties": yamlfile.SchemaOf(false)}
	return yamlfile.OneOf(yamlfile.SchemaOf(false), mapping)
}
