package exitcode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/report"
)

func runOf(statuses ...report.Status) *report.Run {
	run := &report.Run{}
	for _, status := range statuses {
		run.Images = append(run.Images, report.Image{Status: status})
	}
	return run
}

// The codes are written as numbers, since those are what scripts rely on.
func TestExit(t *testing.T) {
	failed := &report.ContractResult{Status: report.Fail}
	unevaluated := &report.ContractResult{Status: report.Error}

	tests := []struct {
		name     string
		document any
		want     int
	}{
		{"every image passes", runOf(report.Pass, report.Pass), 0},
		{"the first image fails", runOf(report.Fail, report.Pass), 1},
		{"the last image fails", runOf(report.Pass, report.Fail), 1},
		{"an error before a failure", runOf(report.Error, report.Fail), 2},
		{"an error after a failure", runOf(report.Fail, report.Error), 2},
		{"an image has no verdict", runOf(report.Pass, ""), 2},
		{"no verdict before a failure", runOf("", report.Fail), 2},
		{"an error that belongs to no image", &report.Run{Images: runOf(report.Pass).Images, Errors: []report.Problem{{}}}, 2},

		{"a comparison passes", &report.Comparison{Passed: true}, 0},
		{"a gate fires", &report.Comparison{}, 1},
		{"a comparison ends early", &report.Comparison{Error: &report.Problem{}}, 2},
		{"B breaks its contract", &report.Comparison{Images: []report.ImageComparison{{ContractB: failed}}}, 1},
		{"B cannot be checked", &report.Comparison{Images: []report.ImageComparison{{ContractB: unevaluated}}}, 2},
		{"an added image cannot be checked", &report.Comparison{Added: []report.AddedImage{{Contract: unevaluated}}}, 2},
		{"only A cannot be checked", &report.Comparison{Passed: true, Images: []report.ImageComparison{{ContractA: unevaluated}}}, 0},

		{"equal images", &report.Diff{Equal: true}, 0},
		{"different images", &report.Diff{}, 1},
		{"a current lock file", &report.Pins{Passed: true}, 0},
		{"a stale lock file", &report.Pins{}, 1},
		{"two builds agree", &report.Repro{Passed: true}, 0},
		{"two builds differ", &report.Repro{}, 1},

		{"a plan", &report.Plan{}, 0},
		{"sizes", &report.Size{}, 0},
		{"a pruned image", &report.Prune{}, 0},
	}
	for _, test := range tests {
		assert.Equal(t, test.want, exitcode.Exit(test.document), test.name)
	}
}
