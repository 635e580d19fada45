package build

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// What follows is for the images that come from a Compose or bake file.

// standInFor is standIn for a reference in an image's Dockerfile, which may be one of its named contexts. Those outrank
// `replace`, and --replace outranks them. The image is nil for a reference from elsewhere, such as a contract.
func (p *Project) standInFor(from *project.Image, ref string) (standIn, bool) {
	s, replaced := p.standIn(ref)
	if replaced {
		s.replaces = ref
	}
	if from == nil || s.fromFlag {
		return s, replaced
	}

	context, named := from.Imported.Contexts[lockfile.Normalize(ref)]
	switch {
	case !named:
		return s, replaced
	case context.Image != "":
		return standIn{written: context.Image, image: p.Spec.Image(context.Image)}, true
	case context.Folder != "":
		return standIn{written: p.relative(context.Folder), ref: context.Folder, local: true, folder: true}, true
	case context.Layout != "":
		p.fetchStandIn(context.Layout)
		return standIn{written: p.relative(context.Layout), ref: context.Layout, local: true}, true
	}

	// The image that a context names may have a stand-in of its own.
	if s, replaced := p.standInFor(nil, context.Ref); replaced {
		return s, true
	}
	return standIn{written: context.Ref, ref: context.Ref}, true
}

// baseImage is projectImage for a reference in an image's Dockerfile.
func (p *Project) baseImage(from *project.Image, ref string) *project.Image {
	if s, replaced := p.standInFor(from, ref); replaced {
		return s.image
	}
	return p.imageCalled(from, ref)
}

// imageCalled gives the image of the project that a reference names, or nil. To Docker, the FROM redis of a service is
// the registry's image even if a service is called redis. So one imported image never means another by its name.
func (p *Project) imageCalled(from *project.Image, ref string) *project.Image {
	img := p.Spec.Image(strings.TrimSuffix(ref, ":latest"))
	if img != nil && from != nil && img.IsImported() && from.IsImported() {
		return nil
	}
	return img
}

// dockerfileText gives an image's Dockerfile, less the stages that its named contexts take the place of.
func dockerfileText(img *project.Image, path string) ([]byte, error) {
	text := []byte(img.Imported.Inline)
	if len(text) == 0 {
		var err error
		text, err = limits.ReadFile(path)
		if err != nil {
			return nil, err
		}
	}

	if len(img.Imported.Contexts) == 0 {
		return text, nil
	}
	return plan.ReplaceStages(text, func(name string) bool {
		_, named := img.Imported.Contexts[lockfile.Normalize(name)]
		return named
	}), nil
}

// networkModes are the converter's, by the names that Docker has for them.
var networkModes = map[string]pb.NetMode{"host": pb.NetMode_HOST, "none": pb.NetMode_NONE}

// addImportedTags gives the selected images their imported tags, unless --tag or `publish` says where they go.
func (p *Project) addImportedTags() {
	for _, name := range p.selectedNames() {
		img := p.Spec.Image(name)
		if p.tags[name] != nil || img.Publish != nil {
			continue
		}
		for _, tag := range img.Imported.Tags {
			p.tags[name] = append(p.tags[name], string(tag))
		}
	}
}

// localTags are an image's names in its archive and in Docker. An imported image keeps those that Compose or bake would
// give it, so that `docker compose up` finds it.
func (p *Project) localTags(name string) []string {
	imported := p.Spec.Image(name).Imported
	tags := p.tags[name]
	if tags == nil {
		for _, tag := range imported.Tags {
			tags = append(tags, string(tag))
		}
	}

	if imported.LocalTag != "" {
		return append(slices.Clip(tags), imported.LocalTag)
	}
	if tags == nil {
		return []string{name}
	}
	return tags
}

// forwardSSH gives a target the agent that a step mounts, if the image's definition has one for that id.
func (p *Project) forwardSSH(t *Target, mount *pb.SSHOpt) error {
	env := p.ws.Env
	if len(p.opts.SSH) > 0 || env.HasSSH {
		return nil
	}

	id := cmp.Or(mount.ID, "default")
	paths, declared := t.Spec.Imported.SSH[id]
	available := declared && !env.InDagger && (len(paths) > 0 || env.Getenv("SSH_AUTH_SOCK") != "")

	switch {
	case available:
		t.ssh[id] = paths
		return nil
	case mount.Optional:
		return nil
	case declared && !env.InDagger:
		return fmt.Errorf("the step needs an SSH agent, and SSH_AUTH_SOCK is not set; start one, or give --ssh %s=KEY", id)
	default:
		return fmt.Errorf("the step needs an SSH agent; give --ssh %s", id)
	}
}
