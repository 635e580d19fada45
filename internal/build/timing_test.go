package build

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/report"
)

func TestAStepIsMarkedForTheExportsThatRanBesideIt(t *testing.T) {
	zero := time.Unix(1000, 0)
	span := func(start, end float64) engine.Span {
		return engine.Span{Start: zero.Add(duration(start)), End: zero.Add(duration(end))}
	}
	step := func(start, seconds float64) report.Step {
		return report.Step{Status: report.Ran, Start: &start, Seconds: &seconds}
	}

	own := &job{times: jobTimes{exports: []engine.Span{span(9.9, 14)}}}
	own.result.Steps = []report.Step{step(0, 10), step(10, 10)}
	other := &job{times: jobTimes{exports: []engine.Span{span(18, 30)}}}

	r := &Run{ws: &workspace.Workspace{Started: zero}, jobs: map[*Target]*job{{Name: "own"}: own, {Name: "other"}: other}}
	r.markSlowedSteps()

	assert.Zero(t, own.result.Steps[0].BesideExport, "an instant is not worth a mark")
	assert.InDelta(t, 6, own.result.Steps[1].BesideExport, 0.001)
}
