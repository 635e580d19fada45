package why

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Earlier is the build of an image that today's is compared with. It has one of record and outline.
type Earlier struct {
	record *Record
	// outline is from a report without a record that we can read. It has the instructions and the bases, and no more.
	outline *report.Image
}

// Baseline is the report of an earlier run.
type Baseline struct {
	images []report.Image
}

// ReadBaseline reads a report.json of any release. The name is the file's, for errors.
func ReadBaseline(path, name string) (*Baseline, error) {
	const wayOut = "give the report.json in the output folder of an earlier run"

	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %s cannot be read: %w; %s", name, problem.Cause(err), wayOut)
	}

	var run report.Run
	if err := json.Unmarshal(data, &run); err != nil {
		return nil, fmt.Errorf("--baseline: %s is not a run's report: %w; %s", name, err, wayOut)
	}
	if run.Version != report.Version || run.Started.IsZero() {
		return nil, fmt.Errorf("--baseline: %s is not a run's report of version %d; %s", name, report.Version, wayOut)
	}
	return &Baseline{images: run.Images}, nil
}

// Earlier gives the baseline's build of an image, or nil.
func (b *Baseline) Earlier(image, platform string) *Earlier {
	i := slices.IndexFunc(b.images, func(img report.Image) bool { return img.Name == image && img.Platform == platform })
	if i < 0 {
		return nil
	}
	img := &b.images[i]

	var record Record
	if json.Unmarshal(img.Record, &record) == nil && record.isSound() {
		return &Earlier{record: &record}
	}
	if len(img.Steps) == 0 {
		return nil
	}
	return &Earlier{outline: img}
}

// isEmpty is true if there was no earlier build, or the image was pulled then.
func (e *Earlier) isEmpty() bool { return e == nil || e.record != nil && len(e.record.Steps) == 0 }

// compareWithOutline finds the few changes that a report without a record shows.
func (b *Build) compareWithOutline(outline *report.Image) {
	instructions := map[string]bool{}
	for _, s := range outline.Steps {
		instructions[s.Instruction] = true
	}
	digests := map[string]string{}
	for _, base := range outline.Bases {
		digests[base.Ref+" "+base.Platform] = base.Digest
	}

	for _, s := range b.steps {
		if s.Step != nil {
			if !instructions[s.Step.Instruction] {
				s.changes = []change{s.instructionChange("the instruction is new, or changed")}
			}
			continue
		}

		// A plan has no digest for a base that the project builds.
		before, used := digests[s.Base.Ref+" "+s.Base.Platform]
		if !used || s.Base.Digest != "" && s.Base.Digest != before {
			s.changes = []change{baseChange(s.Base.Ref, "the base "+s.Base.Ref+" changed")}
		}
	}
}
