package e2e_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// withRegistry gives a project whose files call a registry of its own REGISTRY.
func withRegistry(t *testing.T, referrers bool, files string) (*project, *server) {
	s := newServer(referrers)
	t.Cleanup(s.Close)
	p := newProject(t, files, "REGISTRY", s.address)
	p.servers = append(p.servers, s)
	return p, s
}

// pushIndex pushes an image for each of two platforms, and an attestation. It gives their digests and the index's.
func pushIndex(t *testing.T, ref, content string) map[string]string {
	digests, index := map[string]string{}, v1.ImageIndex(empty.Index)
	for _, architecture := range []string{"amd64", "arm64", "unknown"} {
		img := imageOf(architecture, v1.Config{}, regular("which", content+" "+architecture, 0o644))
		platform := &v1.Platform{OS: map[bool]string{true: "unknown", false: "linux"}[architecture == "unknown"], Architecture: architecture}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: platform}})
		d, err := img.Digest()
		require.NoError(t, err)
		digests[architecture] = d.String()
	}
	tag, err := name.NewTag(ref)
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(tag, index))
	digests["index"], err = crane.Digest(ref)
	require.NoError(t, err)
	return digests
}

func (p *project) pin(args ...string) outcome {
	if p.dagger {
		return p.call("pin", append(args, "export", "--path=layerproof.lock")...)
	}
	return p.do("pin", args...)
}

func TestAPinHoldsWhenItsTagMoves(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml}
-- Dockerfile --
FROM REGISTRY/base:1
COPY --from=BUSYBOX /etc/group /
-- contract.yaml --
version: 1
checks:
  - base: REGISTRY/base:1
  - {budget: {layers: 1}, without_base: true}
`)
	ref := s.address + "/base:1"
	old := pushIndex(t, ref, "old")
	assert.Contains(t, p.run(2, "--locked").printed, "Dockerfile:1: "+ref+" is not in layerproof.lock")
	assert.Contains(t, p.run(2).image("app").Checks[0].Error, "is not pinned")
	p.exits(1, p.pin("--check"))
	p.exits(0, p.pin())
	lock := read(t, p.path("layerproof.lock"))
	assert.Contains(t, lock, fmt.Sprintf("  %q:\n    index: %s\n    platforms:\n      linux/amd64: %s\n      linux/arm64: %s\n", ref, old["index"], old["amd64"], old["arm64"]))
	assert.Contains(t, lock, "/busybox:1")
	p.exits(0, p.pin("--check"))

	moved, asked := pushIndex(t, ref, "new"), len(s.seen("/manifests/1"))
	base := p.run(0, "--locked").image("app").Bases[0]
	assert.Equal(t, "old "+native, p.file("app", "/which"))
	assert.Len(t, s.seen("/manifests/1"), asked, "the registry is not asked what the tag means")
	assert.Equal(t, []string{"lock", old["index"], old[native]}, []string{base.Source, base.Index, base.Digest})
	assert.Equal(t, map[string]string{ocispec.AnnotationBaseImageName: ref, ocispec.AnnotationBaseImageDigest: old[native]}, openImage(t, p.archive("app")).OCI().Manifest.Annotations)
	assert.Contains(t, p.run(2, "--locked", "--replace="+ref+"=BUSYBOX").printed, "--locked does not let")
	p.run(0)
	p.must("cp", p.archive("app"), "old.tar")
	contract := map[bool]string{true: "--contract-path=", false: "--contract="}[p.dagger] + "contract.yaml"
	p.exits(0, p.on("check", "old.tar", contract))

	p.exits(0, p.pin())
	assert.Equal(t, lock, read(t, p.path("layerproof.lock")), "only --update moves a pin")
	p.exits(0, p.pin("--update"))
	assert.Contains(t, read(t, p.path("layerproof.lock")), moved["index"])
	assert.Contains(t, p.exits(2, p.on("check", "old.tar", contract)).all(), "expected layer 1 to be that of "+ref)
	p.edit("Dockerfile", "COPY", "# COPY")
	assert.Contains(t, p.exits(1, p.pin("--check")).all(), "no Dockerfile uses "+world.address+"/busybox:1")
}

func TestADigestIsAcceptedExactlyWhenThePinnedIndexListsIt(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, "-- Dockerfile --\nFROM REGISTRY/base:1\n")
	ref := s.address + "/base:1"
	other, pinned := pushIndex(t, s.address+"/base:other", "other"), pushIndex(t, ref, "pinned")
	p.exits(0, p.pin())
	plan := func(exit int, digest string, args ...string) string {
		p.put("Dockerfile", "FROM "+strings.TrimSuffix(ref+"@"+digest, "@")+"\n")
		return p.exits(exit, p.do("plan", append(args, "--locked")...)).all()
	}
	plan(0, pinned["index"])
	plan(0, pinned[foreign], "--platform="+foreign)
	assert.Contains(t, plan(2, other[native]), "does not list it, and being in the same repository proves nothing")
	assert.Contains(t, plan(2, pinned[foreign]), "lists it for the wrong platform, linux/"+foreign)
	assert.Contains(t, plan(2, pinned["unknown"]), "is an attestation manifest")
	assert.Contains(t, plan(2, "", "--platform=riscv64"), "has no image for linux/riscv64, only for linux/amd64, linux/arm64")

	p.edit("layerproof.lock", pinned[native], other[native])
	assert.Contains(t, plan(2, ""), "layerproof.lock gives "+other[native])
	p.exits(1, p.pin("--check"))

	p.put("Dockerfile", "FROM "+ref+"@"+pinned["index"]+"\n")
	p.exits(0, p.pin("--update"))
	assert.Contains(t, plan(2, other["index"]), "changed in the Dockerfile since layerproof.lock was written")
}

const publishedProject = `
-- layerproof.yaml --
version: 1
name: published
images:
  base: {dockerfile: base, contract: base.yaml, publish: REGISTRY/base:latest}
  child: {dockerfile: child, contract: child.yaml, publish: [REGISTRY/child:1, REGISTRY/child:latest]}
