package scaffold

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// link is an entry of `replace`: a reference that means an image of the project.
type link struct {
	ref   string
	image *draftImage
	// doubt is why it may mean something else. Such a link is written as a comment, since a wrong one would have
	// another image checked than the one that ships.
	doubt string
}

// likeness is how surely a reference means an image.
type likeness int

const (
	unlike   likeness = iota
	possible          // team/run-base:22, for an image called base
	similar           // team/sandbox-base:latest
	named             // team/base:1
	tagged            // shop:base in the project shop, or a tag that a Compose or bake file gives the image
)

// findLinks finds the references that mean images of the project.
func (d *drafter) findLinks() {
	var refs []string
	for _, img := range d.images {
		refs = append(refs, img.uses...)
	}
	slices.Sort(refs)
	refs = slices.Compact(refs)

	for _, ref := range refs {
		images, how := d.likeliest(ref)
		if how == unlike {
			d.noteCapture(ref)
			continue
		}

		if how != tagged && isOneOfSeveralVersions(ref, refs) {
			how = possible
		}

		l := link{ref: ref, image: images[0]}
		if len(images) > 1 {
			l.doubt = fmt.Sprintf("%s could mean any of %s; say which, or leave it to be pulled", ref, listSome(namesOf(images)))
		} else if how == possible {
			l.doubt = fmt.Sprintf("if %s means the image %s, use the next line; otherwise it is pulled", ref, l.image.spec.Name)
		}
		d.links = append(d.links, l)
	}
}

// noteCapture is for a reference that means an outside image, though an imported image has its name. An image that is
// not imported would be built on that one.
func (d *drafter) noteCapture(ref string) {
	name := strings.TrimSuffix(ref, ":latest")
	if !slices.Contains(namesOf(d.images), name) {
		return
	}

	for _, img := range d.images {
		if !img.spec.IsImported() && slices.Contains(img.uses, ref) {
			img.decisions = append(img.decisions, fmt.Sprintf("%s would be built on the imported image %s; "+
				"if it means the registry's, give its FROM a version, or the import a `prefix`", img.spec.Dockerfile.Value, name))
		}
	}
}

// movingTags stand for whatever was built last, and so for the sources as they are now.
var movingTags = []string{"latest", "local", "dev", "main", "master", "edge"}

// isOneOfSeveralVersions is true of team/base:1 beside team/base:2, which cannot both be what the sources give.
func isOneOfSeveralVersions(ref string, refs []string) bool {
	repository, tag := splitRef(ref)
	isOther := func(other string) bool { return other != ref && strings.HasPrefix(other, repository+":") }
	return !slices.Contains(movingTags, tag) && slices.ContainsFunc(refs, isOther)
}

// likeliest gives the images that a reference most surely means.
func (d *drafter) likeliest(ref string) ([]*draftImage, likeness) {
	var images []*draftImage
	best := unlike
	for _, img := range d.images {
		how := d.compare(ref, img)
		if how == unlike || how < best || d.isBuiltOn(img, ref, map[*draftImage]bool{}) {
			continue
		}

		if how > best {
			images = nil
			best = how
		}
		images = append(images, img)
	}
	return images, best
}

func (d *drafter) compare(ref string, img *draftImage) likeness {
	imported := img.spec.Imported
	if slices.Contains(imported.Tags, project.Tag(ref)) || lockfile.Normalize(imported.LocalTag) == ref {
		return tagged
	}

	repository, tag := splitRef(ref)
	// An image that starts from team/redis is a changed copy of it, and not where team/redis comes from.
	isCopy := slices.ContainsFunc(img.uses, func(use string) bool {
		used, _ := splitRef(use)
		return used == repository
	})
	if tag == "" || isPublic(repository) {
		return unlike // a digest means that very image
	}

	last := strings.ReplaceAll(path.Base(repository), "_", "-")
	own := squash(d.opts.Name)
	product := strings.TrimSuffix(strings.TrimPrefix(own, "docker"), "docker") // docker-shop makes shop-base
	isMoving := slices.Contains(movingTags, tag)

	for _, name := range d.shortNames(img) {
		switch {
		case squash(last) == own && squash(tag) == squash(name):
			return tagged
		case isCopy:
			continue
		case squash(last) == own+squash(name) || product != "" && squash(last) == product+squash(name):
			return named
		case squash(last) == squash(name) && (isMoving || strings.Contains(repository, "/")):
			return named
		case strings.HasSuffix(last, "-"+name) && isMoving:
			return similar
		case strings.HasSuffix(last, "-"+name) || squash(last) == squash(name):
			return possible
		}
	}
	return unlike
}

// shortNames are an image's name, and the shorter one that it would have had if that had been free.
func (d *drafter) shortNames(img *draftImage) []string {
	if img.spec.IsImported() {
		return []string{img.spec.Name}
	}
	return []string{img.spec.Name, d.namesFor(img.spec.Dockerfile.Value)[0]}
}

// splitRef gives no tag for a reference with a digest.
func splitRef(ref string) (repository, tag string) {
	parsed, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref, ""
	}

	_, hasDigest := parsed.(reference.Digested)
	if withTag, ok := parsed.(reference.Tagged); ok && !hasDigest {
		tag = withTag.Tag()
	}
	return reference.FamiliarName(parsed), tag
}

// isBuiltOn reports whether an image uses a reference, by itself or through the links so far. To link that reference
// to the image would make a cycle.
func (d *drafter) isBuiltOn(img *draftImage, ref string, seen map[*draftImage]bool) bool {
	if seen[img] {
		return false
	}
	seen[img] = true

	return slices.Contains(img.uses, ref) || slices.ContainsFunc(d.basesOf(img), func(base *draftImage) bool {
		return d.isBuiltOn(base, ref, seen)
	})
}

func (d *drafter) basesOf(img *draftImage) []*draftImage {
	var bases []*draftImage
	for _, l := range d.links {
		if l.doubt == "" && slices.Contains(img.uses, l.ref) {
			bases = append(bases, l.image)
		}
	}

	for _, context := range img.spec.Imported.Contexts {
		if at := slices.Index(namesOf(d.images), context.Image); at >= 0 {
			bases = append(bases, d.images[at])
		}
	}
	return bases
}

func namesOf(images []*draftImage) []string {
	names := make([]string, len(images))
	for i, img := range images {
		names[i] = img.spec.Name
	}
	return names
}
