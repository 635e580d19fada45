package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// BuildAndLoad is Build, and then puts into Docker each image that was asked for and passed on all of its platforms.
func (p *Project) BuildAndLoad(ctx context.Context, result *report.Run) error {
	docker, err := p.ws.Docker(ctx)
	if err != nil {
		return fmt.Errorf("--load: %w", err)
	}

	r, err := p.Build(ctx, result)
	if err != nil {
		return err
	}

	// Bases come first, so that their layers are sent once.
	var names []string
	for _, t := range p.Targets {
		if t.selected && !slices.Contains(names, t.Name) {
			names = append(names, t.Name)
		}
	}

	for _, name := range names {
		if err := r.loadIfPassed(ctx, docker, name, result); err != nil {
			return fmt.Errorf("load %s into Docker: %w", name, err)
		}
	}
	return nil
}

func (r *Run) loadIfPassed(ctx context.Context, docker workspace.Docker, name string, result *report.Run) error {
	var images []*oci.Image
	tags := r.project.localTags(name)
	for _, t := range r.project.Targets {
		if t.Name != name || !t.selected {
			continue
		}
		if r.Result(t).Status != report.Pass {
			r.ws.Display.Notef("%s did not pass, so it is not loaded, and Docker keeps what it had under its tags", name)
			return nil
		}

		images = append(images, r.Image(t).OCI())
		tags = slices.Concat(tags, r.project.Destinations(t))
	}

	defer r.ws.Display.Start("load " + name + " into Docker").End()
	loaded, err := docker.LoadImage(ctx, r.ws.Cache, images, slices.Compact(slices.Sorted(slices.Values(tags))))
	if err != nil {
		return err
	}

	loaded.Name = name
	result.Loaded = append(result.Loaded, loaded)
	return nil
}
