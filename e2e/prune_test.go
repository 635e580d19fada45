package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnEditLeavesALargePrunedLayerItsDigest(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, prune: true}
-- Dockerfile --
FROM BUSYBOX
RUN mkdir /app && head -c 1000000 /dev/urandom > /app/large
COPY note /app/
RUN touch -d "$(cat /app/note)" /app
-- note --
2021-01-01
`)
	before := p.run(0).image("app")
	p.put("note", "2022-02-02 02:02")
	after := p.run(0).image("app")

	assert.Equal(t, before.Layers[1].Digest, after.Layers[1].Digest)
	assert.NotEqual(t, before.Layers[2].Digest, after.Layers[2].Digest)
}
