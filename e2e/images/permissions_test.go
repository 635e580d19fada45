package images_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

func TestOnlyALegacyBaseIsRepaired(t *testing.T) {
	dir := checkout(t)
	// The step mounts this folder, so it cannot come from the cache, and has a time and a log.
	write(t, dir, "openclaw/state/salt", rand.Text())
	migration := stateStage
	migration.Contract = "legacy-base/migrated.yaml"

	empty := stateStage.on(t, holds, built(t, "base"), dir, t.TempDir())
	legacy := migration.on(t, holds, built(t, "legacy"), dir, t.TempDir())
	// The same files again, now in the current layout.
	current := migration.on(t, holds, legacy, dir, t.TempDir())

	const config, fixture = 1_000, 14_000 // at most and at least, in bytes
	assert.Less(t, preparation(t, "empty", empty, "no repair needed"), int64(config))
	assert.Less(t, preparation(t, "current", current, "no repair needed"), int64(config))
	assert.Greater(t, preparation(t, "legacy", legacy, "migrated, and repaired"), int64(fixture))
}

// preparation logs what the step report says of the step that prepares the state, and gives the bytes that it stored.
func preparation(t *testing.T, layout string, img image, wantLog string) int64 {
	t.Helper()
	assert.Contains(t, read(t, img.out, img.Log), wantLog)
	i := slices.IndexFunc(img.Steps, func(s report.Step) bool { return strings.Contains(s.Instruction, "prepare.py") })
	require.GreaterOrEqual(t, i, 0, "no step runs prepare.py")
	step := img.Steps[i]
	require.Equal(t, report.Ran, step.Status)
	t.Logf("%s base: %s:%d took %.2f s and stored %d bytes", layout, step.File, step.Line, *step.Seconds, *step.Bytes)
	return *step.Bytes
}

func TestOpenClawRunsOnALegacyBase(t *testing.T) {
	current := built(t, "openclaw")
	openclaw := recipe{Dockerfile: "openclaw/Dockerfile", Contract: "openclaw/contract.yaml"}
	img := openclaw.on(t, holds, built(t, "legacy"), checkout(t), t.TempDir())
	assert.Len(t, img.Checks, len(current.Checks))
}

func TestALinkInTheLegacyTreeStopsTheBuild(t *testing.T) {
	if testing.Short() {
		t.Skip("`make test-images` runs this")
	}
	for link, instructions := range map[string]string{
		".openclaw-data":             "RUN mv .openclaw-data elsewhere && ln -s elsewhere .openclaw-data",
		".openclaw-data/credentials": "RUN ln -s /etc .openclaw-data/credentials",
		".openclaw-data/.dangling":   "RUN ln -s /nowhere .openclaw-data/.dangling",
	} {
		t.Run(link, func(t *testing.T) {
			dir := checkout(t)
			base := child(t, dir, instructions).on(t, holds, built(t, "legacy"), dir, t.TempDir())
			img := stateStage.on(t, notDone, base, dir, t.TempDir())
			require.NotNil(t, img.Error)
			assert.Contains(t, img.Error.Excerpt, "/sandbox/"+link+" is a symlink")
		})
	}
}
