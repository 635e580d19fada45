package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/buildfile"
	"github.com/layerproof/layerproof/report"
)

// draftImport is an entry of `import`: what Docker reads in one folder, when it is given no -f.
type draftImport struct {
	files, overrides []string
	fromTop          bool // its paths start from the project's folder
	prefix           string
	targets          []string

	// images is empty for an entry that cannot be imported, which is written as a comment.
	images []*project.Image
	// failure says why it cannot be imported whole.
	failure string
	// sound are the builds that the failure does not concern.
	sound []string
}

func (i *draftImport) folder() string { return path.Dir(i.files[0]) }

// entry gives the YAML, in the shortest form that will do.
func (i *draftImport) entry() string {
	if len(i.files) == 1 && !i.fromTop && i.prefix == "" && i.targets == nil {
		return scalar(i.files[0])
	}

	text := "{files: " + flowOf(slices.Concat(i.files, i.overrides), scalar)
	if i.fromTop {
		text += ", dir: ."
	}
	if i.prefix != "" {
		text += ", prefix: " + scalar(i.prefix)
	}
	if i.targets != nil {
		text += ", targets: " + flowOf(i.targets, scalar)
	}
	return text + "}"
}

// clash gives the name of an image that another import has too, or "".
func (i *draftImport) clash(others []*draftImport) string {
	for _, other := range others {
		for _, img := range other.images {
			if other != i && slices.ContainsFunc(i.images, func(own *project.Image) bool { return own.Name == img.Name }) {
				return img.Name
			}
		}
	}
	return ""
}

// addImports imports each Compose and bake file that has builds, from the top of the repository down.
func (d *drafter) addImports(ctx context.Context) {
	built := map[string]bool{}
	isNew := func(img *project.Image) bool { return !built[img.Dockerfile.Value] }

	for _, entry := range d.findImports() {
		d.load(ctx, entry)
		if entry.failure != "" && buildfile.IsBake(entry.files[0]) && entry.folder() != "." {
			d.tryFromTop(ctx, entry)
		}
		if entry.failure != "" && len(entry.sound) > 0 {
			d.trySoundBuilds(ctx, entry)
		}

		// A file without a new build only runs images, or an earlier file includes it.
		if slices.ContainsFunc(entry.images, isNew) || entry.failure != "" && d.isWorthMending(entry.files[0]) {
			d.imports = append(d.imports, entry)
		}
		for _, img := range entry.images {
			built[img.Dockerfile.Value] = true
		}
	}

	d.separateNames(ctx)
	for _, entry := range d.imports {
		for _, img := range entry.images {
			d.images = append(d.images, &draftImage{spec: img})
		}
	}
}

// findImports groups the files as Docker would read them. In a folder bake's come first, since those say how images are
// released, where Compose often builds them for development.
func (d *drafter) findImports() []*draftImport {
	compose, bake := buildfile.UsualNames()
	order := slices.Concat(bake, compose)
	files := slices.SortedFunc(slices.Values(d.tree.buildFiles), func(a, b string) int {
		return cmp.Or(
			strings.Count(a, "/")-strings.Count(b, "/"),
			strings.Compare(path.Dir(a), path.Dir(b)),
			slices.Index(order, path.Base(a))-slices.Index(order, path.Base(b)),
		)
	})

	var entries []*draftImport
	for _, file := range files {
		isSibling := func(entry *draftImport) bool {
			return entry.folder() == path.Dir(file) && buildfile.IsBake(entry.files[0]) == buildfile.IsBake(file)
		}

		// Of the files in one folder, Compose takes the first, and bake takes all.
		if at := slices.IndexFunc(entries, isSibling); at < 0 {
			entries = append(entries, &draftImport{files: []string{file}, overrides: d.overrides(file)})
		} else if buildfile.IsBake(file) {
			entries[at].files = append(entries[at].files, file)
		}
	}
	return entries
}

func (d *drafter) overrides(file string) []string {
	var names []string
	for _, override := range buildfile.Overrides(d.abs(file), func(string) {}) {
		names = append(names, path.Join(path.Dir(file), filepath.Base(override)))
	}
	return names
}

// load gives an entry its images, as the next command would read them, or else its failure.
func (d *drafter) load(ctx context.Context, entry *draftImport) {
	text := fmt.Sprintf("version: %d\nname: %s\nimport: %s\n", project.Version, scalar(d.opts.Name), entry.entry())
	p, err := d.opts.Loader.Parse(ctx, d.opts.File, []byte(text))
	if err == nil {
		entry.images = p.Images
		return
	}

	mistakes := problem.Of(err)
	entry.fail(problem.Line(mistakes[0]))
	if p == nil {
		return
	}
	for _, img := range p.Images {
		isAbout := func(mistake report.Problem) bool { return strings.HasPrefix(mistake.Message, img.Imported.Name+": ") }
		if !slices.ContainsFunc(mistakes, isAbout) {
			entry.sound = append(entry.sound, img.Imported.Name)
		}
	}
}

func (i *draftImport) fail(reason string) {
	i.images = nil
	i.failure = reason
}

// tryFromTop is for a bake file in a folder, which is often run from the top of the repository with -f.
func (d *drafter) tryFromTop(ctx context.Context, entry *draftImport) {
	other := draftImport{files: entry.files, overrides: entry.overrides, fromTop: true}
	d.load(ctx, &other)
	if other.failure == "" || len(other.sound) > len(entry.sound) {
		*entry = other
	}
}

// trySoundBuilds keeps one build that cannot be imported, such as one for Windows, from costing the others.
func (d *drafter) trySoundBuilds(ctx context.Context, entry *draftImport) {
	other := *entry
	other.targets = entry.sound

	d.load(ctx, &other)
	if len(other.images) > 0 {
		*entry = other
	}
}

// separateNames puts its folder's name before the images of each import that shares a name with another.
func (d *drafter) separateNames(ctx context.Context) {
	clashing := slices.DeleteFunc(slices.Clone(d.imports), func(entry *draftImport) bool {
		return entry.folder() == "." || entry.clash(d.imports) == ""
	})
	for _, entry := range clashing {
		entry.prefix = project.NameFor(entry.folder())
		d.load(ctx, entry)
	}

	for i, entry := range d.imports {
		if name := entry.clash(d.imports[:i]); name != "" {
			entry.fail(fmt.Sprintf("%s: an earlier import has an image called %s too; import this one with `targets` or `prefix`", entry.files[0], name))
		}
	}
}

// isWorthMending is a guess about a file that cannot be imported, and only decides whether the user hears of that. It is
// false for a file without a build, and for a part of an earlier one, which is not meant to stand alone.
func (d *drafter) isWorthMending(file string) bool {
	for _, earlier := range d.imports {
		text, _ := limits.ReadFile(d.abs(earlier.files[0]))
		if bytes.Contains(text, []byte(strings.TrimPrefix(file, earlier.folder()+"/"))) && path.Dir(file) != earlier.folder() {
			return false
		}
	}

	text, err := limits.ReadFile(d.abs(file))
	return err != nil || buildfile.IsBake(file) || buildKey.Match(text)
}

var buildKey = regexp.MustCompile(`(?m)^[^#\n]*\bbuild["']?:`)
