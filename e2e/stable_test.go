package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

// stableProject installs six packages of 100 kB, whose content follows from their versions. Each build runs that anew.
const stableProject = `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, layers: stable, publish: REGISTRY/app}
-- Dockerfile --
FROM BUSYBOX
RUN --mount=type=bind,target=/mnt sh /mnt/install.sh
RUN rm -r /cache && echo 1 > /node_modules/a/patch
COPY main.js /
-- install.sh --
for package in a:1 b:2 c:3 d:4 e:5 f:6; do
  name=${package%:*} version=${package#*:}
  mkdir -p /node_modules/$name /cache
  echo "{\"name\": \"$name\", \"version\": \"$version\"}" > /node_modules/$name/package.json
  awk "BEGIN { srand($version); for (i = 0; i < 12500; i++) printf \"%08d\", rand() * 99999999 }" > /node_modules/$name/index.js
done
echo NONCE > /cache/download
-- main.js --
main
`

func TestStableLayersCostWhatChanged(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, stableProject)
	p.exits(0, p.do("publish"))

	// The step runs again, and writes the same files at another time.
	p.edit("install.sh", "/cache/download", "/cache/again")
	same := p.run(0).image("app")
	assert.Equal(t, s.address+"/app:latest", same.Update.Since)
	assert.Zero(t, same.Update.ChainBytes)
	assert.Zero(t, same.Size.Hidden)

	p.edit("install.sh", "c:3", "c:7")
	r := p.run(0)
	update := r.image("app").Update
	require.Len(t, update.Packages, 1)
	assert.Equal(t, "c", update.Packages[0].Name)
	assert.Less(t, update.Bytes, int64(60_000))
	assert.Equal(t, []int64{2, 5}, []int64{*r.step("app", 3).Bytes, *r.step("app", 4).Bytes})

	before := len(s.seen("PATCH /v2/app/blobs/"))
	p.exits(0, p.do("publish"))
	uploads := len(s.seen("PATCH /v2/app/blobs/")) - before
	assert.Positive(t, uploads)
	assert.LessOrEqual(t, uploads, 5, "the package, the config and the attachments")
}

func TestStableLayersHaveTheSameFilesAndBlameTheSameLines(t *testing.T) {
	t.Parallel()
	p, _ := withRegistry(t, true, stableProject)
	p.write(`
-- layerproof.yaml --
version: 1
images:
  plain: {dockerfile: Dockerfile}
  app: {dockerfile: Dockerfile, layers: stable, max_layers: 2, contract: contract.yaml}
-- contract.yaml --
version: 1
checks:
  - absent: [/node_modules/a/index.js, /node_modules/a/patch, /main.js]
`)
	assertLines := func(img report.Image) {
		lines := map[string]string{}
		for _, f := range img.Checks[0].Findings {
			lines[f.Path] = fmt.Sprint(f.Origin.File, ":", f.Origin.Line)
		}
		assert.Equal(t, map[string]string{"/node_modules/a/index.js": "Dockerfile:2", "/node_modules/a/patch": "Dockerfile:3", "/main.js": "Dockerfile:4"}, lines)
	}

	app := p.run(1).image("app")
	assert.Len(t, app.Layers, 2)
	assertLines(app)
	p.must("layerproof", "diff", p.archive("plain"), p.archive("app"))

	checked := p.exec("layerproof", "check", p.archive("app"), "--contract=contract.yaml", "--format=json")
	assertLines(decode[report.Run](t, checked.stdout).Images[0])

	size := decode[report.Size](t, p.must("layerproof", "size", p.archive("app"), "--format=json"))
	stored := map[int]int64{}
	for _, line := range size.Lines[1:] {
		stored[line.Line] = line.Stored
	}
	assert.Equal(t, map[int]int64{2: 6 * 100_030, 3: 2, 4: 5}, stored)

	// An image that was built elsewhere gets the same layers.
	out := t.TempDir()
	p.must("layerproof", "prune", p.archive("plain"), "--base="+p.words.Replace("BUSYBOX"), "--layers=stable", "--max-layers=2", "-o", out)
	pruned := openImage(t, filepath.Join(out, "images/pruned.tar"))
	assert.Equal(t, app.Layers[1].Digest, pruned.LayerSizes()[1].Digest)
}

