package scaffold

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/project"
)

// groupFolders hold several images, or an image's code, and so do not name one.
var groupFolders = []string{"src", "source", "image", "images", "apps", "services", "packages", "cmd"}

// nameImages names each image that is not imported. Images that would have the same name each take as many of their
// folders' names as it needs to tell them apart, as in 16-alpine and 17-alpine.
func (d *drafter) nameImages() {
	taken := d.reservedNames()
	choices := map[*draftImage][]string{}
	for _, img := range d.images {
		if !img.spec.IsImported() {
			choices[img] = d.namesFor(img.spec.Dockerfile.Value)
		}
	}

	for moved := true; moved; {
		moved = false
		wanted := map[string]int{}
		for _, names := range choices {
			wanted[names[0]]++
		}

		for img, names := range choices {
			if len(names) > 1 && (wanted[names[0]] > 1 || taken[names[0]]) {
				choices[img] = names[1:]
				moved = true
			}
		}
	}

	for _, img := range d.images {
		if names := choices[img]; names != nil {
			img.spec.Name = d.freeName(names[0], taken)
			taken[img.spec.Name] = true
		}
	}
}

// reservedNames are those of the imported images, and those that would capture the FROM of an outside image, as an
// image called node would capture FROM node.
func (d *drafter) reservedNames() map[string]bool {
	reserved := map[string]bool{}
	for _, img := range d.images {
		if img.spec.IsImported() {
			reserved[img.spec.Name] = true
		}

		for _, ref := range img.uses {
			name, isLatest := strings.CutSuffix(ref, ":latest")
			if isLatest && (isPublic(name) || name == d.namesFor(img.spec.Dockerfile.Value)[0]) {
				reserved[name] = true
			}
		}
	}
	return reserved
}

// freeName is for when the folders do not tell an image from another. A number is the last resort.
func (d *drafter) freeName(name string, taken map[string]bool) string {
	own := project.NameFor(d.opts.Name)
	choices := []string{name, own + "-" + name, name + "-app"}
	if name == own {
		choices = []string{name, name + "-app"}
	}

	for i := 0; ; i++ {
		choice := fmt.Sprintf("%.80s-%d", name, i-len(choices)+2)
		if i < len(choices) {
			choice = choices[i]
		}
		if choice = project.NameFor(choice); !taken[choice] {
			return choice
		}
	}
}

// namesFor lists the names that a Dockerfile's image could have, shortest first.
func (d *drafter) namesFor(dockerfile string) []string {
	var folders []string
	if dir := path.Dir(dockerfile); dir != "." {
		folders = strings.Split(dir, "/")
	}
	telling := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		return isDockerFolder(folder) || slices.Contains(groupFolders, strings.ToLower(folder))
	})

	variant := variantOf(dockerfile)
	name := func(folders []string) string {
		words := slices.Compact(append(slices.Clip(folders), variant))
		if joined := strings.Trim(strings.Join(words, "-"), "-"); joined != "" {
			return project.NameFor(joined)
		}
		return project.NameFor(d.opts.Name)
	}

	// A version says little by itself, and so does a folder within another image's.
	least := min(1, len(telling))
	if len(telling) > 1 && (startsWithDigit.MatchString(telling[len(telling)-1]) || d.hasImage(path.Dir(path.Dir(dockerfile)))) {
		least = 2
	}

	var names []string
	for count := least; count <= len(telling); count++ {
		names = append(names, name(telling[len(telling)-count:]))
	}
	return slices.Compact(append(names, name(folders)))
}

var startsWithDigit = regexp.MustCompile(`^v?\d`)

func (d *drafter) hasImage(folder string) bool {
	return slices.Contains(d.tree.dockerfiles, path.Join(folder, "Dockerfile"))
}

// variantOf gives the "web" of web.Dockerfile or of Dockerfile.web, or "".
func variantOf(dockerfile string) string {
	match := dockerfileName.FindStringSubmatch(path.Base(dockerfile))
	if match == nil {
		return ""
	}
	return strings.Trim(match[1]+"-"+match[2], "-")
}

var notLetterOrDigit = regexp.MustCompile(`[^a-z0-9]+`)

// squash makes NodeBase, node_base and node-base the same.
func squash(name string) string { return notLetterOrDigit.ReplaceAllString(strings.ToLower(name), "") }
