package provenance_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/publish/provenance"
	"github.com/layerproof/layerproof/report"
)

func statement(t *testing.T, images ...report.Image) string {
	t.Helper()
	run := &report.Run{
		Project: "sandboxes",
		Engine:  "buildkit",
		Started: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC),
		Seconds: 60,
		Images:  images,
	}

	data, err := json.Marshal(provenance.Statement(run, provenance.Subject{Repository: "registry.example:5000/agent", Digest: "sha256:aa", Report: "sha256:cc"}))
	require.NoError(t, err)
	return string(data)
}

// Policies are written against these fields, so none may go, even where it is empty.
func TestStatementHasEveryField(t *testing.T) {
	got := statement(t,
		report.Image{
			Name: "agent", Platform: "linux/amd64", Contract: "contract.yaml",
			Fingerprint: "ff", Inputs: map[string]string{"dockerfile": "dd"},
			Bases: []report.Base{
				{Ref: "base", Platform: "linux/amd64", Source: "project", Digest: "sha256:bb"},
				{Ref: "assets", Source: "replace"},
			},
		},
		report.Image{Name: "agent", Platform: "linux/arm64"},
	)

	assert.JSONEq(t, `{
		"_type": "https://in-toto.io/Statement/v1",
		"subject": [{"name": "registry.example:5000/agent", "digest": {"sha256": "aa"}}],
		"predicateType": "https://slsa.dev/provenance/v1",
		"predicate": {
			"buildDefinition": {
				"buildType": "https://github.com/layerproof/layerproof/blob/main/docs/publishing.md",
				"externalParameters": {
					"project": "sandboxes",
					"builds": [
						{"image": "agent", "platform": "linux/amd64", "contract": "contract.yaml", "fingerprint": "ff", "inputs": {"dockerfile": "dd"}},
						{"image": "agent", "platform": "linux/arm64", "contract": "", "fingerprint": "", "inputs": null}
					]
				},
				"internalParameters": {"engine": "buildkit"},
				"resolvedDependencies": [
					{"name": "base", "digest": {"sha256": "bb"}, "annotations": {"platform": "linux/amd64", "source": "project"}}
				]
			},
			"runDetails": {
				"builder": {"id": "https://github.com/layerproof/layerproof"},
				"metadata": {"startedOn": "2026-03-04T05:06:07Z", "finishedOn": "2026-03-04T05:07:07Z"},
				"byproducts": [{"name": "report.json", "digest": {"sha256": "cc"}}]
			}
		}
	}`, got)
}

func TestImageWithoutABaseHasAnEmptyListOfDependencies(t *testing.T) {
	assert.Contains(t, statement(t, report.Image{Name: "static"}), `"resolvedDependencies":[]`)
}

func TestStatementNamesTheCommitOnceAndTheWorkflowRun(t *testing.T) {
	checkout := &report.Checkout{Repository: "https://git.example/team/app", Commit: "abc", Dirty: new(true), Run: "https://ci.example/7"}
	got := statement(t, report.Image{Platform: "linux/amd64", Checkout: checkout}, report.Image{Platform: "linux/arm64", Checkout: checkout})

	var s struct {
		Predicate struct {
			BuildDefinition struct{ ResolvedDependencies json.RawMessage }
			RunDetails      struct{ Metadata struct{ InvocationID string } }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(got), &s))
	assert.Equal(t, "https://ci.example/7", s.Predicate.RunDetails.Metadata.InvocationID)
	assert.JSONEq(t,
		`[{"name": "source", "uri": "git+https://git.example/team/app", "digest": {"gitCommit": "abc"}, "annotations": {"source": "git", "dirty": true}}]`,
		string(s.Predicate.BuildDefinition.ResolvedDependencies))
}

func TestAStatementNamesItsOwnReportAndNoOther(t *testing.T) {
	ours := statement(t)
	assert.True(t, provenance.NamesReport([]byte(ours), "sha256:cc"))
	assert.False(t, provenance.NamesReport([]byte(ours), "sha256:aa"))

	otherKind := strings.Replace(ours, provenance.Predicate, "https://other.example/v1", 1)
	assert.False(t, provenance.NamesReport([]byte(otherKind), "sha256:cc"))
}

func TestMediaType(t *testing.T) {
	tests := map[string]string{
		`{"spdxVersion": "SPDX-2.3"}`: "application/spdx+json",
		`{"bomFormat": "CycloneDX"}`:  "application/vnd.cyclonedx+json",
		statement(t):                  "application/vnd.in-toto+json",
		`{"bomFormat": "other"}`:      "application/json",
		"plain text":                  "application/octet-stream",
	}
	for data, want := range tests {
		assert.Equal(t, want, provenance.MediaType([]byte(data)), data)
	}
}
