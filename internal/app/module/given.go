package module

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"

	"github.com/layerproof/layerproof/internal/project"
)

// GivenImage is an image that with-image describes. The module makes a project of such images: each one's context is
// the folder of its name, beside a project file that ProjectFile writes.
type GivenImage struct {
	Name   string
	Target string
	// Dockerfile and ContractPath are within the context.
	Dockerfile, ContractPath string
	// ContractName is the name of a contract that was given as a file.
	ContractName string
	Prune        bool
	Layers       string
}

// Check refuses an image that cannot join the earlier ones.
func (g GivenImage) Check(earlier []GivenImage) error {
	switch {
	case !project.ValidName(g.Name) || g.Name == project.DefaultFile:
		return fmt.Errorf("with-image: %q cannot name an image; use lower-case letters and digits, joined by . _ or -", g.Name)
	case slices.ContainsFunc(earlier, func(other GivenImage) bool { return other.Name == g.Name }):
		return fmt.Errorf("with-image: there is an image %q already; give each a --name of its own", g.Name)
	case !filepath.IsLocal(g.Dockerfile):
		return fmt.Errorf("with-image: --dockerfile %q is outside the context; give its path within --context", g.Dockerfile)
	case g.ContractPath != "" && !filepath.IsLocal(g.ContractPath):
		return fmt.Errorf("with-image: --contract-path %q is outside the context; give the file as --contract", g.ContractPath)
	case g.ContractPath != "" && g.ContractName != "":
		return errors.New("with-image: give only one of --contract and --contract-path")
	default:
		return nil
	}
}

// Contract gives the contract's path in the project, or "". A file is put beside the context, so that no step copies it.
func (g GivenImage) Contract() string {
	switch {
	case g.ContractName != "":
		return g.Name + "+" + g.ContractName // no image has a plus in its name
	case g.ContractPath != "":
		return path.Join(g.Name, g.ContractPath)
	default:
		return ""
	}
}

// ProjectFile writes the project file for some images.
func ProjectFile(images []GivenImage) (string, error) {
	type entry struct {
		Dockerfile string `yaml:"dockerfile"`
		Context    string `yaml:"context"`
		Target     string `yaml:"target,omitempty"`
		Contract   string `yaml:"contract,omitempty"`
		Prune      bool   `yaml:"prune,omitempty"`
		Layers     string `yaml:"layers,omitempty"`
	}

	entries := map[string]entry{}
	for _, g := range images {
		entries[g.Name] = entry{
			Dockerfile: path.Join(g.Name, g.Dockerfile),
			Context:    g.Name,
			Target:     g.Target,
			Contract:   g.Contract(),
			Prune:      g.Prune,
			Layers:     g.Layers,
		}
	}

	text, err := yaml.Marshal(map[string]any{"version": project.Version, "images": entries})
	return string(text), err
}

// CheckBaseRef refuses a --ref of with-base that no FROM could name.
func CheckBaseRef(ref string) error {
	if _, err := reference.ParseNormalizedNamed(ref); err != nil || ref == "scratch" {
		return fmt.Errorf("with-base: no FROM can name %q; give --ref as the Dockerfile has it, such as base or debian:trixie-slim", ref)
	}
	return nil
}

// BaseArchive gives a name for the archive of a with-base Container. Reports show it as what replaced the reference.
func BaseArchive(ref string) string {
	return strings.NewReplacer("/", "-", ":", "-", "@", "-").Replace(ref) + "-container.tar"
}
