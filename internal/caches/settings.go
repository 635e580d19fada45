package caches

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// Settings are an image's `caches`.
type Settings struct {
	switches
	Stages map[string]yamlfile.Located[switches]
	Custom map[string]Custom
}

// Custom is a cache of the user's own.
type Custom struct {
	Env  string `yaml:"env" doc:"The variable that tells the tool where its cache is."`
	Path string `yaml:"path" doc:"Where to mount the cache, for a tool that has no such variable."`
}

// Validate implements yamlfile.Validator.
func (c *Custom) Validate() error {
	if (c.Env == "") == (c.Path == "") {
		return errors.New("a custom cache needs exactly one of `env` and `path`")
	}
	if c.Path != "" && (!path.IsAbs(c.Path) || path.Clean(c.Path) == "/") {
		return errors.New("a custom cache's path must be absolute, and not /")
	}
	return nil
}

// switches is `on`, `off`, or one of those for each of some tools.
type switches struct {
	all   *bool
	tools map[string]yamlfile.Located[bool]
}

func (s *switches) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Map {
		d.Decode(key, n, &s.tools)
	} else {
		d.Decode(key, n, &s.all)
	}
}

func (*switches) Schema() yamlfile.Schema { return switchesSchema(yamlfile.Schema{}) }

func switchesSchema(properties yamlfile.Schema) yamlfile.Schema {
	for _, name := range Names() {
		properties[name] = yamlfile.SchemaOf(false)
	}
	return yamlfile.OneOf(yamlfile.SchemaOf(false), yamlfile.Schema{"type": "object", "properties": properties, "additionalProperties": yamlfile.SchemaOf(false)})
}

// Schema implements yamlfile.Described.
func (s *Settings) Schema() yamlfile.Schema {
	return switchesSchema(yamlfile.Schema{"stages": yamlfile.SchemaOf(s.Stages), "custom": yamlfile.SchemaOf(s.Custom)})
}

var customName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// DecodeYAML implements yamlfile.Decodable.
func (s *Settings) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if stages := n.Get("stages"); stages != nil {
		d.Decode("stages", stages, &s.Stages)
	}
	known := Names()
	if custom := n.Get("custom"); custom != nil {
		d.Decode("custom", custom, &s.Custom)
		for _, k := range custom.Keys {
			if !customName.MatchString(k.Text) || slices.Contains(known, k.Text) {
				d.Errorf(k.Line, "%q cannot name a custom cache; use lower-case letters, digits and -, and no built-in tool's name", k.Text)
			}
			known = append(known, k.Text)
		}
	}
	if n.Kind == yamlfile.Map {
		n = n.Without("stages", "custom")
	}
	d.Decode(key, n, &s.switches)
	check := func(sw switches, choices []string) {
		for _, name := range slices.Sorted(maps.Keys(sw.tools)) {
			if !slices.Contains(known, name) {
				d.Errorf(sw.tools[name].Line, "unknown cache %q (%s)", name, problem.Hint(name, choices))
			}
		}
	}
	check(s.switches, append(slices.Clone(known), "stages", "custom"))
	for _, stage := range s.Stages {
		check(stage.Value, known)
	}
}

// CheckStages reports the stages that the settings name and the Dockerfile lacks.
func (s Settings) CheckStages(file string, stages []string) error {
	var problems problem.List
	for _, name := range slices.Sorted(maps.Keys(s.Stages)) {
		if !slices.Contains(stages, strings.ToLower(name)) {
			problems.Add(problem.At(file, s.Stages[name].Line, "caches: the Dockerfile has no stage %q (%s)", name, problem.Hint(name, stages)))
		}
	}
	return problems.Err()
}

// Describe lists the tools that are on in each stage, for a fingerprint.
func (s Settings) Describe(stages []string, off bool) string {
	if off {
		return "off"
	}
	text := fmt.Sprint(s.Custom)
	for _, stage := range stages {
		for _, t := range tools {
			text += fmt.Sprint(s.on(t, stage))
		}
	}
	return digest.FromString(text).Encoded()[:32]
}

// on lets a stage's word outrank the image's. `on` for everything leaves the opt-in tools off.
func (s Settings) on(t *tool, stage string) bool {
	on := !t.optIn
	levels := []switches{s.switches}
	for name, sw := range s.Stages {
		if strings.EqualFold(name, stage) {
			levels = append(levels, sw.Value)
		}
	}
	for _, level := range levels {
		if said, ok := level.tools[t.name]; ok {
			on = said.Value
		} else if level.all != nil {
			on = *level.all && (on || !t.optIn)
		}
	}
	return on
}
