package contract

import (
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/yamlfile"
)

// isStructureFile tells a file of container-structure-test from a contract.
func isStructureFile(n *yamlfile.Node) bool {
	return slices.ContainsFunc(n.Keys, func(key *yamlfile.Node) bool { return strings.EqualFold(key.Text, "schemaVersion") })
}

// structureKeys gives today's spelling of each key in lower case. That tool reads JSON keys in any letter case, and
// its first versions read YAML by way of JSON.
var structureKeys = func() map[string]string {
	keys := map[string]string{"filecontenttest": "fileContentTests"}

	sections := []any{structureFile{}, pair{}, runOptions{}, commandTest{}, existenceTest{}, contentTest{}, metadataTest{}, licenseTest{}}
	for _, section := range sections {
		for _, key := range yamlfile.Keys(section) {
			keys[strings.ToLower(key)] = key
		}
	}
	return keys
}()

// zeroValues are what that tool makes of a key with no value, where that is not the same as to leave the key out.
var zeroValues = map[string]string{"shouldExist": "false", "uid": "0", "gid": "0"}

// optionalTexts are the keys for which an empty text is the same as none, though it is not among their values.
var optionalTexts = []string{"isExecutableBy", "path", "command", "key"}

// normalizeStructureFile gives a copy with each key in today's spelling, and without the keys that say nothing.
func normalizeStructureFile(d *yamlfile.Decoder, n *yamlfile.Node) *yamlfile.Node {
	normal := *n
	normal.Keys = nil
	normal.Items = nil

	if n.Kind != yamlfile.Map {
		for _, item := range n.Items {
			normal.Items = append(normal.Items, normalizeStructureFile(d, item))
		}
		return &normal
	}

	for i, written := range n.Keys {
		key, value := *written, normalizeStructureFile(d, n.Items[i])

		// An unknown key stays, even with no value, so that the decoder reports it.
		if name, known := structureKeys[strings.ToLower(key.Text)]; known {
			key.Text = name
			value = normalizeValue(name, value)
		}

		switch {
		case value == nil:
		case normal.Get(key.Text) != nil:
			d.Errorf(key.Line, "%q repeats the key %q; keep one", written.Text, key.Text)
		default:
			normal.Keys = append(normal.Keys, &key)
			normal.Items = append(normal.Items, value)
		}
	}
	return &normal
}

// normalizeValue gives nil for a value that says nothing.
func normalizeValue(key string, value *yamlfile.Node) *yamlfile.Node {
	switch {
	case value.Kind == yamlfile.Null && zeroValues[key] != "":
		return &yamlfile.Node{Kind: yamlfile.Scalar, Line: value.Line, Text: zeroValues[key]}
	case value.Kind == yamlfile.Null:
		return nil
	case value.Kind == yamlfile.Scalar && value.Text == "" && slices.Contains(optionalTexts, key):
		return nil
	}
	return value
}
