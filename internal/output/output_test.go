package output_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/report"
)

func write(t *testing.T, format string, document any) string {
	var out strings.Builder
	require.NoError(t, output.Write(&out, format, document))
	return out.String()
}

func TestEveryFormatShowsEvidenceSkippedChecksAndWarnings(t *testing.T) {
	run := &report.Run{Passed: true, Images: []report.Image{{
		Name: "app", Status: report.Pass, Contract: "contract.yaml",
		Checks:   []report.Check{{Name: "no keys", Status: report.Pass, Evidence: "4 layers, 31,200 paths, none matched"}},
		Skipped:  []report.Skipped{{Name: "the loader for Arm", Reason: "only for another platform"}},
		Warnings: []report.Problem{{File: "Dockerfile", Line: 3, Message: "a stage name should be lowercase"}},
	}}}

	for _, format := range output.Formats(run) {
		t.Run(format, func(t *testing.T) {
			out := writeVerbose(t, format, run)
			assert.Contains(t, out, "the loader for Arm")
			assert.Contains(t, out, "only for another platform")
			assert.Contains(t, out, "a stage name should be lowercase")

			if format == "junit" {
				assert.Contains(t, out, `skipped="1"`)
				return
			}
			assert.Contains(t, out, "4 layers, 31,200 paths, none matched")
			if format != "json" {
				assert.Contains(t, out, "1 check passed, 1 check skipped")
			}
		})
	}
}

func TestEveryFormatShowsWhyAnAddedImageFails(t *testing.T) {
	broken := report.Check{Name: "no keys", Status: report.Fail, Findings: []report.Finding{{Path: "/etc/site.pem"}}}
	comparison := &report.Comparison{Added: []report.AddedImage{
		{Name: "worker", Contract: &report.ContractResult{Status: report.Fail, Checks: []report.Check{broken}}},
	}}

	for _, format := range output.Formats(comparison) {
		out := write(t, format, comparison)
		assert.Contains(t, out, "worker", format)
		assert.Contains(t, out, "/etc/site.pem", format)
	}
}

func TestAPlanShowsWhatItLeavesOutAndItsWarnings(t *testing.T) {
	plan := &report.Plan{Images: []report.PlannedImage{{
		LeftOut:  []string{"first-run"},
		Warnings: []report.Problem{{File: "Dockerfile", Line: 3, Message: "a stage name should be lowercase"}},
	}}}

	for _, format := range output.Formats(plan) {
		out := write(t, format, plan)
		assert.Contains(t, out, "first-run", format)
		assert.Contains(t, out, "a stage name should be lowercase", format)
	}
}

func TestEveryFormatSaysWhereAnImageWasReadAndLoaded(t *testing.T) {
	run := &report.Run{
		Images: []report.Image{{Name: "app", From: report.FromDocker}},
		Loaded: []report.Loaded{{Tags: []string{"app:dev"}, Platforms: []string{"linux/amd64"}, Sent: 2000}},
	}

	for _, format := range []string{"text", "markdown", "html"} {
		assert.Regexp(t, "app:dev.* for .*linux/amd64.*, sending 2.0 kB", write(t, format, run), format)
		assert.Contains(t, write(t, format, run), "from Docker", format)
	}
	assert.Contains(t, write(t, "junit", run), "from Docker")
}
