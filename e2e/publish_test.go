package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

func TestAnImageWithoutAContractIsPublishedWithAWarningOrRefused(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, publishedProject)
	p.edit("layerproof.yaml", "contract: child.yaml, ", "")
	p.run(0)
	p.must("mv", p.out, "../built")

	for _, args := range [][]string{{"--require-contract"}, {"--require-contract", "--from=../built"}} {
		assert.Contains(t, p.exits(2, p.do("publish", args...)).all(), "child has no contract, and --require-contract was given")
	}
	assert.Empty(t, s.seen("PUT"))

	printed := p.exits(0, p.do("publish")).all()
	assert.Contains(t, printed, "child has no contract, so it is published unchecked")
	assert.NotContains(t, printed, "base has no contract")
	assert.NotEmpty(t, s.seen("PUT /v2/child/manifests/latest"))
}

// chainOfBases has a base of a base, whose fingerprint rests on that of the first.
const chainOfBases = `
-- layerproof.yaml --
version: 1
images:
  root: {dockerfile: root, publish: REGISTRY/root:latest}
  base: {dockerfile: base, publish: REGISTRY/base:latest}
  child: {dockerfile: child}
-- root --
FROM scratch
COPY used /
-- base --
FROM root
LABEL base=yes
-- child --
FROM base
-- used --
committed
`

func TestAFileSavedDuringPublishPreventsReuse(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "") // Dagger builds from a copy, which nobody can save to
	p, s := withRegistry(t, true, chainOfBases)

	// The registry is first asked for the published copy, once the fingerprint has been taken.
	var save sync.Once
	s.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		save.Do(func() { assert.NoError(t, os.WriteFile(p.path("used"), []byte("half done\n"), 0o644)) })
		next.ServeHTTP(w, r)
	})
	assert.Contains(t, p.exits(0, p.do("publish")).stdout, "used changed during the build")
	require.Equal(t, "half done\n", p.file("root", "/used"))

	p.put("used", "committed\n")
	r := p.run(0)
	assert.Equal(t, "changed since it was published: file used", r.image("root").Reuse.Reason)
	assert.False(t, r.image("base").Reuse.Pulled)
	assert.Equal(t, "committed\n", p.file("child", "/used"))
}

func TestAnAddWithoutAChecksumPreventsReuse(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, strings.Replace(chainOfBases, "COPY used /", "ADD http://REGISTRY/tool /tool", 1))
	s.serve("/tool", []byte("old"))
	p.exits(0, p.do("publish"))

	s.serve("/tool", []byte("newer"))
	assert.Contains(t, p.run(0).image("base").Reuse.Reason, "the ADD at root:2 has no --checksum")
	assert.Equal(t, "newer", p.file("child", "/tool"))

	p.edit("root", "ADD", "ADD --checksum="+digest.FromString("newer").String())
	p.exits(0, p.do("publish"))
	assert.True(t, p.run(0).image("base").Reuse.Pulled)
}

func TestOnlyFoldersThatBelongTogetherAreJoined(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, `
-- layerproof.yaml --
version: 1
images:
  base: {dockerfile: base}
  app: {dockerfile: app, platforms: [linux/amd64, linux/arm64], publish: REGISTRY/app:1}
-- base --
FROM scratch
COPY shared /
-- app --
FROM base
ARG TARGETARCH FLAVOUR
COPY tool-$TARGETARCH /tool
-- shared --
NONCE
-- tool-amd64 --
x86
-- tool-arm64 --
ARM
`)
	root := filepath.Dir(p.out)
	build := func(out string, args ...string) {
		p.out = filepath.Join(root, out)
		p.run(0, args...)
		p.out = filepath.Join(root, "joined")
	}
	publish := func(exit int, args ...string) string {
		return p.exits(exit, p.do("publish", append(args, "--from=../amd64")...)).all()
	}

	build("amd64", "--platform=amd64")
	build("arm64", "--platform=arm64")
	p.edit("app", "/tool", "/other")
	p.put("shared", "edited")
	build("edited", "--platform=arm64", "--build-arg=FLAVOUR=other")

	assert.Contains(t, publish(2), "no folder has app for linux/arm64")
	refusal := publish(2, "--from=../edited", "app")
	assert.Contains(t, refusal, "have app from different sources: argument FLAVOUR, the Dockerfile;")
	assert.Contains(t, refusal, "have base from different sources: file shared;")
	assert.Empty(t, s.seen("PUT"))

	assert.NotContains(t, publish(0, "--from=../arm64"), "older Layerproof")
	_, err := crane.Digest(s.address + "/app:1")
	require.NoError(t, err)
	publish(0, "--platform=amd64")

	released := decode[report.Run](t, read(t, root, "amd64/report.json"))
	for i := range released.Images {
		released.Images[i].Sources = nil
		released.Images[i].Platforms = nil
	}
	data, err := json.Marshal(released)
	require.NoError(t, err)
	p.put("../amd64/report.json", string(data))
	assert.Contains(t, publish(0), "was written by an older Layerproof")
}
