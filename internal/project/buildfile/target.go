package buildfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// linkPrefix starts a named context that is another target.
const linkPrefix = "target:"

// target is a build as `docker buildx bake --print` writes it.
type target struct {
	Context    string            `json:"context"`
	Dockerfile string            `json:"dockerfile"`
	Inline     string            `json:"dockerfile-inline"`
	Target     string            `json:"target"`
	Contexts   map[string]string `json:"contexts"`

	Args        map[string]*scalar `json:"args"`
	Labels      map[string]*scalar `json:"labels"`
	Annotations list[string]       `json:"annotations"`
	Platforms   list[string]       `json:"platforms"`
	Tags        list[string]       `json:"tags"`

	Secrets list[secret] `json:"secret"`
	SSH     list[sshKey] `json:"ssh"`
	Network string       `json:"network"`
	Outputs list[output] `json:"output"`
	Call    string       `json:"call"`

	// written has each key of the definition, with its value.
	written map[string]any
}

// honouredKeys are those of target's fields.
var honouredKeys = []string{
	"context", "dockerfile", "dockerfile-inline", "target", "contexts", "args", "labels", "annotations", "platforms", "tags",
	"secret", "ssh", "network", "output", "call",
}

// harmlessKeys leave the image as it is. A tag is always looked up afresh, so `pull` holds, and a step that needs an
// entitlement asks for --allow.
var harmlessKeys = []string{"description", "//", "cache-from", "cache-to", "attest", "pull", "entitlements", "resources"}

// UnmarshalJSON implements json.Unmarshaler.
func (t *target) UnmarshalJSON(data []byte) error {
	type fields target
	if err := json.Unmarshal(data, (*fields)(t)); err != nil {
		return err
	}
	return json.Unmarshal(data, &t.written)
}

// unsupported lists the keys that are set and that we do not know to be safe. So a key of a later buildx is refused too.
func (t target) unsupported() []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(t.written)) {
		if !slices.Contains(honouredKeys, key) && !slices.Contains(harmlessKeys, key) && isSet(t.written[key]) {
			keys = append(keys, "`"+key+"`")
		}
	}
	return keys
}

// isSet is false for a JSON value that asks for nothing.
func isSet(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) > 0
	case map[string]any:
		return len(v) > 0
	}
	return value != nil && value != false && value != ""
}

// makesImage is false for a target that exports files, or that only runs tests or build checks.
func (t target) makesImage() bool {
	if t.Call != "" && t.Call != "build" {
		return false
	}
	return len(t.Outputs) == 0 || slices.ContainsFunc(t.Outputs, output.isImage)
}

// withLinked adds to some targets' names those that they use as named contexts, and sorts them.
func withLinked(targets map[string]target, names []string) []string {
	names = distinct(names)
	for i := 0; i < len(names); i++ {
		for _, context := range targets[names[i]].Contexts {
			name, isLink := strings.CutPrefix(context, linkPrefix)
			if _, known := targets[name]; isLink && known && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}

	slices.Sort(names)
	return names
}

// list may be written as its only item.
type list[T any] []T

// UnmarshalJSON implements json.Unmarshaler.
func (l *list[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// scalar is a text that may be written as a boolean or a whole number.
type scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, new(bool)) == nil || json.Unmarshal(data, new(int64)) == nil {
		*s = scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// readFields reads an object, or the same as the text KEY=VALUE,KEY=VALUE. A field without a key gets the empty one.
func readFields(data []byte) (map[string]string, error) {
	var text string
	if json.Unmarshal(data, &text) != nil {
		var object map[string]*scalar
		err := json.Unmarshal(data, &object)
		return given(object), err
	}

	fields := map[string]string{}
	if text == "" {
		return fields, nil
	}
	record, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return nil, err
	}

	for _, field := range record {
		key, value, hasKey := strings.Cut(field, "=")
		if !hasKey {
			key, value = "", field
		}
		fields[strings.ToLower(strings.TrimSpace(key))] = value
	}
	return fields, nil
}

type secret struct {
	ID, File, Env string
	value         *string
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *secret) UnmarshalJSON(data []byte) error {
	fields, err := readFields(data)
	if err != nil {
		return err
	}
	for key := range fields {
		if !slices.Contains([]string{"id", "type", "src", "source", "env"}, key) {
			return fmt.Errorf("a secret has the unknown key %q", key)
		}
	}

	*s = secret{ID: fields["id"], File: cmp.Or(fields["src"], fields["source"]), Env: fields["env"]}
	if fields["type"] == "env" && s.Env == "" {
		s.Env = s.File // with this type, src names a variable
	}
	if s.Env != "" {
		s.File = ""
	}
	return nil
}

type sshKey struct {
	ID    string   `json:"id"`
	Paths []string `json:"paths"`
}

// UnmarshalJSON implements json.Unmarshaler. The text form is ID or ID=PATH,PATH.
func (k *sshKey) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		type fields sshKey
		return json.Unmarshal(data, (*fields)(k))
	}

	id, paths, _ := strings.Cut(text, "=")
	*k = sshKey{ID: id, Paths: strings.Split(paths, ",")}
	return nil
}

// output has the settings of an exporter.
type output map[string]string

// UnmarshalJSON implements json.Unmarshaler.
func (o *output) UnmarshalJSON(data []byte) (err error) {
	*o, err = readFields(data)
	return err
}

// isImage is true of an empty output too, which buildx passes over. A lone path stands for files.
func (o output) isImage() bool {
	return len(o) == 0 || slices.Contains([]string{"image", "registry", "docker", "oci"}, o["type"])
}
