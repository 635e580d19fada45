package e2e_test

import (
	"crypto/rand"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// runWithSecret gives the secret "token" a value, and runs.
func (p *project) runWithSecret(want int, value string, args ...string) result {
	p.t.Helper()
	p.env = []string{"TOKEN_VALUE=" + value}
	return p.run(want, append(args, "--secret=id=token,env=TOKEN_VALUE")...)
}

func TestALeakStillFailsOnceTheSecretHasChanged(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  direct: {dockerfile: direct}
  copied: {dockerfile: copied}
  unseen: {dockerfile: unseen}
-- direct --
FROM BUSYBOX
RUN --mount=type=secret,id=token cp /run/secrets/token /direct # NONCE
-- copied --
FROM BUSYBOX AS build
RUN --mount=type=secret,id=token,env=TOKEN echo $TOKEN > /copied # NONCE
FROM scratch
COPY --from=build /copied /
-- unseen --
FROM BUSYBOX
RUN --mount=type=secret,id=token cp /run/secrets/token /unseen # NONCE
RUN false
`)
	first := p.runWithSecret(2, rand.Text())
	assert.Contains(t, first.image("direct").Error.Message, `the secret "token" into /direct`)
	assert.Equal(t, 4, first.image("copied").Error.Line)
	assert.Contains(t, first.image("unseen").Error.Message, "exit code 1")

	// The third image failed before its layers were searched.
	p.edit("unseen", "RUN false", "RUN true")
	second := p.runWithSecret(2, rand.Text())
	for _, name := range []string{"direct", "copied", "unseen"} {
		assert.Equal(t, report.Ran, second.step(name, 2).Status, name)
		require.NotNil(t, second.image(name).Error, name)
		assert.Contains(t, second.image(name).Error.Message, `the secret "token" into /`+name)
		assert.NoFileExists(t, p.archive(name))
	}
}

func TestASecretsStepIsCachedUntilARebuild(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- Dockerfile --
FROM BUSYBOX
RUN touch /before # NONCE
RUN --mount=type=secret,id=token wc -c < /run/secrets/token > /length # NONCE
COPY notes.txt /
RUN echo postgres > /user
-- notes.txt --
We use postgres.
`)
	first := p.runWithSecret(0, "postgres")

	rotated := p.runWithSecret(0, "a longer password")
	assert.Equal(t, report.Cached, rotated.step("app", 3).Status)
	assert.Equal(t, first.image("app").Digest, rotated.image("app").Digest)

	rebuilt := p.runWithSecret(0, "a longer password", "--rebuild")
	assert.Equal(t, report.Cached, rebuilt.step("app", 2).Status)
	assert.Equal(t, report.Ran, rebuilt.step("app", 3).Status)
	assert.Equal(t, "17\n", p.file("app", "/length"))
	assert.Empty(t, rebuilt.image("app").Warnings)
	assert.Len(t, openImage(t, p.archive("app")).Layers()[2], 1, "the salt leaves nothing in the layer")

	after := p.runWithSecret(0, rand.Text())
	assert.Equal(t, rebuilt.image("app").Digest, after.image("app").Digest, "the next run keeps what was rebuilt")
}

func TestNoCacheIsExportedFromABuildThatLeaked(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- Dockerfile --\nFROM BUSYBOX\nRUN --mount=type=secret,id=token cp /run/secrets/token /kept # NONCE\n")
	folder := t.TempDir()
	caches := []string{"--cache-to=type=local,mode=max,dest=" + folder, "--cache-to=type=registry,mode=max,ref=WORLD/leaky-layers"}
	exported := func() []string {
		blobs, err := filepath.Glob(filepath.Join(folder, "blobs", "*", "*"))
		require.NoError(t, err)
		return blobs
	}

	assert.Contains(t, p.runWithSecret(2, rand.Text(), caches...).printed, `the secret "token" into /kept`)
	assert.Empty(t, exported())
	assert.Empty(t, world.seen("/leaky-layers/"))

	p.edit("Dockerfile", "cp /run/secrets/token", "touch")
	p.runWithSecret(0, rand.Text(), caches...)
	assert.NotEmpty(t, exported())
	assert.NotEmpty(t, world.seen("PUT /v2/leaky-layers/manifests/"))
}
