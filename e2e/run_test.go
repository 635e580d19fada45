package e2e_test

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

func TestAChildIsBuiltOnItsBaseAndCachedNextTime(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
name: two-images
images:
  child: {dockerfile: child.Dockerfile, contract: contract.yaml}
  base: {dockerfile: base.Dockerfile}
-- base.Dockerfile --
FROM BUSYBOX AS helper
RUN head -c 5000 /dev/zero > /scrap # NONCE
FROM BUSYBOX
RUN sleep 2 # NONCE
RUN --mount=from=helper,target=/mnt head -c 1234 /mnt/scrap > /kept
-- child.Dockerfile --
FROM base
COPY note /
RUN cp /note /copy
-- note --
hello
-- unused --
-- contract.yaml --
version: 1
checks:
  - run: [cat, /proc/sys/kernel/random/uuid]
    stdout: {contains: never}
  - path: /kept
    size: 1234
`)
	first := p.run(1)
	assert.Equal(t, "two-images", first.Project)
	assert.Equal(t, report.Ran, first.step("base", 4).Status)
	assert.GreaterOrEqual(t, *first.step("base", 4).Seconds, 2.0)
	assert.Nil(t, first.step("base", 2).Bytes, "a stage that does not ship has no bytes")
	assert.EqualValues(t, 1234, *first.step("base", 5).Bytes)
	assert.Equal(t, first.image("base").Size.Stored, *first.step("child", 1).Bytes)
	assert.Equal(t, report.Pass, first.image("child").Checks[1].Status, "a failure stops no other check")
	for _, name := range []string{"report.md", "report.html", "junit.xml", "logs/base.log"} {
		assert.NotEmpty(t, read(t, p.out, name))
	}
	base, child := openImage(t, p.archive("base")).OCI(), openImage(t, p.archive("child")).OCI()
	assert.Equal(t, base.Manifest.Layers, child.Manifest.Layers[:3])
	assert.Equal(t, first.image("child").Digest, child.Descriptor.Digest.String())
	assert.Equal(t, first.image("base").Digest, child.Manifest.Annotations[ocispec.AnnotationBaseImageDigest])
	assert.Contains(t, p.must("skopeo", "inspect", "docker-archive:"+p.archive("child")+":child:latest"), child.Config.RootFS.DiffIDs[4].String())
	assert.Contains(t, p.must("skopeo", "inspect", "oci-archive:"+p.archive("child")), first.image("child").Digest)

	p.put("unused", "an edit that no step reads")
	second := p.run(1)
	for i, img := range second.Images {
		assert.Equal(t, first.Images[i].Digest, img.Digest)
		for _, s := range img.Steps {
			if !strings.HasPrefix(s.Instruction, "FROM") {
				assert.Equal(t, report.Cached, s.Status, s.Instruction)
			}
		}
	}
	probed := func(r result) string { return r.image("child").Checks[0].Findings[0].Output }
	assert.Len(t, probed(second), 36)
	assert.NotEqual(t, probed(first), probed(second), "the probe must run again")

	p.put("note", "edited, and longer")
	third := p.run(1, "--compression=zstd", "--tag=child=team/child:2", "--label=child:tier=top")
	assert.Equal(t, report.Cached, third.step("base", 4).Status)
	assert.Equal(t, "edited, and longer", p.file("child", "/copy"))
	child = openImage(t, p.archive("child")).OCI()
	assert.Equal(t, ocispec.MediaTypeImageLayerZstd, child.Manifest.Layers[4].MediaType)
	assert.Equal(t, map[string]string{"tier": "top"}, child.Config.Config.Labels)
	assert.Contains(t, p.must("tar", "-xOf", p.archive("child"), "manifest.json"), `"RepoTags":["team/child:2"]`)
}

func TestAnEditOfTheSameSizeAndTimeIsNoticed(t *testing.T) {
	t.Parallel()
	p := newProject(t, "-- Dockerfile --\nFROM scratch\nCOPY note /\n")
	for _, content := range []string{"one", "two"} {
		p.put("note", content)
		require.NoError(t, os.Chtimes(p.path("note"), longAgo, longAgo))
		// Dagger's own upload misses such an edit before the module is called. This is the way round it that the manual gives.
		p.env = []string{"XDG_STATE_HOME=" + t.TempDir()}
		r := p.run(0)
		assert.Equal(t, content, p.file("app", "/note"))
		assert.Contains(t, r.printed, "no contract was checked")
	}
}

func TestACacheThatIsDeletedTooLateIsBlamedOnBothLines(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  late: {dockerfile: late, contract: contract.yaml}
  dangling: {dockerfile: dangling, contract: contract.yaml}
  pruned: {dockerfile: late, contract: contract.yaml, prune: true}
-- late --
FROM BUSYBOX
RUN mkdir /root/.npm /app && head -c 200000 /dev/urandom | tee /app/kept > /root/.npm/blob
RUN rm -rf /root/.npm
RUN chown -R app /app
-- dangling --
FROM BUSYBOX
RUN ln -s /nowhere /root/.npm
RUN rm /root/.npm
-- contract.yaml --
version: 1
checks:
  - absent: /root/.npm
`)
	r := p.run(1)
	for name, found := range map[string]string{"late": "a folder of 200.0 kB", "dangling": "a symlink to /nowhere"} {
		f := r.image(name).Checks[0].Findings[0]
		assert.Equal(t, []any{"/root/.npm", found, 2, 2, 3, 3}, []any{f.Path, f.Found, f.Origin.Layer, f.Origin.Line, f.HiddenBy.Layer, f.HiddenBy.Line})
	}
	assert.Regexp(t, `FAIL  absent /root/.npm \(contract.yaml:3\) — 4 layers, \d+ paths, 1 matched\n.*\n.*layer 2, late:2 RUN mkdir.*\n.*layer 3, late:3 RUN rm`, r.printed)
	assert.EqualValues(t, 400_000, r.image("late").Size.Hidden)

	pruned := r.image("pruned")
	assert.Equal(t, report.Pass, pruned.Status, "the contract is about what ships")
	assert.Zero(t, pruned.Size.Hidden)
	assert.Equal(t, r.image("late").Layers[0].Digest, pruned.Layers[0].Digest)
	require.Len(t, pruned.Pruned, 2)
	assert.Equal(t, []int64{2, 200_000, 4, 200_000}, []int64{int64(pruned.Pruned[0].Line), pruned.Pruned[0].Bytes, int64(pruned.Pruned[1].Line), pruned.Pruned[1].Bytes})
	assert.Empty(t, differences(t, openImage(t, p.archive("late")), openImage(t, p.archive("pruned"))).Paths)
}

