package pipeline_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/workspace"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func TestACommandTakesItsFolderVariablesAndClockFromTheEnvironment(t *testing.T) {
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{
		"contracts/app.yaml": "version: 1\nchecks:\n  - absent: /${{ NAME }}\n  - base: localhost/base:1\n",
		"layerproof.yaml":    "version: 1\nimages: {app: {dockerfile: Dockerfile}}\n",
		"Dockerfile":         "FROM scratch\n",
	})
	it.WriteFiles(t, filepath.Join(dir, "image"), it.Layout(t, it.New(it.Layer{it.File("shipped", "x")}).OCI(t)))

	now := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	env := workspace.ProcessEnvironment()
	env.Dir = dir
	env.Now = func() time.Time { return now }
	env.Variable = func(name string) (string, bool) { return "shipped", name == "NAME" }

	result, err := pipeline.Check(t.Context(), "image", "contracts/app.yaml", pipeline.Options{
		Out:         "out",
		Vars:        []string{"NAME"},
		Replace:     []string{"localhost/base:1=./image"},
		Environment: env,
	})
	require.NoError(t, err)
	require.Empty(t, result.Errors)

	assert.Equal(t, now, result.Started)
	assert.FileExists(t, filepath.Join(dir, "out", "report.json"))

	checks := result.Images[0].Checks
	require.Len(t, checks, 2)
	assert.Equal(t, "contracts/app.yaml", checks[0].File, "a report names the contract as it was given")
	assert.Equal(t, report.Fail, checks[0].Status)
	assert.Equal(t, report.Pass, checks[1].Status)
}
