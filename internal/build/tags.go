package build

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
	spec "github.com/layerproof/layerproof/internal/project"
)

func (p *project) readTags() {
	var selected []string
	for _, t := range p.targets {
		if t.selected && !slices.Contains(selected, t.Name) {
			selected = append(selected, t.Name)
		}
	}
	tags, err := parseTags(p.opts.Tags, selected)
	p.tags = tags
	p.problems.Add(err)
}

// destinations lists the references that `publish` pushes a target to.
func (p *project) destinations(t *target) []string {
	if !t.selected {
		return nil
	}

	var refs []string
	for _, tag := range t.Publish {
		refs = append(refs, string(tag))
	}
	return append(refs, p.tags[t.Name]...)
}

// parseTags reads [NAME=]REF for the named images.
func parseTags(given, names []string) (map[string][]string, error) {
	tags := map[string][]string{}
	var problems problem.List
	for _, text := range given {
		name, ref, named := strings.Cut(text, "=")
		if !named && len(names) == 1 {
			name, ref = names[0], text
		}
		var tag spec.Tag
		if !named && len(names) != 1 {
			problems.Add(fmt.Errorf("--tag %s: say which image it is for, as NAME=%s (%s)", text, text, problem.Hint("", names)))
		} else if !slices.Contains(names, name) {
			problems.Add(fmt.Errorf("--tag %s: %q is not among the images (%s)", text, name, problem.Hint(name, names)))
		} else if err := tag.UnmarshalText([]byte(ref)); err != nil {
			problems.Add(fmt.Errorf("--tag: %w", err))
		}
		tags[name] = append(tags[name], string(tag))
	}
	return tags, problems.Err()
}
