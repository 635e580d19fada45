package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

const releasedProject = `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml, publish: [REGISTRY/app:1, REGISTRY/app:latest]}
-- Dockerfile --
FROM BUSYBOX
RUN head -c 1000 /dev/urandom > /data
-- contract.yaml --
version: 1
checks:
  - budget: {update: 20kB, layers: 9}
  - {name: alone, budget: {update: 1MB}}
`

func TestAnUpdateIsMeasuredFromWhatWasPublished(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, releasedProject)

	// Nobody has the first release, so only the limits on its update are skipped.
	first := p.run(0).image("app")
	assert.Nil(t, first.Update)
	require.Len(t, first.Checks, 1)
	assert.Equal(t, "2 layers of 9", first.Checks[0].Evidence)
	require.Len(t, first.Skipped, 2)
	assert.Contains(t, first.Skipped[0].Reason, "is still empty")
	p.exits(0, p.do("publish"))

	// The new version's tag does not exist yet, so the next reference is the release.
	p.edit("layerproof.yaml", "app:1", "app:2")
	p.edit("Dockerfile", "1000", "50000")
	second := p.run(1).image("app")
	assert.Equal(t, s.address+"/app:latest", second.Update.Since)
	assert.Equal(t, first.Digest, second.Update.SinceDigest)
	assert.Equal(t, second.Layers[1].Download, second.Update.Bytes)
	assert.Equal(t, 2, second.Update.Lines[0].Line)
	assert.Equal(t, []report.Status{report.Fail, report.Pass}, []report.Status{second.Checks[0].Status, second.Checks[1].Status})
	assert.Equal(t, 2, second.Checks[0].Findings[0].Origin.Line)

	// With other tags in the repository, a missing one is no first release.
	p.edit("layerproof.yaml", "app:latest", "app:stable")
	unknown := p.run(2).image("app")
	assert.Regexp(t, "has other tags; .* --since app=IMAGE", unknown.Checks[0].Error)
	assert.Empty(t, unknown.Skipped)

	require.NoError(t, crane.Tag(s.address+"/app:1", "old"))
	assert.Equal(t, s.address+"/app:old", p.run(1, "--since="+s.address+"/app:old").image("app").Update.Since)
}

func TestARegistryThatCannotTellIsNoFirstRelease(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, releasedProject)

	// A server that is no registry answers 404 to everything.
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
		s.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasPrefix(r.URL.Path, "/v2/app/") {
				w.WriteHeader(status)
				return
			}
			next.ServeHTTP(w, r)
		})

		img := p.run(2).image("app")
		assert.Contains(t, img.Checks[0].Error, "--since app=IMAGE", status)
		assert.Empty(t, img.Skipped, status)
	}
}

func TestTheLastRunsArchiveCanBeTheRelease(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- Dockerfile --\nFROM BUSYBOX\nRUN seq 10000 > /same && echo 1 > /version\n")
	p.run(0)

	p.edit("Dockerfile", "echo 1", "echo 2")
	img := p.run(0, "--since="+p.archive("app")).image("app")
	assert.Equal(t, img.Layers[1].Download, img.Update.Bytes)
	assert.InEpsilon(t, img.Update.Bytes, *img.Update.Unchanged, 0.01)
	assert.Equal(t, img.Digest, openImage(t, p.archive("app")).OCI().Descriptor.Digest.String())
}

func TestAComparisonHoldsBToItsBudgetSinceA(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml}
-- Dockerfile --
FROM BUSYBOX
ARG BYTES=1
RUN head -c $BYTES /dev/urandom > /data
-- contract.yaml --
version: 1
checks:
  - budget: {update: 20kB}
`)

	printed := p.exits(1, p.do("compare", ".", ".", "--b-build-arg=BYTES=50000", "--runs=1", "--format=json")).stdout
	img := decode[report.Comparison](t, printed).Images[0]
	assert.InEpsilon(t, 50_000, img.Update.Bytes, 0.1)
	assert.Len(t, img.ContractA.Skipped, 1)
	assert.Equal(t, report.Fail, img.ContractB.Status)
}