func TestMistakesAreReportedTogetherBeforeAnythingIsBuilt(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  fine: {dockerfile: fine, contract: contract.yaml}
  lost: {dockerfile: nowhere/Dockerfile}
  hen: {dockerfile: hen, contxt: .}
  egg: {dockerfile: egg}
  odd: {dockerfile: odd}
  slip: {dockerfile: slip}
-- fine --
FROM BUSYBOX
RUN wget http://INSIDE/was-built
-- hen --
FROM egg
-- egg --
# the line after this one
FROM hen
-- odd --
# syntax=example.invalid/other/frontend
FROM scratch
-- slip --
FROM scratch
COPPY a b
-- contract.yaml --
version: 1
checks:
  - path: /a
    onwer: root
`)
	r := p.run(2)
	for _, want := range []string{
		`layerproof.yaml:4: the Dockerfile "nowhere/Dockerfile" cannot be read`, `layerproof.yaml:5: unknown key "contxt" (did you mean "context"?)`,
		`contract.yaml:4: unknown key "onwer" (did you mean "owner"?)`, "egg:2: the images are built on each other in a cycle: hen → egg → hen",
		`odd:1: the frontend "example.invalid/other/frontend" cannot be used`, "slip:2: ", ">    2 | COPPY a b",
	} {
		assert.Contains(t, r.printed, want)
	}
	assert.Len(t, r.Errors, 6)
	assert.Empty(t, r.Images)
	assert.Empty(t, world.seen("/was-built"))
}

func TestAFailedBuildLeavesItsLogItsTimingsAndItsState(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  broken: {dockerfile: broken}
  child: {dockerfile: child}
  other: {dockerfile: other}
  killed: {dockerfile: killed}
  altered: {dockerfile: altered}
-- broken --
FROM BUSYBOX
ENV STATE=set
RUN echo before > /before # NONCE
RUN seq 3000 && touch /during && sleep 1 && echo the reason >&2 && exit 7
RUN echo never
-- child --
FROM broken
-- other --
FROM BUSYBOX
RUN touch /other
-- killed --
FROM BUSYBOX
RUN sh -c 'kill -9 $$'; exit $?
-- altered --
FROM scratch
ADD --checksum=sha256:0000000000000000000000000000000000000000000000000000000000000000 http://WORLD/files/altered /
`)
	world.serve("/files/altered", []byte("other bytes"))
	for _, before := range []report.StepStatus{report.Ran, report.Cached} {
		r := p.run(2, "--keep-failed")
		failure := r.image("broken").Error
		assert.Equal(t, []any{"broken", 4}, []any{failure.File, failure.Line})
		assert.Contains(t, failure.Message, "exit code 7")
		assert.Contains(t, failure.Message, "--caches off")
		assert.Contains(t, failure.Excerpt, "the reason")
		assert.NotContains(t, failure.Excerpt, "\n100\n")
		assert.Contains(t, read(t, p.out, r.image("broken").Log), "\n100\n")
		assert.Equal(t, []report.StepStatus{before, report.Failed, report.Stopped}, []report.StepStatus{r.step("broken", 3).Status, r.step("broken", 4).Status, r.step("broken", 5).Status})
		assert.NotNil(t, r.step("broken", 4).Seconds)
		assert.Nil(t, r.step("broken", 5).Seconds)
		assert.Contains(t, r.image("child").Error.Message, "not built, since broken")
		assert.Contains(t, r.image("killed").Error.Message, "exit code 137")
		assert.Regexp(t, `(digest|checksum) mismatch`, r.image("altered").Error.Message)
		assert.Equal(t, 2, r.image("altered").Error.Line)
		assert.Equal(t, report.Pass, r.image("other").Status)
		assert.NoFileExists(t, p.archive("broken"))
	}
	kept := openImage(t, filepath.Join(p.out, "failed/broken.tar"))
	assert.Equal(t, "before\n", fileOf(t, kept, "/before"))
	assert.Empty(t, kept.Tree().Glob("/during"))
	assert.Contains(t, kept.OCI().Config.Config.Env, "STATE=set")
}

