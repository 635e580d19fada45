package e2e_test

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/report"
)

func TestAComposeFileIsBuilt(t *testing.T) {
	t.Parallel()
	token := rand.Text()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
name: shop
import: compose.yaml
images:
  web: {contract: web/contract.yaml}
-- .env --
GREETING=hello
TOKEN=THE_TOKEN
-- compose.yaml --
name: shop
include: [parts/base/stack.yaml]
services:
  web:
    extends: {file: parts/common.yaml, service: labelled}
    build:
      context: web
      args: [GREETING]
      additional_contexts: {parent: "service:base", assets: shared/assets, tools: "docker-image://BUSYBOX"}
      secrets: [token]
  db: {image: postgres}
secrets:
  token: {environment: TOKEN}
-- compose.override.yaml --
services:
  web:
    build: {target: release}
-- parts/common.yaml --
services:
  labelled:
    build: {labels: {team: shop}}
-- parts/base/.env --
WHO=included
-- parts/base/stack.yaml --
services:
  base:
    build:
      dockerfile_inline: |
        FROM BUSYBOX
        COPY stack.yaml /
        RUN echo ${WHO} > /who # NONCE
-- shared/assets/logo --
a logo
-- web/Dockerfile --
FROM scratch AS assets
COPY absent /logo

FROM parent AS release
ARG GREETING
COPY --from=assets /logo /
COPY --from=tools /bin/busybox /tool
RUN --mount=type=secret,id=token,required=true echo $GREETING $(wc -c < /run/secrets/token) > /greeting

FROM release
RUN false
-- web/contract.yaml --
version: 1
checks:
  - base: base
  - {content: /logo, contains: a logo}
`, "THE_TOKEN", token)

	r := p.run(0)
	assert.Len(t, r.Images, 2)
	assert.Len(t, r.image("web").Checks, 2)
	assert.Equal(t, "included\n", p.file("web", "/who"))
	assert.Equal(t, "hello 26\n", p.file("web", "/greeting"))
	assert.Equal(t, "shop", openImage(t, p.archive("web")).OCI().Config.Config.Labels["team"])
	assert.Contains(t, p.must("tar", "-xOf", p.archive("web"), "manifest.json"), `"shop-web:latest"`)
	assert.NotContains(t, r.printed, token)
}

func TestBakesJSONIsBuilt(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
import: docker-bake.json
replace:
  registry.invalid/root:1: BUSYBOX
-- docker-bake.json --
{
  "group": {"default": {"targets": ["one", "two"]}},
  "target": {
    "first": {"args": {"WHO": "first"}, "contexts": {"parent": "docker-image://registry.invalid/root:1"}},
    "second": {"args": {"WHO": "second"}, "contexts": {"parent": "docker-image://BUSYBOX"}},
    "one": {"args": {"WHO": "one"}, "contexts": {"parent": "target:first"}, "tags": ["WORLD/NONCE/one:1"], "annotations": ["team=shop"]},
    "two": {"args": {"WHO": "two"}, "contexts": {"parent": "target:second"}}
  }
}
-- Dockerfile --
FROM parent
ARG WHO
RUN echo $WHO >> /chain # NONCE
`)

	// Each image has its own meaning for one name.
	r := p.run(0)
	assert.Equal(t, "first\none\n", p.file("one", "/chain"))
	assert.Equal(t, "second\ntwo\n", p.file("two", "/chain"))
	assert.Equal(t, []string{p.words.Replace("WORLD/NONCE/one:1")}, r.image("one").Publish)
	assert.Equal(t, "shop", openImage(t, p.archive("one")).OCI().Manifest.Annotations["team"])

	// A child's fingerprint follows the base that its context names.
	p.edit("docker-bake.json", `"WHO": "first"`, `"WHO": "changed"`)
	assert.NotEqual(t, r.image("one").Fingerprint, p.run(0, "one").image("one").Fingerprint)
}

func TestAServiceDoesNotCaptureTheImageOfItsName(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, `
-- layerproof.yaml --
version: 1
import: compose.yaml
-- compose.yaml --
services:
  redis: {build: .}
-- Dockerfile --
FROM redis
`)

	// A stand-in would hide the difference, and --locked shows which image is meant without asking a registry.
	assert.Contains(t, p.exits(2, p.do("plan", "--locked")).all(), "redis:latest is not in layerproof.lock")
}

func TestAnImportedNetworkHolds(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, `
-- layerproof.yaml --
version: 1
import: compose.yaml
-- compose.yaml --
services:
  app: {build: {network: host}}
-- Dockerfile --
FROM BUSYBOX
RUN wget -q -O /reached http://INSIDE/v2/ # NONCE
`)
	assert.Contains(t, p.exits(2, p.do("plan")).all(), "Dockerfile:2: the step needs your leave; give --allow network.host")

	p.edit("compose.yaml", "host", "none")
	assert.Equal(t, report.Failed, p.run(2).step("app", 2).Status)

	p.edit("compose.yaml", "none", "default")
	p.run(0)
}

func TestImportedSSHKeysAreForwarded(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, `
-- layerproof.yaml --
version: 1
import: compose.yaml
-- compose.yaml --
services:
  app: {build: {ssh: [default, deploy=key]}}
-- Dockerfile --
FROM BUSYBOX
RUN --mount=type=ssh,id=deploy,required=true test -S $SSH_AUTH_SOCK # NONCE
`)
	p.env = []string{"SSH_AUTH_SOCK="}
	p.must("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	p.run(0)

	p.edit("Dockerfile", "id=deploy,", "")
	assert.Contains(t, p.run(2).printed, "Dockerfile:2: the step needs an SSH agent, and SSH_AUTH_SOCK is not set")
}
