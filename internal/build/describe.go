package build

import (
	"context"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/report"
)

// Describe says what Build would do with a prepared project.
func (p *Project) Describe(ctx context.Context) (*report.Plan, error) {
	predictor, err := p.newPredictor(ctx)
	if err != nil {
		return nil, err
	}

	result := &report.Plan{Version: report.Version, Project: p.Title, Engine: p.ws.Engine.Traits().Name}
	for _, t := range p.Targets {
		img, err := p.plannedImage(ctx, t, predictor)
		if err != nil {
			return nil, err
		}
		result.Images = append(result.Images, img)
	}

	result.Causes = predictor.causes()
	return result, nil
}

func (p *Project) plannedImage(ctx context.Context, t *Target, predictor *predictor) (report.PlannedImage, error) {
	added, err := p.addCaches(ctx, t, t.Draft, p.mountScope)
	if err != nil {
		return report.PlannedImage{}, err
	}

	steps := stepsOf(t.Draft)
	if err := predictor.predict(t, added, steps); err != nil {
		return report.PlannedImage{}, err
	}

	return report.PlannedImage{
		Name:       t.Name,
		Platform:   oci.FormatPlatform(t.Platform),
		Dockerfile: t.input.File,
		Contract:   t.Spec.Contract.Value,
		Bases:      basesOf(t.Draft),
		Steps:      steps,
		Mounts:     mountsOf(added),
		LeftAlone:  append([]report.LeftAlone{}, added.LeftAlone...),
		LeftOut:    t.Draft.LeftOut(),
		Warnings:   t.Draft.Warnings,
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
