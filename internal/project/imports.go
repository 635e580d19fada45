package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project/buildfile"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// Import is an entry of `import`. It is written as the name of a file, or as a mapping.
type Import struct {
	ImportKeys

	isName bool
	line   int
}

// ImportKeys are those of an entry of `import` that is a mapping.
type ImportKeys struct {
	Files   []string `yaml:"files,required" doc:"Compose or bake files, as Docker's -f takes them: a later one overrides an earlier one."`
	Dir     string   `yaml:"dir" doc:"The folder that paths in the files start from. The default is that of the first file."`
	Targets []string `yaml:"targets" doc:"The services, targets or groups to import. The default is what Docker builds when given none."`
	Prefix  string   `yaml:"prefix" doc:"What the images' names start with, before a dash, where two imports have the same names."`
}

// Validate implements yamlfile.Validator.
func (k *ImportKeys) Validate() error {
	if len(k.Files) == 0 {
		return errors.New("`files` is empty; name a Compose or bake file")
	}
	if k.Targets != nil && len(k.Targets) == 0 {
		return errors.New("`targets` is empty; name what to import, or remove the key")
	}
	if k.Prefix != "" && !ValidName(k.Prefix) {
		return fmt.Errorf("%q cannot start an image's name; use lower-case letters and digits, joined by . _ or -", k.Prefix)
	}
	return nil
}

// DecodeYAML implements yamlfile.Decodable.
func (i *Import) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	i.line = n.Line
	if n.Kind == yamlfile.Map {
		d.Decode(key, n, &i.ImportKeys)
		return
	}

	i.isName = true
	i.Files = make([]string, 1)
	d.Decode(key, n, &i.Files[0])
}

// Schema implements yamlfile.Described.
func (*Import) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.AnyScalar(), yamlfile.SchemaOf(ImportKeys{}))
}

// requireDockerfiles adds to the schema that a project without imports needs images, and each of those a Dockerfile.
func requireDockerfiles(s yamlfile.Schema) {
	eachImage := yamlfile.Schema{"additionalProperties": yamlfile.Schema{"required": []string{"dockerfile"}}}

	s["if"] = yamlfile.Schema{"required": []string{"import"}}
	s["else"] = yamlfile.Schema{"required": []string{"images"}, "properties": yamlfile.Schema{"images": eachImage}}
}

// readImports puts the imported images first in the project. It reports whether it could tell which there are.
func (l Loader) readImports(ctx context.Context, p *Project, d *yamlfile.Decoder) (complete bool, err error) {
	if !l.checkImports(p, d) {
		return false, nil
	}

	reader := buildfile.Reader{Root: p.Dir, Variables: l.Variables, Fetch: l.fetch, InDagger: l.InDagger}
	if l.InDagger {
		reader.FolderName = p.Name
	}

	var mistakes problem.List
	var imported images
	complete = true
	for _, source := range l.sources(p) {
		result, err := reader.Read(ctx, source.Source)
		mistakes.Add(err)
		p.Notes = append(p.Notes, result.Notes...)

		if len(result.Builds) == 0 && err == nil {
			mistakes.Add(problem.At(reader.Relative(source.Files[0]), 0, "has no build that makes an image; "+
				"if one is behind a profile or outside the default group, name it with `targets` under `import`"))
		}
		complete = complete && len(result.Builds) > 0

		for _, b := range result.Builds {
			img, err := importer{loader: l, project: p, entry: source.entry, relative: reader.Relative}.image(b)
			mistakes.Add(err)

			sameName := func(other *Image) bool { return other.Name == img.Name }
			if at := slices.IndexFunc(imported, sameName); at >= 0 {
				mistakes.Add(b.Errorf("%s has an image called %s too; give one import a `prefix`, or leave the build out with `targets`", imported[at].Imported.File, img.Name))
				continue
			}
			imported = append(imported, img)
		}
	}

	own := slices.DeleteFunc(p.Images, func(img *Image) bool { return slices.Contains(imported, img) })
	p.Images = slices.Concat(imported, own)
	if len(p.Images) > limits.Images {
		d.Errorf(p.Import[0].line, "the project has more than the limit of %d images; import fewer with `targets`", limits.Images)
		p.Images = nil
	}
	return complete, mistakes.Err()
}