// Each step waits for the others through a cache mount, so the build ends only if all three run at once.
func TestIndependentStagesAndImagesBuildInParallel(t *testing.T) {
	newProject(t, `
-- layerproof.yaml --
version: 1
images:
  one: {dockerfile: one}
  two: {dockerfile: two}
-- one --
FROM BUSYBOX AS a
RUN MEET a
FROM BUSYBOX
RUN MEET b
COPY --from=a /etc/group /
-- two --
FROM BUSYBOX
RUN MEET c
`, "MEET", `--mount=type=cache,id=`+time.Now().Format("150405.000")+`,target=/m timeout 120 sh -c 'touch /m/$0; until [ $(ls /m | wc -l) = 3 ]; do sleep 0.1; done'`).run(0)
}

func TestProxiesAndCertificatesReachStepsButNotTheImage(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- Dockerfile --
FROM BUSYBOX
RUN echo "proxy=$HTTPS_PROXY,$https_proxy" && grep -c BEGIN "$SSL_CERT_FILE" && cmp "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS" && cat "$SSL_CERT_FILE" # NONCE
RUN env > /etc/environment
`)
	tls := httptest.NewTLSServer(nil)
	defer tls.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tls.Certificate().Raw}))
	bundle := filepath.Join(t.TempDir(), "extra.pem")
	require.NoError(t, os.WriteFile(bundle, []byte(certificate), 0o600))
	args := []string{"--ca-bundle=" + bundle}
	if p.dagger {
		args = append(args, "--proxy=HTTPS_PROXY=http://proxy.invalid:3128")
	} else {
		p.env = []string{"HTTPS_PROXY=http://proxy.invalid:3128"}
	}
	r := p.run(0, args...)
	log := read(t, p.out, "logs/app.log")
	assert.Contains(t, log, "proxy=http://proxy.invalid:3128,http://proxy.invalid:3128\n")
	assert.Contains(t, log, certificate)
	img := openImage(t, p.archive("app"))
	assert.Empty(t, img.Layers()[1], "the first RUN wrote nothing")
	assert.Equal(t, []string{"PATH=/usr/local/bin:/usr/bin:/bin"}, img.OCI().Config.Config.Env)
	assert.NotContains(t, string(img.OCI().RawConfig), "proxy.invalid")
	require.Len(t, r.image("app").Warnings, 1)
	assert.Contains(t, r.image("app").Warnings[0].Message, "/etc/environment names /dev/")
}

func TestASecretAppearsInNoLayerLogOrReport(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  careful: {dockerfile: careful, secrets: {kept: {file: kept.txt}}}
  careless: {dockerfile: careless}
  linked: {dockerfile: linked}
-- kept.txt --
from-a-file-9f8e7d
-- careful --
FROM BUSYBOX
RUN --mount=type=secret,id=kept --mount=type=secret,id=given,env=GIVEN cat /run/secrets/kept && echo "is $GIVEN" && echo ${#GIVEN} > /length # NONCE
-- careless --
FROM BUSYBOX
RUN --mount=type=secret,id=given,required=true cp /run/secrets/given /leak
RUN rm /leak
-- linked --
FROM BUSYBOX
RUN ln -s "$npm_config_cache" /shortcut
`)
	assert.Contains(t, p.run(2).printed, `careless:2: the step needs the secret "given"`)
	p.env = []string{"VALUE=from-a-variable-1a2b3c"}
	r := p.run(2, "--secret=id=given,env=VALUE")
	assert.Equal(t, "22\n", p.file("careful", "/length"))
	assert.Contains(t, read(t, p.out, "logs/careful.log"), "is ***\n")
	assert.Contains(t, r.image("careless").Error.Message, `wrote the value of the secret "given" into /leak`)
	assert.NoFileExists(t, p.archive("careless"))
	assert.Contains(t, r.image("linked").Error.Message, "/shortcut is a symlink to /dev/")
	assert.NotRegexp(t, "9f8e7d|1a2b3c", r.printed)
	assert.Equal(t, 1, p.exec("grep", "-rE", "9f8e7d|1a2b3c", p.out).exit)
}

