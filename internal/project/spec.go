// Package project reads the project file.
package project

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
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
	Images  images          `yaml:"images,required" doc:"The images, by name. A FROM that names one is built on it."`
	Replace map[string]Path `yaml:"replace" doc:"Stand-ins for references: an image of the project, a local image, a folder or another reference."`

	Dir  string // absolute
	File string // within Dir; empty for a lone Dockerfile
}

// Image is one image of a project.
type Image struct {
	Dockerfile Path                 `yaml:"dockerfile,required" doc:"The Dockerfile, relative to this file."`
	Context    Path                 `yaml:"context" doc:"The build context. The default is this file's folder."`
	Target     string               `yaml:"target" doc:"The stage to build. The default is the last."`
	Args       map[string]string    `yaml:"args" doc:"Build arguments."`
	Labels     map[string]string    `yaml:"labels" doc:"Labels to add to the image."`
	Platforms  []Platform           `yaml:"platforms" doc:"The platforms to build for. The default is the engine's."`
	Contract   Path                 `yaml:"contract" doc:"The contract that the image must meet."`
	Caches     cacheconfig.Settings `yaml:"caches" doc:"off, or which tools get a cache mount."`
	Secrets    map[string]Secret    `yaml:"secrets" doc:"The source of each secret that a RUN mounts, by its id."`
	Prune      bool                 `yaml:"prune" doc:"Drop what later layers hide from the image's own layers."`
	Publish    []Tag                `yaml:"publish" doc:"The references that publish pushes to. A base is reused from the first."`

	Name string
	Line int
}

// Secret says where a secret's value comes from.
type Secret struct {
	File string `yaml:"file" doc:"A file, relative to this one."`
	Env  string `yaml:"env" doc:"An environment variable."`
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

type images []*Image

// A name is one component of a reference, so it can stand in a FROM, and cannot be a path.
var namePattern = regexp.MustCompile(`^[a-z0-9]+(?:(?:[._]|-+)[a-z0-9]+)*$`)

// ValidName reports whether an image can have the name.
func ValidName(name string) bool {
	return len(name) <= 100 && name != "scratch" && namePattern.MatchString(name)
}

func (list *images) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if !d.Expect(key, n, yamlfile.Map) {
		return
	}
	if len(n.Keys) == 0 {
		d.Errorf(n.Line, "the project has no images; add one, such as `app: {dockerfile: Dockerfile}`")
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
		*list = append(*list, img)
	}
}

func (*images) Schema() yamlfile.Schema { return yamlfile.SchemaOf(map[string]Image{}) }

// Schema gives the JSON Schema of a project file.
func Schema() ([]byte, error) {
	return yamlfile.DocumentSchema("Layerproof project", Version, Project{})
}

// Load reads a project file. It gives what it could read along with the mistakes, so that the Dockerfiles and contracts
// can be examined too. Without a file, it takes layerproof.yaml in dir, or else a lone Dockerfile there.
func Load(dir, file string) (*Project, error) {
	if file == "" {
		file = dir
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return loadFolder(file)
	}
	abs, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	p := &Project{Dir: filepath.Dir(abs), File: filepath.Base(abs)}
	if _, err := os.Stat(abs); err != nil {
		return nil, problem.At(file, 0, "cannot be read: %v; name the project file with -f, or write one with `layerproof init`", problem.Cause(err))
	}
	n, err := yamlfile.Read(abs, p.File)
	if n == nil {
		return nil, err
	}
	d := yamlfile.Decoder{File: p.File, Problems: problem.Of(err)}
	d.Document(n, Version, p)
	p.checkReplace(&d)
	faulted := d.Faulted()
	for _, img := range p.Images {
		p.checkPath(&d, faulted, &img.Dockerfile, "Dockerfile", false)
		p.checkPath(&d, faulted, &img.Contract, "contract", false)
		p.checkPath(&d, faulted, &img.Context, "context", true)
	}
	slices.SortStableFunc(d.Problems, problem.ByLine)
	return p, d.Problems.Err()
}

// checkPath clears a path that is wrong, so that it is reported once.
func (p *Project) checkPath(d *yamlfile.Decoder, faulted map[int]bool, path *Path, what string, folder bool) {
	if path.Line == 0 {
		return
	}
	switch info, err := os.Stat(p.Abs(path.Value)); {
	case faulted[path.Line] && path.Value == "":
	case err != nil:
		d.Errorf(path.Line, "the %s %q cannot be read: %v; paths are relative to this file", what, path.Value, problem.Cause(err))
	case info.IsDir() && !folder:
		d.Errorf(path.Line, "the %s %q is a folder; name the file", what, path.Value)
	case !info.IsDir() && folder:
		d.Errorf(path.Line, "the %s %q is a file; name a folder", what, path.Value)
	default:
		path.Value = filepath.ToSlash(filepath.Clean(path.Value))
		return
	}
	path.Value = ""
}

func (p *Project) checkReplace(d *yamlfile.Decoder) {
	for _, ref := range slices.Sorted(maps.Keys(p.Replace)) {
		if _, err := reference.ParseNormalizedNamed(ref); err != nil {
			d.Errorf(p.Replace[ref].Line, "replace: %q is not a reference that a FROM could name: %v", ref, err)
			delete(p.Replace, ref)
		}
	}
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
