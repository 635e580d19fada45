package build

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// ChangedDuringBuild stands in place of a hash. It equals none, so the image is never taken for that of some checkout.
const ChangedDuringBuild = "changed during the build"

// recordSources notes what each image was built from. The hashes were taken before the build, so it looks at the files
// once more, and vouches for none that has changed since.
func (r *Run) recordSources(ctx context.Context) error {
	uncertain := map[*Target]bool{}
	for _, t := range r.project.Targets {
		j := r.jobs[t]
		if j.image == nil {
			continue
		}

		sources, err := t.Draft.Sources(ctx)
		if err != nil {
			return err
		}
		j.result.Sources = sources
		j.result.Platforms = PlatformNames(listedPlatforms(t.Spec))

		if j.wasPulled() {
			continue // it was built elsewhere, from the files as they were hashed
		}
		if r.ws.Env.InDagger {
			continue // the Dagger module builds from a copy of the source, which nobody else can write to
		}

		changed, err := t.Draft.ChangedFiles(ctx)
		if err != nil {
			return err
		}
		var bases []string
		for _, need := range t.needs {
			if uncertain[need] {
				bases = append(bases, need.Name)
			}
		}

		uncertain[t] = len(changed)+len(bases) > 0
		if uncertain[t] {
			markChanged(&j.result, changed, bases)
		}
	}
	return nil
}

// markChanged withdraws the hashes of some files and bases of an image.
func markChanged(img *report.Image, files, bases []string) {
	changed := map[string]string{}
	for _, name := range files {
		changed[plan.FilePrefix+name] = ChangedDuringBuild
	}
	maps.Copy(img.Sources, changed)

	for _, name := range bases {
		changed["base "+name] = ChangedDuringBuild
	}
	if img.Inputs != nil {
		img.Inputs = merge(img.Inputs, changed)
		img.Fingerprint = plan.Fingerprint(img.Inputs)
	}

	if len(files) > 0 {
		message := fmt.Sprintf("%s changed during the build, so %s may have either version, and will not be reused as a base; run again to be sure",
			phrase.Shorten(strings.Join(files, ", "), 200), img.Name)
		img.Warnings = append(img.Warnings, report.Problem{Message: message})
	}
}