func TestAnSSHAgentIsForwarded(t *testing.T) {
	t.Parallel()
	p := newProject(t, "-- Dockerfile --\nFROM BUSYBOX\nRUN --mount=type=ssh,required=true test -S $SSH_AUTH_SOCK && touch /reached # NONCE\n")
	assert.Contains(t, p.run(2).printed, "Dockerfile:2: the step needs an SSH agent")
	socket := filepath.Join(scratch, "agent")
	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
	require.NoError(t, agent.Start())
	require.Eventually(t, func() bool { _, err := os.Stat(socket); return err == nil }, time.Minute, 10*time.Millisecond)
	p.run(0, map[bool]string{true: "--ssh=", false: "--ssh=default="}[p.dagger]+socket)
	assert.Empty(t, p.file("app", "/reached"))
}

func TestPlatformsGiveOneIndexAndAVerdictEach(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  base: {dockerfile: base}
  app: {dockerfile: app, contract: contract.yaml, platforms: [linux/amd64, linux/arm64]}
-- base --
FROM --platform=$BUILDPLATFORM BUSYBOX AS tools
ARG TARGETARCH
RUN echo $TARGETARCH > /arch && printf '\177ELF no machine runs this' > /program && chmod 755 /program
FROM scratch
COPY --from=tools /arch /program /
-- app --
FROM base
COPY contract.yaml /
-- contract.yaml --
version: 1
checks:
  - content: /arch
    equals: ${{ TARGETARCH }}
  - run: [/program]
    when: {platform: FOREIGN}
`, "FOREIGN", foreign)
	r := p.run(2)
	require.Len(t, r.Images, 4)
	for _, img := range r.Images {
		if img.Name != "app" {
			continue
		}
		assert.Equal(t, report.Pass, img.Checks[0].Status)
		if img.Platform == "linux/"+native {
			assert.Len(t, img.Checks, 1)
		} else {
			assert.Equal(t, report.Error, img.Checks[1].Status)
			assert.Contains(t, img.Checks[1].Error, "install emulation")
		}
	}
	index := decode[ocispec.Index](t, p.must("skopeo", "inspect", "--raw", "oci-archive:"+p.archive("app")))
	require.Len(t, index.Manifests, 2)
	assert.Equal(t, []string{"linux/amd64", "linux/arm64"}, []string{oci.FormatPlatform(*index.Manifests[0].Platform), oci.FormatPlatform(*index.Manifests[1].Platform)})

	p.write("-- base --\nFROM BUSYBOX\n")
	assert.Contains(t, p.run(2).printed, "base:1: "+world.address+"/busybox:1 is the manifest for linux/"+native+", not for linux/"+foreign)
	require.NoError(t, tarball.WriteToFile(p.path("other.tar"), nil, imageOf(foreign, v1.Config{}, regular("file", "", 0o644))))
	assert.Contains(t, p.run(2, "--replace=BUSYBOX=other.tar", "base").printed, "it has no image for linux/"+native)
}

func TestAStandInIsShownAndAStepSeesItsArgumentAsWritten(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- Dockerfile --
# syntax=docker/dockerfile:1
ARG BASE=registry.invalid/team/base:7
FROM $BASE
ARG BASE
RUN echo $BASE > /base
`)
	img, err := crane.Pull(world.address + "/busybox:1")
	require.NoError(t, err)
	require.NoError(t, crane.Save(img, "any:1", p.path("saved.tar")))
	r := p.run(0, "--replace=registry.invalid/team/base:7=saved.tar")
	assert.Equal(t, "registry.invalid/team/base:7\n", p.file("app", "/base"))
	assert.Contains(t, r.printed, "uses registry.invalid/team/base:7, replaced by saved.tar")
}