// The digest is that of a tar stream with known bytes, so both engines, and every later release, must arrive at it.
func TestStableLayersAreTheSameEverywhere(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, layers: stable}
-- Dockerfile --
FROM BUSYBOX
COPY --chmod=755 b /srv/
COPY --chmod=755 --chown=7:7 a /srv/
-- a --
a
-- b --
b
`)
	p.run(0)

	const year2000 = 946684800
	want := it.Layer{it.Dir("srv").At(year2000), it.File("srv/a", "a\n").Mode(0o755).Owner(7, 7).At(year2000), it.File("srv/b", "b\n").Mode(0o755).At(year2000)}
	assert.Equal(t, it.New(want).Config.RootFS.DiffIDs, openImage(t, p.archive("app")).OCI().Config.RootFS.DiffIDs[1:])
}

func TestAStableBaseLeavesRoomForItsChildren(t *testing.T) {
	t.Parallel()
	p, _ := withRegistry(t, true, stableProject)
	p.write(`
-- layerproof.yaml --
version: 1
images:
  base: {dockerfile: Dockerfile, layers: stable}
  child: {dockerfile: child, layers: stable, max_layers: 9}
-- child --
FROM base
RUN cp -r /node_modules /tmp/
`)
	alone := p.run(0, "base").image("base")
	r := p.run(0)
	assert.Equal(t, alone.Digest, r.image("base").Digest)
	assert.Len(t, alone.Layers, 3)

	child := r.image("child").Layers
	assert.Equal(t, alone.Layers, child[:3])
	assert.Len(t, child, 9)

	p.edit("layerproof.yaml", "max_layers: 9", "max_layers: 2")
	assert.Contains(t, p.run(2).image("child").Error.Message, "the base has 2 layers, which leaves no room")
}

func TestPackageManagersWorkOnStableLayers(t *testing.T) {
	if testing.Short() {
		t.Skip("this installs the package managers")
	}
	t.Parallel()

	const prefix = "/stable"
	servePackages(t, prefix)
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  base: {dockerfile: base, layers: stable}
  child: {dockerfile: child, layers: stable}
  last: {dockerfile: last}
-- base --
FROM ROOT_IMAGE
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3-venv node-corepack ca-certificates
RUN python3 -m venv /venv && corepack npm@11.6.0 install --global --force --no-fund --no-audit npm@11.6.0
RUN mkdir /app && cd /app && echo 'word = "old"' > edited.py && python3 -m compileall .
-- child --
FROM base
RUN apt-get install -qq --no-install-recommends hello && hello && test -z "$(dpkg --verify hello python3-venv nodejs | grep -v /usr/share/)"
RUN /venv/bin/pip install --index-url INDEX/simple --trusted-host INSIDE greet && npm install --global --registry INDEX greet && greet
RUN sed -i s/old/new/ /app/edited.py
-- last --
FROM child
RUN /venv/bin/python -v -c 'import json, email.message, greet, pip._internal.cli.main' 2> /log
RUN cd /app && python3 -c 'import edited; print(edited.word)' > /word
`, "ROOT_IMAGE", debianImage(t), "INDEX", "http://"+world.inside()+prefix)

	// The module cannot see the host's certificates, and npm's download may need them.
	p.put("host.crt", read(t, "/etc/ssl/certs/ca-certificates.crt"))
	p.run(0, "--ca-bundle="+p.path("host.crt"))

	log := p.file("last", "/log")
	assert.Greater(t, strings.Count(log, ".pyc matches "), 100)
	assert.NotContains(t, log, "is stale")
	assert.Equal(t, "new\n", p.file("last", "/word"), "an edit of the same size must not pass for the file that was compiled")
}
