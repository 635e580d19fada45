package e2e_test

import (
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// foreignImage has BuildKit's own tools build an image, in both of its archive forms.
func foreignImage(t *testing.T) *project {
	p := newProject(t, `
-- Dockerfile --
FROM BUSYBOX
ARG VERSION=1.10
RUN mkdir /root/.npm && head -c 300000 /dev/zero > /root/.npm/blob && echo $VERSION > /version
RUN rm -rf /root/.npm
-- files.yaml --
version: 1
checks:
  - {content: /version, equals: "${{ VERSION }}"}
  - {absent: /root/.npm, scope: final}
-- all.yaml --
version: 1
include: files.yaml
checks:
  - absent: /root/.npm
  - {run: [cat, /version], stdout: {equals: "1.10"}}
`)
	p.must("buildctl", "build", "--frontend=dockerfile.v0", "--local=context=.", "--local=dockerfile=.",
		"--output=type=oci,dest=oci.tar", "--output=type=docker,name=saved,dest=docker.tar")
	return p
}

// on runs a command on one image, which is a file of the project or a reference.
func (p *project) on(command, image string, args ...string) outcome {
	if !p.dagger {
		return p.exec("layerproof", append([]string{command, image}, args...)...)
	}
	if command == "check" {
		command = "verify"
	}
	return p.call(command, append(args, map[bool]string{true: "--archive=", false: "--ref="}[filepath.Ext(image) == ".tar"]+image)...)
}

func (p *project) diff(a, b string, args ...string) outcome {
	if p.dagger {
		return p.call("diff", append(args, "--a-archive="+a, "--b-archive="+b)...)
	}
	return p.exec("layerproof", append([]string{"diff", a, b}, args...)...)
}

func TestAnImageThatWasBuiltElsewhere(t *testing.T) {
	t.Parallel()
	p := foreignImage(t)
	img, err := crane.Load(p.path("docker.tar"))
	require.NoError(t, err)
	require.NoError(t, crane.Push(img, world.address+"/elsewhere:1"))
	require.NoError(t, crane.Save(img, "crane:1", p.path("crane.tar")))
	p.must("skopeo", "copy", "oci-archive:oci.tar", "docker-archive:skopeo.tar")

	want := decode[report.Size](t, p.exits(0, p.on("size", "oci.tar", "--format=json")).stdout)
	assert.EqualValues(t, 300_000, want.Hidden)
	assert.Equal(t, "deleted-too-late", want.Advice[0].Cause)
	for _, other := range []string{"docker.tar", "crane.tar", "skopeo.tar", world.address + "/elsewhere:1"} {
		got := decode[report.Size](t, p.exits(0, p.on("size", other, "--format=json")).stdout)
		assert.Equal(t, []int64{want.Stored, want.Visible, want.Hidden}, []int64{got.Stored, got.Visible, got.Hidden}, other)
		if filepath.Ext(other) == ".tar" {
			assert.Contains(t, p.exits(0, p.diff("oci.tar", other)).stdout, "are equal")
		}
	}
	assert.Contains(t, p.exits(0, p.on("size", "oci.tar", "--files")).stdout, "3\twhiteout\t0000\t0:0\t0\t/root/.npm\t\n")

	p.exits(0, p.on("check", world.address+"/elsewhere:1", "--contract=files.yaml"))
	printed := p.exits(1, p.on("check", "docker.tar", map[bool]string{true: "--contract-path=", false: "--contract="}[p.dagger]+"all.yaml")).all()
	assert.Contains(t, printed, "FAIL  absent /root/.npm (all.yaml:4)")
	assert.Contains(t, printed, "by layer 3, RUN rm -rf /root/.npm")
	assert.Contains(t, printed, "FAIL docker.tar: 1 check failed, 3 checks passed")

	if p.dagger {
		p.exits(0, p.call("prune", "--archive=oci.tar", "export", "--path="+p.out))
	} else {
		p.exits(0, p.on("prune", "oci.tar", "--out", p.out))
	}
	pruned := decode[report.Prune](t, read(t, p.out, "prune.json"))
	assert.Equal(t, []int64{0, want.Visible}, []int64{pruned.After.Hidden, pruned.After.Visible})
	p.exits(0, p.diff("oci.tar", p.archive("pruned")))
	assert.Contains(t, p.exits(1, p.diff("oci.tar", p.archive("pruned"), "--layers")).all(), "layer   2: sha256:")
}

func TestFileChecksNeedNoEngineAndNoRoot(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "")
	p := foreignImage(t)
	p.must("sh", "-c", `cp "$(command -v layerproof)" . && chmod -R a+rX ../..`)
	nobody := func(script string) outcome {
		return p.exec("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-u", "BUILDKIT_HOST", "-u", "LAYERPROOF_CACHE", "HOME=/nonexistent", "sh", "-c", script)
	}
	assert.Contains(t, p.exits(0, nobody("gzip < docker.tar | ./layerproof check - --contract files.yaml")).stdout, "2 checks passed")
	p.must("mkdir", "-m", "777", "own")
	o := p.exits(2, nobody("LAYERPROOF_CACHE=own/cache ./layerproof run -o own/out"))
	assert.Contains(t, o.stderr, "a private buildkitd needs root")
	assert.Contains(t, o.stderr, "\n    dagger -m PATH call --source . check\n")
	assert.Contains(t, o.stderr, "install or start Docker")
}

func TestInitFindsTheImagesAndDraftsAContractThatPasses(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- base/Dockerfile --
FROM BUSYBOX
RUN mkdir /root/.npm
-- web/Dockerfile --
FROM registry.invalid/team/base:latest
COPY shared.txt /
-- shared.txt --
`)
	write := func(file string, args ...string) outcome {
		if p.dagger {
			return p.call("init", append(args, "export", "--path="+file)...)
		}
		return p.exec("layerproof", append([]string{"init"}, args...)...)
	}
	p.exits(0, write("layerproof.yaml"))
	assert.Contains(t, p.exits(2, write("layerproof.yaml")).all(), "never overwrites")
	assert.Equal(t, "base", p.run(0).image("web").Bases[0].ReplacedBy)

	p.exits(0, write("contract.yaml", "--from="+p.archive("web")))
	if p.dagger {
		p.edit("layerproof.yaml", "# contract: web/contract.yaml", "contract: contract.yaml")
	} else {
		p.edit("layerproof.yaml", "web/Dockerfile\n    contract: layerproof-", "web/Dockerfile\n    contract: ")
	}
	assert.GreaterOrEqual(t, len(p.run(0).image("web").Checks), 4)
	assert.Contains(t, read(t, p.path("contract.yaml")), "# Not met today. /root/.npm")
}
