package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	imagename "github.com/google/go-containerregistry/pkg/name"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/update"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/publish/registry"
)

// A release is the image that users already have, from which an update is measured. --since names it. The default is
// what the image's `publish` references hold.

// release finds a target's release. It is nil if there is none, and the error then says why, unless none was asked for.
// A contract.NoRelease means that there is known to be none. Any other error means that there may be one.
func (r *Run) release(ctx context.Context, t *Target) (*update.Release, error) {
	return r.releases.Do(t.buildName(), func() (*update.Release, error) {
		if r.trial != nil {
			return r.trial.release(t)
		}
		if ref, given := r.project.since[t.Name]; given {
			return openRelease(ctx, r.ws, ref, t.Platform)
		}
		if !t.needsRelease() {
			return nil, nil
		}
		return r.project.publishedRelease(ctx, t)
	})
}

// needsRelease reports whether a target's release is looked for even without --since.
func (t *Target) needsRelease() bool {
	return t.Spec.StableLayers() || t.limitsUpdate()
}

// release gives the image of the trial that this one is measured against.
func (tr *trial) release(t *Target) (*update.Release, error) {
	if tr.since == nil {
		return nil, contract.NoRelease("a comparison measures only the update from A to B")
	}

	before := tr.since.project.Target(t.Name, t.Platform)
	if before == nil {
		return nil, contract.NoRelease("A has no such image")
	}
	return &update.Release{Name: "A", Image: tr.since.Image(before).OCI()}, nil
}

// publishedRelease gives the first of a target's `publish` references that exists.
func (p *Project) publishedRelease(ctx context.Context, t *Target) (*update.Release, error) {
	var refs []string
	for _, tag := range t.Spec.Publish {
		refs = append(refs, string(tag))
	}
	for _, tag := range p.tags[t.Name] {
		if namesRegistry(tag) {
			refs = append(refs, tag)
		}
	}
	if len(refs) == 0 {
		return nil, nil
	}

	askForSince := func(cause error) error {
		return fmt.Errorf("%w; name the release that users have with --since %s=IMAGE", cause, t.Name)
	}

	for _, ref := range refs {
		release, err := openRelease(ctx, p.ws, ref, t.Platform)
		if err == nil || contract.IsNoRelease(err) {
			return release, err
		}
		if !registry.IsNotFound(err) {
			return nil, askForSince(err)
		}
	}

	// None of the tags is there. That is a first release only if no other tag is, or else each new version would be one.
	for _, ref := range refs {
		empty, err := p.ws.Registry.IsEmpty(ctx, ref)
		if err != nil {
			return nil, askForSince(err)
		}
		if !empty {
			return nil, askForSince(fmt.Errorf("%s does not exist, but its repository has other tags", ref))
		}
	}
	return nil, contract.NoRelease("the repository of " + refs[0] + " is still empty, so this is the first release")
}

// namesRegistry tells a --tag that is for publishing from one such as web:dev, which only names the archive. To look
// that up would ask Docker Hub, and might find a stranger's image.
func namesRegistry(tag string) bool {
	parsed, err := imagename.NewTag(tag, imagename.WithDefaultRegistry(""))
	return err == nil && parsed.RegistryStr() != ""
}

// openRelease reads an IMAGE's manifest and config for a platform.
func openRelease(ctx context.Context, ws *workspace.Workspace, ref string, platform ocispec.Platform) (*update.Release, error) {
	source, err := ws.OpenImage(ctx, ref, &platform, pins.Resolver{})
	if err == nil {
		return &update.Release{Name: source.Name, Image: source.Image}, nil
	}

	if _, unread := errors.AsType[pins.UnreadError](err); !unread && ws.LacksPlatform(ctx, ref, platform) {
		return nil, contract.NoRelease(fmt.Sprintf("%s has no image for %s", ws.Env.ShortPath(ref), oci.FormatPlatform(platform)))
	}
	return nil, err
}

// OpenSince opens the release of a command that takes one IMAGE. It is nil without --since.
func OpenSince(ctx context.Context, ws *workspace.Workspace, platform ocispec.Platform) (*update.Release, error) {
	given := ws.Options.Since
	if len(given) == 0 {
		return nil, nil
	}
	if len(given) > 1 {
		return nil, errors.New("this command reads one image, so give --since once")
	}

	_, ref := splitSince(ws.Env, given[0])
	if ref == "" {
		return nil, errEmptySince
	}
	source, err := ws.OpenImage(ctx, ref, &platform, pins.Resolver{})
	if err != nil {
		return nil, fmt.Errorf("--since: %w", err)
	}
	return &update.Release{Name: source.Name, Image: source.Image}, nil
}

var errEmptySince = errors.New("--since needs an IMAGE, and this one is empty")

// splitSince reads [NAME=]IMAGE. A path may have a "=" of its own.
func splitSince(env *workspace.Environment, text string) (name, ref string) {
	name, ref, named := strings.Cut(text, "=")
	if !named || !project.ValidName(name) || env.Exists(text) {
		return "", text
	}
	return name, ref
}

// readSince gives the IMAGEs of --since, by the name of the image that each is for.
func (p *Project) readSince() (map[string]string, error) {
	since := map[string]string{}
	var problems problem.List
	names, selected := p.Spec.Names(), p.selectedNames()

	for _, text := range p.opts.Since {
		name, ref := splitSince(p.ws.Env, text)
		if name == "" && len(selected) == 1 {
			name = selected[0]
		}

		switch {
		case ref == "":
			problems.Add(errEmptySince)
		case name == "":
			problems.Add(fmt.Errorf("--since %s: say which image it is for, as NAME=%s (%s)", text, text, problem.Hint("", selected)))
		case !slices.Contains(names, name):
			problems.Add(fmt.Errorf("--since %s: the project has no image %q (%s)", text, name, problem.Hint(name, names)))
		case since[name] != "":
			problems.Add(fmt.Errorf("--since is given twice for %s; name one release", name))
		default:
			since[name] = ref
		}
	}
	return since, problems.Err()
}

// checkSince opens each IMAGE of --since before the build, so that a mistyped one costs no time. A release may lack a
// platform that is new, but one that has none of an image's platforms is the wrong image.
func (p *Project) checkSince(ctx context.Context) error {
	var problems problem.List
	for _, name := range p.Spec.Names() {
		ref, given := p.since[name]
		if !given {
			continue
		}

		if err := p.checkRelease(ctx, name, ref); err != nil {
			problems.Add(fmt.Errorf("--since: %w", err))
		}
	}
	return problems.Err()
}

func (p *Project) checkRelease(ctx context.Context, name, ref string) error {
	var lacking error
	served := false
	for _, t := range p.Targets {
		if t.Name != name {
			continue
		}

		_, err := openRelease(ctx, p.ws, ref, t.Platform)
		switch {
		case err == nil:
			served = true
		case contract.IsNoRelease(err):
			lacking = err
		default:
			return err
		}
	}

	if served {
		return nil
	}
	return lacking
}