func TestPlanBuildsNothingAndSaysWhyAToolIsLeftAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  app:
    dockerfile: Dockerfile
    caches: {go: off, custom: {ccache: {env: CCACHE_DIR}}, stages: {tools: off}}
-- Dockerfile --
FROM BUSYBOX AS tools
RUN wget http://INSIDE/planned
FROM BUSYBOX
ENV npm_config_cache=/own
RUN --mount=from=tools,target=/mnt true
`)
	plan := decode[report.Plan](t, p.exits(0, p.do("plan", "--format=json")).stdout).Images[0]
	assert.Empty(t, world.seen("/planned"))
	assert.Equal(t, world.address+"/busybox:1", plan.Bases[0].Ref)
	var tools []string
	for _, m := range plan.Mounts {
		tools = append(tools, m.Tool)
		assert.Equal(t, []int{5}, m.Lines)
	}
	assert.Equal(t, []string{"node-gyp", "electron", "yarn", "pip", "uv", "node", "ccache"}, tools)
	assert.Equal(t, []report.LeftAlone{{Tool: "npm", Line: 5, Reason: "the Dockerfile sets npm_config_cache"}}, plan.LeftAlone)

	p.edit("Dockerfile", "ENV", "COPY missing.txt /\nENV")
	assert.Regexp(t, `Dockerfile:4: "missing.txt" is not in the build context(?s:.*)>    4 \| COPY missing.txt /`, p.exits(2, p.do("plan")).all())
	p.edit("Dockerfile", "COPY missing.txt /", "RUN --network=host true")
	want := map[bool]string{true: "Dockerfile:4: Dagger has no way to give a step the host's network", false: "Dockerfile:4: the step needs your leave; give --allow network.host"}
	assert.Contains(t, p.exits(2, p.do("plan")).all(), want[p.dagger])
}
