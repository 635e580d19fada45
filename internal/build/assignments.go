package build

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/problem"
)

// assignments are the values of a flag such as --build-arg, by image and key.
type assignments map[string]map[string]string

// allImages stands in place of the image for a value that names none.
const allImages = ""

// parseAssignments reads [NAME:]KEY=VALUE. Like docker, it takes a lone KEY from the environment, if that has it.
func parseAssignments(env *workspace.Environment, flag string, given, images []string) (assignments, error) {
	all := assignments{}
	var problems problem.List

	for _, text := range given {
		key, value, hasValue := strings.Cut(text, "=")

		name := allImages
		if before, after, scoped := strings.Cut(key, ":"); scoped {
			name, key = before, after
			if !slices.Contains(images, name) {
				problems.Add(fmt.Errorf("%s %s:%s: the project has no image %q (%s)", flag, name, key, name, problem.Hint(name, images)))
			}
		}
		if key == "" {
			problems.Add(fmt.Errorf("%s needs KEY=VALUE, and this one has no key", flag))
		}

		if !hasValue {
			value, hasValue = env.Variable(key)
		}
		if !hasValue {
			continue
		}
		if all[name] == nil {
			all[name] = map[string]string{}
		}
		all[name][key] = value
	}
	return all, problems.Err()
}

// parseVars reads --var, which holds for every image.
func parseVars(env *workspace.Environment, given []string) (map[string]string, error) {
	vars, err := parseAssignments(env, "--var", given, nil)
	return vars[allImages], err
}

// forImage gives an image's values. Those of the flag outrank those of the project file.
func (a assignments) forImage(name string, fromFile map[string]string) map[string]string {
	return merge(fromFile, a[allImages], a[name])
}

// merge gives a new map, in which a later value replaces an earlier one.
func merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
