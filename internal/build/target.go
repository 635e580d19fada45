package build

import (
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/project"
)

// Target is one image on one platform.
type Target struct {
	Name     string
	Platform ocispec.Platform
	// Spec is what the project file says of the image.
	Spec *project.Image
	// Draft is the plan as the Dockerfile has it, made before any base was built. It is nil if there is a mistake.
	Draft *plan.Plan

	selected bool      // the user asked for it
	needed   bool      // another target is built on it
	needs    []*Target // those that it is built on, or copies from

	input    plan.Input
	outline  plan.Outline
	contract *contract.Contract
	secrets  map[string][]byte
	ssh      map[string][]string // the imported agents that its steps mount
	inputs   workspace.Memo[map[string]string]
}

// Target gives an image's target for a platform, or nil.
func (p *Project) Target(name string, platform ocispec.Platform) *Target {
	for _, t := range p.Targets {
		if t.Name == name && oci.SamePlatform(t.Platform, platform) {
			return t
		}
	}
	return nil
}

// selectedNames lists the images that the user asked for, without those that are only their bases.
func (p *Project) selectedNames() []string {
	var names []string
	for _, t := range p.Targets {
		if t.selected && !slices.Contains(names, t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}

// variables are those of a target's contract: the build arguments of its bases, its own, and --var.
func (p *Project) variables(t *Target) map[string]string {
	var layers []map[string]string
	for _, need := range t.needs {
		layers = append(layers, p.variables(need))
	}

	layers = append(layers, t.outline.Args, platformVariables(t.Platform), p.vars)
	return merge(layers...)
}

func platformVariables(platform ocispec.Platform) map[string]string {
	return map[string]string{
		"TARGETPLATFORM": oci.FormatPlatform(platform),
		"TARGETOS":       platform.OS,
		"TARGETARCH":     platform.Architecture,
	}
}

// label names a target in progress lines and file names. It has the platform only if the image has several.
func (p *Project) label(t *Target) string {
	isSibling := func(other *Target) bool { return other.Name == t.Name && other != t }
	if slices.ContainsFunc(p.Targets, isSibling) {
		return t.Name + "+" + t.architecture()
	}
	return t.Name
}

// buildName tells a target from the project's others, in a way that stays the same from run to run.
func (t *Target) buildName() string { return t.Name + "-" + t.architecture() }

// architecture gives the platform in a form that suits a file name, such as arm-v7.
func (t *Target) architecture() string {
	name := strings.TrimPrefix(oci.FormatPlatform(t.Platform), "linux/")
	return strings.ReplaceAll(name, "/", "-")
}