// checkImports reports whether all that the imports name is there.
func (l Loader) checkImports(p *Project, d *yamlfile.Decoder) bool {
	faulted := d.Faulted()
	sound := true
	for _, entry := range p.Import {
		if faulted[entry.line] || len(entry.Files) == 0 {
			sound = false
			continue
		}

		for _, file := range entry.Files {
			if err := l.checkKind(p.Abs(file), false); err != nil {
				d.Errorf(entry.line, "the import %q %v", file, err)
				sound = false
			}
		}
		if err := l.checkKind(p.Abs(entry.Dir), true); err != nil {
			d.Errorf(entry.line, "the import's folder %q %v", entry.Dir, err)
			sound = false
		}
	}
	return sound
}

// source is the files that are read together, and the entry of `import` that names the first.
type source struct {
	buildfile.Source
	entry Import
}

// sources groups the imported files as Docker would be given them.
func (l Loader) sources(p *Project) []*source {
	var sources []*source

	for _, entry := range p.Import {
		var files []string
		for _, file := range entry.Files {
			files = append(files, p.Abs(file))
		}
		if earlier := overriddenBy(files[0], sources); entry.isName && earlier != nil {
			earlier.Files = append(earlier.Files, files[0])
			continue
		}

		dir := filepath.Dir(files[0])
		if entry.Dir != "" {
			dir = p.Abs(entry.Dir)
		}
		sources = append(sources, &source{buildfile.Source{Files: files, Dir: dir, Targets: entry.Targets}, entry})
	}

	// A file that is named alone is read as Docker reads it without -f.
	for _, s := range sources {
		if s.entry.isName && len(s.Files) == 1 {
			s.Files = append(s.Files, buildfile.Overrides(s.Files[0], l.fetch)...)
		}
	}
	return sources
}

// overriddenBy finds the source that a file of a list adds to: the last of its kind. It gives nil if the file starts a
// source of its own, as one with a usual name in another folder does.
func overriddenBy(file string, sources []*source) *source {
	for _, s := range slices.Backward(sources) {
		sameKind := buildfile.IsBake(s.Files[0]) == buildfile.IsBake(file)
		standsAlone := buildfile.HasUsualName(file) && filepath.Dir(file) != s.Dir
		if s.entry.isName && sameKind && !standsAlone {
			return s
		}
	}
	return nil
}

// mayMeanDockerfile is true of an entry that is no mapping, or that has a slip for the key `dockerfile`. Either is one
// mistake, and not two.
func mayMeanDockerfile(entry *yamlfile.Node) bool {
	keys := yamlfile.Keys(Image{})
	isSlip := func(key *yamlfile.Node) bool { return problem.Hint(key.Text, keys) == problem.Hint("dockerfile", keys) }
	return entry.Kind != yamlfile.Map || slices.ContainsFunc(entry.Keys, isSlip)
}

// checkImages reports an entry of `images` that has no Dockerfile, of its own or from an import.
func (p *Project) checkImages(d *yamlfile.Decoder, document *yamlfile.Node) {
	if document.Kind != yamlfile.Map {
		return
	}

	entries := document.Get("images")
	if len(p.Images)+len(p.Import) == 0 && len(d.Problems) == 0 {
		line := cmp.Or(entries, document).Line
		d.Errorf(line, "the project has no images; add one under `images`, such as `app: {dockerfile: Dockerfile}`, or `import` a Compose or bake file")
	}

	var imported []string
	for _, img := range p.Images {
		if img.IsImported() {
			imported = append(imported, img.Name)
		}
	}

	for _, img := range p.Images {
		if img.IsImported() || img.Dockerfile.Line != 0 || img.misspelled {
			continue
		}

		if len(imported) > 0 {
			d.Errorf(img.Line, "%s has no `dockerfile`, and is not among the imported images (%s); "+
				"if it is behind a profile or outside the default group, name it with `targets` under `import`", img.Name, problem.Hint(img.Name, imported))
		} else {
			d.Errorf(entries.Get(img.Name).Line, "missing key %q", "dockerfile")
		}
	}
}
