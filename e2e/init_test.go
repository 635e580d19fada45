package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatInitWritesFindsAFaultWithNoEdit(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, `
-- compose.yaml --
services:
  web: {build: web}
-- web/Dockerfile --
FROM BUSYBOX
RUN mkdir -p /var/cache/apt/archives && echo NONCE > /var/cache/apt/archives/a.deb
RUN rm -r /var/cache/apt
-- docker/data.Dockerfile --
FROM scratch
COPY compose.yaml dist /
`)

	printed := p.must("layerproof", "init")
	assert.Contains(t, printed, "wrote layerproof-contract.yaml")
	assert.Contains(t, printed, `layerproof.yaml:7: decide: docker/data.Dockerfile:2: "dist" is not in the build context`)

	p.put("dist/app", "built")
	r := p.run(1)
	assert.Len(t, r.image("data").Checks, 3)
	assert.Contains(t, r.printed, "FAIL  no package cache in any layer")

	p.edit("web/Dockerfile", "a.deb\nRUN", "a.deb &&")
	p.run(0)
}
