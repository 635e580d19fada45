package build

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
)

// Destinations lists the references that `publish` pushes a target to.
func (p *Project) Destinations(t *Target) []string {
	if !t.selected {
		return nil
	}

	var refs []string
	for _, tag := range t.Spec.Publish {
		refs = append(refs, string(tag))
	}
	return append(refs, p.tags[t.Name]...)
}

// ParseTags reads [NAME=]REF for the named images, and gives the references by image.
func ParseTags(given, names []string) (map[string][]string, error) {
	tags := map[string][]string{}
	var problems problem.List

	for _, text := range given {
		name, tag, err := parseTag(text, names)
		if err != nil {
			problems.Add(err)
			continue
		}
		tags[name] = append(tags[name], string(tag))
	}
	return tags, problems.Err()
}

func parseTag(text string, names []string) (name string, tag project.Tag, err error) {
	name, ref, named := strings.Cut(text, "=")
	if !named {
		if len(names) != 1 {
			return "", "", fmt.Errorf("--tag %s: say which image it is for, as NAME=%s (%s)", text, text, problem.Hint("", names))
		}
		name, ref = names[0], text
	}

	if !slices.Contains(names, name) {
		return "", "", fmt.Errorf("--tag %s: %q is not among the images (%s)", text, name, problem.Hint(name, names))
	}
	if err := tag.UnmarshalText([]byte(ref)); err != nil {
		return "", "", fmt.Errorf("--tag: %w", err)
	}
	return name, tag, nil
}
