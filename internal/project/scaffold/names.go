package scaffold

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/project"
)

// settleNames makes each name valid and distinct, and keeps it from capturing its own FROM, as `node` would FROM node.
func settleNames(images []*draftImage) {
	taken := map[string]bool{}
	for _, img := range images {
		stem := cleanName(img.name)
		if !project.ValidName(stem) || slices.Contains(img.uses, stem+":latest") {
			stem = cleanName(fmt.Sprintf("%.60s-app", stem))
		}

		img.name = stem
		for n := 2; taken[img.name]; n++ {
			img.name = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[img.name] = true
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func cleanName(name string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

// guessReplacements finds the references that mean images of the project: those whose repository ends in an image's
// name. An official image such as node:24 never does, whatever the folders are called.
func guessReplacements(images []*draftImage) map[string]string {
	replacements := map[string]string{}
	for _, img := range images {
		for _, ref := range img.uses {
			if strings.Contains(ref, "@") {
				continue // a digest means that very image
			}

			repository, _, _ := strings.Cut(path.Base(ref), ":")
			for _, other := range images {
				if other == img || slices.Contains(other.uses, ref) {
					continue // no image is built on itself
				}

				// For an image called base, team/base is a surer match than team-base.
				exact := repository == other.name && strings.Contains(ref, "/")
				similar := strings.HasSuffix(repository, "-"+other.name)
				if exact || similar && replacements[ref] == "" {
					replacements[ref] = other.name
				}
			}
		}
	}
	return replacements
}
