// Package cacheconfig is what users write under `caches` in the project file. Package caches acts on it.
package cacheconfig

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

// Tools are the caches that Layerproof knows. A new one goes last.
var Tools = []string{"npm", "node-gyp", "electron", "yarn", "pnpm", "pip", "uv", "go", "go-mod", "apt", "node", "cargo", "maven", "gradle"}

// firstTools counts the tools that every fingerprint describes.
const firstTools = 10

// optIn tools are off unless they are named. Moving Go's module cache changes a binary that is built without -trimpath,
// and apt would install a stale package if one was rebuilt with the same version and size.
var optIn = []string{"go-mod", "apt"}

// Settings are an image's `caches`.
type Settings struct {
	switches
	Stages map[string]yamlfile.Located[switches]
	Custom map[string]Custom
}

// Custom is a cache of the user's own. It takes the place of a built-in one of the same name.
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
	for _, name := range Tools {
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

	known := slices.Clone(Tools)
	if custom := n.Get("custom"); custom != nil {
		d.Decode("custom", custom, &s.Custom)
		for _, k := range custom.Keys {
			if !customName.MatchString(k.Text) {
				d.Errorf(k.Line, "%q cannot name a custom cache; use lower-case letters, digits and -", k.Text)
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

// Describe lists the tools that are on in each stage, for a fingerprint. A later tool counts only where it is an
// exception, so that adding one leaves the fingerprints of published bases as they are.
func (s Settings) Describe(stages []string, off bool) string {
	if off {
		return "off"
	}

	var text strings.Builder
	fmt.Fprint(&text, s.Custom)
	for _, stage := range stages {
		for _, tool := range Tools[:firstTools] {
			fmt.Fprint(&text, s.On(tool, stage))
		}
		for _, tool := range Tools[firstTools:] {
			if on := s.On(tool, stage); on != s.On("", stage) {
				fmt.Fprint(&text, tool, on)
			}
		}
	}
	return digest.FromString(text.String()).Encoded()[:32]
}

// On reports whether a cache is on in a stage, whose word outranks the image's. `on` for everything leaves the opt-in
// tools off.
func (s Settings) On(tool, stage string) bool {
	levels := []switches{s.switches}
	for name, sw := range s.Stages {
		if strings.EqualFold(name, stage) {
			levels = append(levels, sw.Value)
		}
	}

	_, custom := s.Custom[tool]
	byDefault := custom || !slices.Contains(optIn, tool)
	on := byDefault
	for _, level := range levels {
		if said, ok := level.tools[tool]; ok {
			on = said.Value
		} else if level.all != nil {
			on = *level.all && (on || byDefault)
		}
	}
	return on
}
