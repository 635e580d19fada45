// Package cacheconfig is what users write under `caches` in the project file. Package caches acts on it.
package cacheconfig

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// Tools are the caches that Layerproof knows. A new one goes last.
var Tools = []string{"npm", "node-gyp", "electron", "yarn", "pnpm", "pip", "uv", "go", "go-mod", "apt", "node", "cargo", "maven", "gradle"}

// firstTools counts the tools of the first release, which every fingerprint describes. It must not change.
const firstTools = 10

// optIn tools are off unless they are named. Moving Go's module cache changes a binary that is built without -trimpath,
// and apt would install a stale package if one was rebuilt with the same version and size.
var optIn = []string{"go-mod", "apt"}

// Settings are an image's `caches`.
type Settings struct {
	image  switches // for every stage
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
			usual := s.On("", stage) // what holds for a tool that the settings do not name
			if on := s.On(tool, stage); on != usual {
				fmt.Fprint(&text, tool, on)
			}
		}
	}
	return digest.FromString(text.String()).Encoded()[:32]
}

// On reports whether a cache is on in a stage, whose word outranks the image's. `on` for everything leaves the opt-in
// tools off.
func (s Settings) On(tool, stage string) bool {
	levels := []switches{s.image}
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
