package build

import (
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	checks "github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	spec "github.com/layerproof/layerproof/internal/project"
)

// target is one image on one platform.
type target struct {
	*spec.Image
	platform ocispec.Platform
	selected bool
	input    plan.Input
	outline  plan.Outline
	needs    []*target
	needed   bool // by another target
	contract *checks.Contract

	// draft is the plan as the Dockerfile has it, made before any base was built. It is nil if there is a mistake.
	draft   *plan.Plan
	secrets map[string][]byte
	inputs  memo[map[string]string]
}

func (p *project) target(name string, platform ocispec.Platform) *target {
	for _, t := range p.targets {
		if t.Name == name && oci.SamePlatform(t.platform, platform) {
			return t
		}
	}
	return nil
}

// variables are those of a target's contract: the build arguments of its bases, its own, and --var.
func (p *project) variables(t *target) map[string]string {
	var all []map[string]string
	for _, need := range t.needs {
		all = append(all, p.variables(need))
	}
	return merge(append(all, t.outline.Args, platformVariables(t.platform), p.vars)...)
}

// label names a target in progress lines and file names. It has the platform only if the image has several.
func (p *project) label(t *target) string {
	if slices.ContainsFunc(p.targets, func(other *target) bool { return other.Name == t.Name && other != t }) {
		return t.Name + "+" + t.architecture()
	}
	return t.Name
}

func (t *target) architecture() string {
	return strings.ReplaceAll(strings.TrimPrefix(oci.FormatPlatform(t.platform), "linux/"), "/", "-")
}
