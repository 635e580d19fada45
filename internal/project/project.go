// Package project reads the project file, layerproof.yaml, which lists the images and says how to build each. The
// packages beneath it hold the rest of what users write: the cache settings, the lock file, Compose and bake files, and the
// drafts of `init`.
package project

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/project/cacheconfig"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// Version is that of the project file's format.
const Version = 1

// DefaultFile is the project file's usual name.
const DefaultFile = "layerproof.yaml"

// Path is a path as the project file gives it.
type Path = yamlfile.Located[string]

// Project is a project file.
type Project struct {
	Name    string          `yaml:"name" doc:"What verdicts call the project. The default is its folder's name."`
	Import  []Import        `yaml:"import" doc:"Compose or bake files, each of whose builds becomes an image."`
	Images  images          `yaml:"images" doc:"The images, by name. A FROM that names one is built on it. An entry adds to the imported image of its name."`
	Replace map[string]Path `yaml:"replace" doc:"Stand-ins for references: an image of the project, a local image, a folder or another reference."`

	Dir  string // absolute
	File string // within Dir; empty for a lone Dockerfile

	// Notes say what the user may not expect of the imports.
	Notes []string
}

// Image is one image of a project.
type Image struct {
	Dockerfile Path                 `yaml:"dockerfile" doc:"The Dockerfile, relative to this file. Required, unless the image is imported."`
	Context    Path                 `yaml:"context" doc:"The build context. The default is this file's folder."`
	Target     string               `yaml:"target" doc:"The stage to build. The default is the last."`
	Args       map[string]string    `yaml:"args" doc:"Build arguments."`
	Labels     map[string]string    `yaml:"labels" doc:"Labels to add to the image."`
	Platforms  []Platform           `yaml:"platforms" doc:"The platforms to build for. The default is the engine's."`
	Contract   Path                 `yaml:"contract" doc:"The contract that the image must meet."`
	Caches     cacheconfig.Settings `yaml:"caches" doc:"off, or which tools get a cache mount."`
	Secrets    map[string]Secret    `yaml:"secrets" doc:"The source of each secret that a RUN mounts, by its id."`
	Prune      bool                 `yaml:"prune" doc:"Drop what later layers hide from the image's own layers."`
	Layers     string               `yaml:"layers" enum:"as-built stable" doc:"stable regroups the image's own layers by package, so that an update costs what changed. It implies prune. The default is as-built."`
	MaxLayers  LayerLimit           `yaml:"max_layers" doc:"The most layers that stable layers may give the image, with those of its base. The default is 64, which is also the most."`
	Publish    []Tag                `yaml:"publish" doc:"The references that publish pushes to. A base is reused from the first."`

	Name string // its key under `images`
	Line int    // of that key

	Imported Imported

	misspelled bool // its entry may lack `dockerfile` only through another mistake
}

// Secret says where a secret's value comes from.
type Secret struct {
	File string `yaml:"file" doc:"A file, relative to this one."`
	Env  string `yaml:"env" doc:"An environment variable."`

	// Value is that of the variable, where the .env file of an import sets it.
	Value *string
}

// Validate implements yamlfile.Validator.
func (s *Secret) Validate() error {
	if (s.File == "") == (s.Env == "") {
		return errors.New("a secret needs exactly one of `file` and `env`")
	}
	return nil
}

// Platform is a Linux platform.
type Platform struct{ ocispec.Platform }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Platform) UnmarshalText(text []byte) (err error) {
	p.Platform, err = oci.ParsePlatform(string(text))
	return err
}

// Tag is a reference without a digest.
type Tag string

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Tag) UnmarshalText(text []byte) error {
	named, err := reference.ParseNormalizedNamed(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a reference like registry.example/team/image:tag: %w", text, err)
	}
	if _, ok := named.(reference.Digested); ok {
		return fmt.Errorf("%q has a digest; give a tag", text)
	}

	*t = Tag(reference.FamiliarString(reference.TagNameOnly(named)))
	return nil
}

// images are written as a mapping, and kept in the order of the file.
type images []*Image

// A name is one component of a reference, so it can stand in a FROM, and cannot be a path.
var namePattern = regexp.MustCompile(`^[a-z0-9]+(?:(?:[._]|-+)[a-z0-9]+)*$`)

// ValidName reports whether an image can have the name.
func ValidName(name string) bool {
	return len(name) <= 100 && name != "scratch" && namePattern.MatchString(name)
}

// DecodeYAML implements yamlfile.Decodable.
func (list *images) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if !d.Expect(key, n, yamlfile.Map) {
		return
	}
	if len(n.Keys) > limits.Images {
		d.Errorf(n.Line, "the project has more than the limit of %d images; split it", limits.Images)
		return
	}

	for i, k := range n.Keys {
		img := &Image{Name: k.Text, Line: k.Line}
		if !ValidName(k.Text) {
			d.Errorf(k.Line, "%q cannot name an image; use lower-case letters and digits, joined by . _ or -", k.Text)
		}

		d.Decode(k.Text, n.Items[i], img)
		img.misspelled = mayMeanDockerfile(n.Items[i])
		*list = append(*list, img)
	}
}

// Schema implements yamlfile.Described.
func (*images) Schema() yamlfile.Schema { return yamlfile.SchemaOf(map[string]Image{}) }

// Schema gives the JSON Schema of a project file.
func Schema() ([]byte, error) {
	return yamlfile.DocumentSchema("Layerproof project", Version, Project{}, requireDockerfiles)
}

// Abs resolves a path of the project file.
func (p *Project) Abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Dir, path)
}

// Image finds an image by name, or gives nil.
func (p *Project) Image(name string) *Image {
	if i := slices.IndexFunc(p.Images, func(img *Image) bool { return img.Name == name }); i >= 0 {
		return p.Images[i]
	}
	return nil
}

// Names lists the images in the order of the file.
func (p *Project) Names() []string {
	names := make([]string, len(p.Images))
	for i, img := range p.Images {
		names[i] = img.Name
	}
	return names
}

// Title is what verdicts call the project. Where the folder's own name is not known, the images stand for it.
func (p *Project) Title(folderIsKnown bool) string {
	switch {
	case p.Name != "":
		return p.Name
	case folderIsKnown:
		return filepath.Base(p.Dir)
	}
	return strings.Join(p.Names(), "+")
}
