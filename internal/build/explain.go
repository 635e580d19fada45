package build

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/build/why"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/report"
)

// readBaseline must come before the output folder is opened, which removes the report that was there.
func (p *Project) readBaseline() {
	if p.opts.Baseline == "" {
		return
	}

	var err error
	p.baseline, err = why.ReadBaseline(p.ws.Env.Path(p.opts.Baseline), p.ws.Env.ShortPath(p.opts.Baseline))
	p.problems.Add(err)
}

func (p *Project) loadHistory() *why.History { return why.LoadHistory(p.ws.Cache, p.mountScope) }

// earlier gives the build that a target's is compared with, or nil.
func (p *Project) earlier(t *Target, history *why.History) *why.Earlier {
	platform := oci.FormatPlatform(t.Platform)
	if p.baseline != nil {
		return p.baseline.Earlier(t.Name, platform)
	}
	return history.Earlier(t.Name, platform)
}

// readIngredients is for a plan that has not been edited. It asks buildOf for those of the target's bases.
func (p *Project) readIngredients(ctx context.Context, t *Target, pl *plan.Plan, buildOf func(*Target) *why.Build) (*why.Build, error) {
	return why.Read(ctx, pl, why.Options{
		Image:      t.Name,
		Platform:   oci.FormatPlatform(t.Platform),
		IgnoreFile: p.ignoreFileOf(t),
		Sealing:    fmt.Sprint(t.Spec.Prune, t.Spec.Layers, t.Spec.MaxLayers, pl.Epoch),
		BuildOf: func(base *plan.Base) *why.Build {
			img := p.projectImage(base.Ref)
			if img == nil {
				return nil
			}
			return buildOf(p.Target(img.Name, base.Config.Platform))
		},
	})
}

// ignoreFileOf names the file that decides what a target's build context holds, whether or not it is there yet.
func (p *Project) ignoreFileOf(t *Target) string {
	own := t.input.File + ".dockerignore"
	if _, err := os.Lstat(p.Spec.Abs(own)); err == nil {
		return own
	}
	return p.relative(t.input.Context.Dir + "/.dockerignore")
}

// noteSettings tells a build what we add to its steps.
func (p *Project) noteSettings(b *why.Build, t *Target, added caches.Result, entry *secrets.Entry) {
	b.Note(why.Engine, func(*plan.Node) string { return p.ws.Engine.Traits().Name })

	mounts := map[*plan.Node]string{}
	for _, m := range added.Mounts {
		for _, n := range m.Nodes {
			mounts[n] += fmt.Sprintln(m.Tool, t.Spec.Caches.Custom[m.Tool])
		}
	}
	b.Note(why.CacheMounts, func(n *plan.Node) string { return mounts[n] })

	if p.caBundle != nil {
		bundle := digest.FromBytes(p.caBundle).String()
		b.Note(why.CABundle, func(n *plan.Node) string {
			if exec := n.Op.GetExec(); exec == nil || exec.Network == pb.NetMode_NONE {
				return ""
			}
			return bundle
		})
	}

	b.Note(why.SecretSalt, entry.Salt)
}

// explainSteps gives each step that ran its why, and each image its record. It gives the root causes.
func (r *Run) explainSteps() []report.Cause {
	history := r.project.loadHistory()

	var builds []*why.Build
	for _, t := range r.project.Targets {
		j := r.jobs[t]

		var layers []digest.Digest
		if j.image != nil {
			layers = append([]digest.Digest{}, j.image.OCI().Config.RootFS.DiffIDs...)
		}

		var record *why.Record
		switch {
		case j.wasPulled():
			record = why.Pulled(j.result.Fingerprint, layers)
		case j.ingredients != nil && len(j.result.Steps) == len(j.plan.Steps):
			j.ingredients.Explain(r.project.earlier(t, history), j.result.Steps)
			builds = append(builds, j.ingredients)
			record = j.ingredients.Record(layers)
		default:
			continue // the engine never got it
		}

		history.Add(j.result.Name, j.result.Platform, record)
		j.result.Record, _ = json.Marshal(record) // plain data cannot fail
	}

	if err := history.Save(); err != nil {
		r.ws.Display.Notef("warning: this run was not recorded, so the next is compared with an older one: %v", err)
	}
	return why.Causes(builds)
}

// predictor says which steps of a project's drafts would run.
type predictor struct {
	project *Project
	history *why.History
	ledger  *secrets.Ledger
	// fingerprints has those of the bases that may be pulled in place of a build.
	fingerprints map[*Target]string

	builds map[*Target]*why.Build
}

// newPredictor must be called before any draft is edited.
func (p *Project) newPredictor(ctx context.Context) (*predictor, error) {
	pr := &predictor{
		project:      p,
		history:      p.loadHistory(),
		ledger:       secrets.NewRehearsal(p.ws.Cache),
		fingerprints: map[*Target]string{},
		builds:       map[*Target]*why.Build{},
	}

	for _, t := range p.Targets {
		if t.needed && t.Spec.Publish != nil && p.whyNeverReused(t) == "" {
			inputs, err := p.inputsOf(ctx, t)
			if err != nil {
				return nil, err
			}
			pr.fingerprints[t] = plan.Fingerprint(inputs)
		}

		var err error
		pr.builds[t], err = p.readIngredients(ctx, t, t.Draft, func(base *Target) *why.Build { return pr.builds[base] })
		if err != nil {
			return nil, err
		}
	}
	return pr, nil
}

// predict fills in the steps of a target whose draft has its cache mounts. Its bases must come first.
func (pr *predictor) predict(t *Target, added caches.Result, steps []report.PlannedStep) error {
	p := pr.project

	entry, err := pr.ledger.Begin(p.secretsBuild(t, t.Draft))
	if err != nil {
		return err
	}

	p.noteSettings(pr.builds[t], t, added, entry)
	pr.builds[t].Predict(p.earlier(t, pr.history), pr.history, pr.fingerprints[t], steps)
	return nil
}

func (pr *predictor) causes() []report.Cause {
	var builds []*why.Build
	for _, t := range pr.project.Targets {
		builds = append(builds, pr.builds[t])
	}
	return why.Causes(builds)
}

// secretsBuild describes a target's build to the ledger.
func (p *Project) secretsBuild(t *Target, pl *plan.Plan) secrets.Build {
	return secrets.Build{
		Name:      t.buildName(),
		Flow:      secrets.Trace(pl),
		Values:    t.secrets,
		MountRoot: p.ws.Engine.Traits().MountRoot,
		Rebuild:   p.opts.Rebuild,
	}
}
