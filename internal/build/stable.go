package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/image/seal"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// rewriter gives a sealed image the layers that it ships with, and says how many hidden bytes each layer lost.
type rewriter func(context.Context, *image.Image) (*image.Image, []report.Pruned, error)

// rewriterFor gives nil for an image that ships as it was built.
func (r *Run) rewriterFor(ctx context.Context, j *job, pl *plan.Plan) (rewriter, error) {
	t, keep := j.target, inheritedLayers(pl)

	switch {
	case pl != j.plan: // a failed image is kept as it stood
		return nil, nil
	case t.Spec.StableLayers():
		return r.regrouperFor(ctx, t, keep)
	case t.Spec.Prune:
		return func(ctx context.Context, img *image.Image) (*image.Image, []report.Pruned, error) {
			return seal.Prune(ctx, r.ws.Cache, img, keep, r.project.compression)
		}, nil
	default:
		return nil, nil
	}
}

func (r *Run) regrouperFor(ctx context.Context, t *Target, keep int) (rewriter, error) {
	limit := t.Spec.MaxLayers.Count()
	if limit <= keep {
		return nil, problem.At(r.project.Spec.File, t.Spec.Line, "%s: %v", t.Name, errNoRoom(keep, limit, "`max_layers`"))
	}
	opts := seal.RegroupOptions{Keep: keep, Room: limit - keep, Compression: r.project.compression, Private: r.trial != nil}

	// A base takes a quarter of the room, since most of what changes is in its children.
	if shared := r.project.childrensLimit(ctx, t.Name); shared > 0 {
		opts.Room = min(opts.Room, max((shared-keep)/4, 1))
	}

	// A release that cannot be found is reported when the update is measured.
	if release, _ := r.release(ctx, t); release != nil {
		opts.Since = release.Image
	}

	return func(ctx context.Context, img *image.Image) (*image.Image, []report.Pruned, error) {
		return regroup(ctx, r.ws.Cache, img, opts)
	}, nil
}

// regroup tries again if the release's registry breaks off. The layers that were finished by then are in the cache.
func regroup(ctx context.Context, cache *blobcache.Store, img *image.Image, opts seal.RegroupOptions) (regrouped *image.Image, savings []report.Pruned, err error) {
	err = registry.Retry(ctx, func() (err error) {
		regrouped, savings, err = seal.Regroup(ctx, cache, img, opts)
		return err
	})
	return regrouped, savings, err
}

func errNoRoom(inherited, limit int, setting string) error {
	return fmt.Errorf("the base has %s, which leaves no room for stable layers within the limit of %d; raise %s, which may be up to %d, or use a base with fewer",
		units.Count(inherited, "layer"), limit, setting, limits.StableLayers)
}

// childrensLimit gives the lowest limit on layers among the project's images that go back to one, or 0 if none does.
func (p *Project) childrensLimit(ctx context.Context, name string) int {
	children, _ := p.children.Do("", func() (map[string][]*project.Image, error) { return p.findChildren(ctx), nil })

	lowest := 0
	seen := map[*project.Image]bool{}
	for todo := slices.Clone(children[name]); len(todo) > 0; todo = todo[1:] {
		child := todo[0]
		if seen[child] {
			continue
		}

		seen[child] = true
		todo = append(todo, children[child.Name]...)
		if limit := child.MaxLayers.Count(); lowest == 0 || limit < lowest {
			lowest = limit
		}
	}
	return lowest
}

// findChildren lists the images that name each image. It reads every Dockerfile, so that a base gets the same layers
// whichever images a run is asked for.
func (p *Project) findChildren(ctx context.Context) map[string][]*project.Image {
	children := map[string][]*project.Image{}

	for _, img := range p.Spec.Images {
		t := &Target{Name: img.Name, Platform: p.enginePlatform, Spec: img}
		if p.readDockerfile(ctx, t) != nil {
			continue // the run that builds it reports that
		}

		for _, use := range t.outline.Uses {
			if base := p.projectImage(use.Ref); base != nil {
				children[base.Name] = append(children[base.Name], img)
			}
		}
	}
	return children
}

// layersSetting has all that decides how a target's layers are regrouped, or is "" if they are not.
func (p *Project) layersSetting(ctx context.Context, t *Target) string {
	if !t.Spec.StableLayers() {
		return ""
	}
	return fmt.Sprintf("stable, at most %d, and %d in children", t.Spec.MaxLayers.Count(), p.childrensLimit(ctx, t.Name))
}

// countRegroupedBytes is countStepBytes for stable layers, where a step's bytes may be in many.
func (j *job) countRegroupedBytes() {
	layers, inherited := j.image.LayerSizes(), inheritedLayers(j.plan)

	stored := map[report.Origin]int64{}
	for _, line := range image.SumLines(layers[inherited:]) {
		line.Layer = 0
		stored[line.Origin] = line.Stored
	}

	for _, step := range j.plan.Shipping() {
		origin := report.Origin{File: j.plan.File, Line: step.Line, Instruction: step.Instruction}
		total := stored[origin]
		if step.Node().Base != nil {
			for _, layer := range layers[:inherited] {
				total += layer.Stored
			}
		}
		j.result.Steps[slices.Index(j.plan.Steps, step)].Bytes = &total
	}
}
