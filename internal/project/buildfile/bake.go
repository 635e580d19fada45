package buildfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// defaultGroup is what bake builds when it is given no target.
const defaultGroup = "default"

// definition is a bake file with nothing left to work out.
type definition struct {
	Groups map[string]struct {
		Targets []string `json:"targets"`
	} `json:"group"`
	Targets map[string]target `json:"target"`
}

func (r Reader) readBake(ctx context.Context, source Source) (Result, error) {
	def, wanted, err := r.resolveBake(ctx, source)
	if err != nil {
		return Result{}, err
	}

	var result Result
	var images []string
	for _, name := range wanted {
		if def.Targets[name].makesImage() {
			images = append(images, name)
		}
	}
	needed := withLinked(def.Targets, images)
	for _, name := range wanted {
		if !slices.Contains(needed, name) {
			result.Notes = append(result.Notes, fmt.Sprintf("%s: the target %s makes no image, so it is left out", r.Relative(source.Files[0]), name))
		}
	}

	var mistakes problem.List
	places := r.findPlaces(source, "target")
	for _, name := range needed {
		t := def.Targets[name]
		if !slices.Contains(images, name) {
			// Bake exports nothing of a target that is only another's context.
			t.Tags = nil
			t.Outputs = nil
		}
		r.settleSecrets(t, source.Dir)

		b, err := places.start(name).finish(t, source.Dir)
		mistakes.Add(err)
		mistakes.Add(b.checkLinks(needed))
		result.Builds = append(result.Builds, b)
	}
	return result, mistakes.Err()
}

// settleSecrets gives a source to each secret that has only an id. As in BuildKit, that is the variable of that name if
// it is set, and else the file.
func (r Reader) settleSecrets(t target, dir string) {
	for i, s := range t.Secrets {
		if s.File != "" || s.Env != "" {
			continue
		}

		file := filepath.Join(dir, s.ID)
		r.Fetch(file)
		if !r.hasVariable(s.ID) && exists(file) {
			t.Secrets[i].File = file
		} else {
			t.Secrets[i].Env = s.ID
		}
	}
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// resolveBake gives the definition, and the names of the targets that the source asks for.
func (r Reader) resolveBake(ctx context.Context, source Source) (definition, []string, error) {
	def, err := r.readResolved(source)
	asked := source.Targets
	if reason, ok := errors.AsType[unresolvedError](err); ok {
		def, asked, err = r.askBuildx(ctx, source, reason)
	}
	if err != nil {
		return def, nil, err
	}

	wanted, err := def.choose(asked)
	if err != nil {
		return def, nil, r.failure(source, err.Error())
	}
	return def, wanted, nil
}

// unresolvedError says what keeps a source from being read without buildx.
type unresolvedError string

func (e unresolvedError) Error() string { return string(e) }

// readResolved reads a source that is one JSON file with plain values.
func (r Reader) readResolved(source Source) (definition, error) {
	file := source.Files[0]
	if len(source.Files) > 1 {
		return definition{}, unresolvedError("is merged with " + r.Relative(source.Files[1]))
	}
	if !strings.EqualFold(filepath.Ext(file), ".json") {
		return definition{}, unresolvedError("is written in HCL")
	}

	data, err := limits.ReadFile(file)
	if err != nil {
		return definition{}, r.failure(source, fmt.Sprintf("cannot be read: %v", problem.Cause(err)))
	}
	// A shell on Windows saves the output of `bake --print` as UTF-16.
	data, err = yamlfile.DecodeText(data)
	if err != nil {
		return definition{}, r.failure(source, err.Error())
	}

	var sections map[string]json.RawMessage
	if err := json.Unmarshal(data, &sections); err != nil {
		return definition{}, problem.At(r.Relative(file), errorLine(data, err), "is not a bake file in JSON: %v", err)
	}
	for _, key := range slices.Sorted(maps.Keys(sections)) {
		if !slices.Contains([]string{"group", "target", "//"}, key) {
			return definition{}, unresolvedError(fmt.Sprintf("has the key %q", key))
		}
	}
	return parseResolved(data)
}

// errorLine gives the line of a syntax error, or 0.
func errorLine(data []byte, err error) int {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return 0
	}
	return 1 + strings.Count(string(data[:syntax.Offset]), "\n")
}

// Each text of a bake file is a template, in which these stand for a literal ${ and %{.
var (
	unescape    = strings.NewReplacer("$${", "${", "%%{", "%{")
	dropEscapes = strings.NewReplacer("$${", "", "%%{", "")
)

func parseResolved(data []byte) (definition, error) {
	if rest := dropEscapes.Replace(string(data)); strings.Contains(rest, "${") || strings.Contains(rest, "%{") {
		return definition{}, unresolvedError("has expressions")
	}

	def, err := parseDefinition(data)
	if err != nil {
		return def, unresolvedError(fmt.Sprintf("is not in the form that `bake --print` writes (%v)", err))
	}

	for _, key := range []string{"inherits", "matrix", "name"} {
		for _, t := range def.Targets {
			if isSet(t.written[key]) {
				return def, unresolvedError(fmt.Sprintf("has a target with `%s`", key))
			}
		}
	}
	return def, nil
}

func parseDefinition(data []byte) (definition, error) {
	var def definition
	err := json.Unmarshal([]byte(unescape.Replace(string(data))), &def)
	return def, err
}

// choose gives the targets that some names stand for. No name stands for the default group or, without one, for all
// targets but those that are only there to be inherited from, whose names start with _ by custom.
func (def definition) choose(names []string) ([]string, error) {
	known := slices.Concat(slices.Sorted(maps.Keys(def.Groups)), slices.Sorted(maps.Keys(def.Targets)))
	if len(names) == 0 && !slices.Contains(known, defaultGroup) {
		isTemplate := func(name string) bool { return strings.HasPrefix(name, "_") || name == "docker-metadata-action" }
		return slices.DeleteFunc(slices.Sorted(maps.Keys(def.Targets)), isTemplate), nil
	}

	pending := slices.Clone(names)
	if len(pending) == 0 {
		pending = []string{defaultGroup}
	}

	var chosen []string
	seen := map[string]bool{}
	for i := 0; i < len(pending); i++ {
		matches := matching(pending[i], known)
		if len(matches) == 0 {
			return nil, fmt.Errorf("there is no target or group %q (%s)", pending[i], problem.Hint(pending[i], known))
		}

		for _, name := range matches {
			group, isGroup := def.Groups[name]
			_, isTarget := def.Targets[name]

			// A group may hold a target of its own name.
			if isGroup && !seen[name] {
				pending = append(pending, group.Targets...)
			} else if isTarget {
				chosen = append(chosen, name)
			}
			seen[name] = true
		}
	}

	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// matching lists the names that a name or a pattern such as web-* stands for.
func matching(pattern string, names []string) []string {
	return slices.DeleteFunc(distinct(names), func(name string) bool {
		matches, _ := path.Match(pattern, name)
		return !matches
	})
}
