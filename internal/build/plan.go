package build

import (
	"context"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/report"
)

// Plan says what Run would build, and builds nothing.
func Plan(ctx context.Context, opts Options) (*report.Plan, error) {
	return within(ctx, opts, func(w *workspace) (*report.Plan, error) {
		p, err := w.load(ctx, opts)
		if err != nil {
			return nil, err
		}

		result := &report.Plan{Version: report.Version, Project: p.title, Engine: p.engine.Traits().Name}
		for _, t := range p.targets {
			img, err := p.plannedImage(ctx, t)
			if err != nil {
				return nil, err
			}
			result.Images = append(result.Images, img)
		}
		return result, nil
	})
}

func (p *project) plannedImage(ctx context.Context, t *target) (report.PlannedImage, error) {
	added, err := p.addCaches(ctx, t, t.draft, p.scope)
	if err != nil {
		return report.PlannedImage{}, err
	}

	return report.PlannedImage{
		Name:       t.Name,
		Platform:   oci.FormatPlatform(t.platform),
		Dockerfile: t.input.File,
		Contract:   t.Contract.Value,
		Bases:      basesOf(t.draft),
		Steps:      stepsOf(t.draft),
		Mounts:     mountsOf(added),
		LeftAlone:  append([]report.LeftAlone{}, added.LeftAlone...),
		LeftOut:    t.draft.LeftOut(),
		Warnings:   t.draft.Warnings,
	}, nil
}

func stepsOf(pl *plan.Plan) []report.PlannedStep {
	ships := map[*plan.Step]bool{}
	for _, s := range pl.Shipping() {
		ships[s] = true
	}

	steps := make([]report.PlannedStep, len(pl.Steps))
	for i, s := range pl.Steps {
		steps[i] = report.PlannedStep{Line: s.Line, Stage: s.Stage, Instruction: s.Instruction, Ships: ships[s]}
	}
	return steps
}

func basesOf(pl *plan.Plan) []report.Base {
	bases := make([]report.Base, len(pl.Bases))
	for i, b := range pl.Bases {
		bases[i] = b.Base
	}
	return bases
}

func mountsOf(added caches.Result) []report.Mount {
	mounts := make([]report.Mount, len(added.Mounts))
	for i, m := range added.Mounts {
		mounts[i] = m.Mount
	}
	return mounts
}