-- base --
FROM scratch
ARG FLAVOUR=plain
LABEL flavour=$FLAVOUR
COPY used /
-- child --
FROM base
COPY unused /
-- used --
NONCE
-- unused --
-- base.yaml --
version: 1
checks: [{path: /used}]
-- child.yaml --
version: 1
checks: [{path: /unused}, {base: base}]
-- sbom.json --
{"spdxVersion": "SPDX-2.3"}
`

// attached gives the content of each referrer of a reference, by its type.
func attached(t *testing.T, ref string) map[string]string {
	digest, err := crane.Digest(ref)
	require.NoError(t, err)
	parsed, err := name.ParseReference(ref)
	require.NoError(t, err)
	index, err := remote.Referrers(parsed.Context().Digest(digest))
	require.NoError(t, err)
	list, err := index.IndexManifest()
	require.NoError(t, err)
	contents := map[string]string{}
	for _, d := range list.Manifests {
		artifact, err := remote.Image(parsed.Context().Digest(d.Digest.String()))
		require.NoError(t, err)
		layers, err := artifact.Layers()
		require.NoError(t, err)
		r, err := layers[0].Compressed()
		require.NoError(t, err)
		data, err := io.ReadAll(r)
		require.NoError(t, err)
		contents[d.ArtifactType] = string(data)
	}
	return contents
}

func TestPublishPushesWhatPassedAndABaseIsThenReused(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, true, publishedProject)
	p.edit("child.yaml", "/unused", "/missing")
	p.exits(1, p.do("publish"))
	assert.Empty(t, append(s.seen("PUT"), s.seen("POST")...), "the base passed, but its child did not")
	p.edit("child.yaml", "/missing", "/unused")

	published := decode[report.Run](t, p.exits(0, p.do("publish", "--attach=sbom.json", "--format=json")).stdout)
	require.Len(t, published.Published, 3)
	for i, img := range []report.Image{published.Images[0], published.Images[1], published.Images[1]} {
		digest, err := crane.Digest(published.Published[i].Ref)
		require.NoError(t, err)
		assert.Equal(t, []string{img.Digest, img.Digest}, []string{digest, published.Published[i].Digest})
	}
	writes := s.seen("PUT")
	assert.Equal(t, []string{"PUT /v2/base/manifests/latest", "PUT /v2/child/manifests/1", "PUT /v2/child/manifests/latest"}, writes[len(writes)-3:], "tags move last")
	referrers := attached(t, s.address+"/child:1")
	assert.JSONEq(t, `{"spdxVersion": "SPDX-2.3"}`, referrers["application/spdx+json"])
	assert.True(t, decode[report.Run](t, referrers["application/vnd.layerproof.report.v1+json"]).Passed)
	statement := decode[struct {
		PredicateType string
		Subject       []struct{ Digest map[string]string }
	}](t, referrers["application/vnd.in-toto+json"])
	assert.Equal(t, []string{"https://slsa.dev/provenance/v1", published.Images[1].Digest}, []string{statement.PredicateType, "sha256:" + statement.Subject[0].Digest["sha256"]})

	// A fresh clone, with a file that the base does not use edited.
	clone := p.dir + "-clone"
	p.must("cp", "-r", p.dir, clone)
	p.dir = clone
	p.put("unused", "edited")
	reuse := func(exit int, args ...string) report.Reuse {
		return *p.run(exit, append(args, "child")...).image("base").Reuse
	}
	r := p.run(0, "child")
	assert.True(t, r.image("base").Reuse.Pulled, r.image("base").Reuse.Reason)
	assert.Equal(t, published.Images[0].Digest, r.image("child").Bases[0].Digest)
	assert.Empty(t, r.image("base").Steps)
	assert.Len(t, r.image("base").Checks, 1)

	assert.Equal(t, report.Reuse{Ref: s.address + "/base:latest", Reason: "--rebuild was given"}, reuse(0, "--rebuild"))
	assert.Contains(t, reuse(0, "--build-arg=FLAVOUR=other").Reason, "argument FLAVOUR")
	p.edit("base.yaml", "{path: /used}", "{path: /used, mode: 0}")
	assert.Contains(t, reuse(1).Reason, "does not meet today's contract (path /used)")
	p.edit("base.yaml", ", mode: 0", "")
	p.put("used", "edited")
	assert.Equal(t, "changed since it was published: file used", reuse(0).Reason)
	s.intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
	assert.Contains(t, p.run(0).printed, "warning: base was built here, since its published copy could not be read")
}

func TestPublishJoinsFoldersAndUsesCredentials(t *testing.T) {
	t.Parallel()
	p, s := withRegistry(t, false, publishedProject)
	root := filepath.Dir(p.out)
	for _, architecture := range []string{"amd64", "arm64"} {
		p.out = filepath.Join(root, architecture)
		p.run(0, "--platform="+architecture)
	}
	p.out = filepath.Join(root, "joined")
	const password = "open-sesame-4711"
	s.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if user, given, _ := r.BasicAuth(); user == "me" && given == password {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	publish := func(exit int, password string, folders ...string) string {
		auth := base64.StdEncoding.EncodeToString([]byte("me:" + password))
		config := filepath.Join(root, "config.json")
		require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, s.address, auth), 0o600))
		p.env = []string{"DOCKER_CONFIG=" + root}
		args := []string{"--from=../" + folders[0], "--from=../" + folders[1]}
		if p.dagger {
			args = append(args, "--registry-config=file:"+config)
		}
		printed := p.exits(exit, p.do("publish", args...)).all()
		assert.NotContains(t, printed, password)
		assert.NotContains(t, printed, auth)
		return printed
	}
	assert.Contains(t, publish(2, "wrong-password", "amd64", "arm64"), "401 Unauthorized")
	p.must("sh", "-ec", `cd .. && cp -r arm64 swapped && cp amd64/images/child.tar swapped/images/ &&
		cp -r arm64 failed && sed -i 's/"passed": true/"passed": false/' failed/report.json`)
	assert.Contains(t, publish(2, password, "amd64", "swapped"), "the archive of child does not match the report")
	assert.Contains(t, publish(2, password, "amd64", "failed"), "its run did not pass")
	assert.Empty(t, s.seen("PUT"))

	printed := publish(0, password, "amd64", "arm64")
	uploads := len(s.seen("POST"))
	publish(0, password, "amd64", "arm64")
	for _, layer := range openImage(t, filepath.Join(root, "amd64/images/child.tar")).OCI().Manifest.Layers {
		assert.NotEmpty(t, s.seen("HEAD /v2/child/blobs/"+layer.Digest.String()))
	}
	assert.LessOrEqual(t, len(s.seen("POST"))-uploads, 12, "only the new reports and statements are uploaded again")
	s.intercept(nil)
	digest, err := crane.Digest(s.address + "/child:1")
	require.NoError(t, err)
	assert.Contains(t, printed, "published "+s.address+"/child:1@"+digest)
	for _, architecture := range []string{"amd64", "arm64"} {
		digest, err := crane.Digest(s.address+"/child:1", crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: architecture}))
		require.NoError(t, err)
		assert.Equal(t, decode[report.Run](t, read(t, root, architecture, "report.json")).Images[1].Digest, digest)
	}
	assert.True(t, p.run(0).image("base").Reuse.Pulled, "a registry without the referrers API serves for reuse too")
}

func TestAFaultyRegistryEndsInARetryOrAClearError(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "")
	type fault func(http.ResponseWriter, *http.Request, http.Handler)
	status := func(code int) fault {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
	}
	mangle := func(change func([]byte) []byte) fault {
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			maps.Copy(w.Header(), answer.Header())
			_, _ = w.Write(change(answer.Body.Bytes())) // a short write is the point
		}
	}
	drop := func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }
	cut, alter := mangle(func(b []byte) []byte { return b[:len(b)/2] }), mangle(func(b []byte) []byte { b[len(b)/2] ^= 1; return b })
	for name, c := range map[string]struct {
		request string
		fault   fault
		times   int32
		want    string // in the error, or "" for success
	}{
		"429 on a pull":           {"GET /v2/root/manifests", status(429), 2, ""},
		"503 on an upload":        {"PATCH", status(503), 2, ""},
		"a dropped upload":        {"PATCH", drop, 1, ""},
		"a download cut short":    {"GET /v2/root/blobs", cut, 2, ""},
		"500 for ever":            {"PUT /v2/child/manifests/sha256", status(500), 1000, "500 Internal Server Error"},
		"wrong bytes in a blob":   {"GET /v2/root/blobs", alter, 1000, "sha256:"},
		"a manifest that is lost": {"PUT /v2/child/manifests/sha256", status(201), 1000, "no tag was moved"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, s := withRegistry(t, true, strings.Replace(publishedProject, "FROM scratch", "FROM REGISTRY/root:1", 1))
			pushIndex(t, s.address+"/root:1", name)
			var hits atomic.Int32
			s.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if strings.HasPrefix(r.Method+" "+r.URL.Path, c.request) && hits.Add(1) <= c.times {
					c.fault(w, r, next)
				} else {
					next.ServeHTTP(w, r)
				}
			})
			o := p.do("publish")
			assert.Positive(t, hits.Load())
			s.intercept(nil)
			_, untagged := crane.Digest(s.address + "/base:latest")
			if c.want == "" {
				p.exits(0, o)
				require.NoError(t, untagged)
			} else {
				assert.Contains(t, p.exits(2, o).all(), c.want)
				require.Error(t, untagged)
			}
		})
	}
}
