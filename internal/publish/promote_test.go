package publish_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// attachByHand gives an image a referrer, as anyone who can push could.
func attachByHand(t *testing.T, ref string, artifact registry.Artifact) {
	client := registry.New(registry.Options{Keychain: authn.NewMultiKeychain()})
	target, err := client.Resolve(t.Context(), ref)
	require.NoError(t, err)
	require.NoError(t, client.Attach(t.Context(), ref, target.Descriptor, artifact))
}

func TestPromotionKeepsTheDigestAndEveryReferrer(t *testing.T) {
	t.Parallel()
	onEachRegistry(t, func(t *testing.T, start func() *server) {
		s := start()
		staging := s.address + "/staging"
		ref := stage(t, staging, twoPlatforms("one")...)
		_, digest, _ := strings.Cut(ref, "@")

		// An SBOM with a signature of its own, and a signature under the tag that cosign 2 used.
		attachByHand(t, ref, registry.Artifact{Type: "application/spdx+json", Data: []byte("sbom")})
		subjects := []string{digest}
		for referrer, content := range referrers(t, staging, digest) {
			if content == "sbom" {
				attachByHand(t, staging+"@"+referrer, registry.Artifact{Type: "text/plain", Data: []byte("its signature")})
				subjects = append(subjects, referrer)
			}
		}
		oldSignature := ":" + strings.Replace(digest, ":", "-", 1) + ".sig"
		img, err := random.Image(16, 1)
		require.NoError(t, err)
		require.NoError(t, crane.Push(img, staging+oldSignature))

		withAPI, immutable := serve(t, inProcess(true)), start()
		immutable.immutable = true
		repositories := []string{staging, s.address + "/release", withAPI.address + "/app", immutable.address + "/team/app"}
		var tags []string
		for _, repository := range repositories {
			tags = append(tags, repository+":1.4")
		}

		for range 2 { // the second time changes nothing, and succeeds
			run, err := promote(t, ref, pipeline.PromoteOptions{Options: options(t, tags...)})
			require.NoError(t, err)
			require.Len(t, run.Published, len(tags))
			assert.Empty(t, run.Images[0].Warnings)
			subjects = append(subjects, run.Images[1].Digest)
		}
		assert.Empty(t, s.seen("PATCH /v2/release/"), "within a registry, blobs are mounted and not sent")

		for _, repository := range repositories {
			assert.Equal(t, digest, digestOf(t, repository+":1.4"))
			assert.Equal(t, digestOf(t, staging+oldSignature), digestOf(t, repository+oldSignature))
			for _, subject := range subjects {
				want := referrers(t, staging, subject)
				require.NotEmpty(t, want)
				assert.Equal(t, want, referrers(t, repository, subject))
			}

			tag, err := name.NewTag(repository + ":1.4")
			require.NoError(t, err)
			index, err := remote.Index(tag)
			require.NoError(t, err)
			require.NoError(t, validate.Index(index, validate.Fast))
		}
	})
}

func TestPromotionIsEarnedOnEveryPlatform(t *testing.T) {
	t.Parallel()
	s := serve(t, inProcess(false))
	target := s.address + "/release:1"

	// bare pushes an image without attachments, and gives it a report that was changed.
	bare := func(content string, change func(*report.Run)) string {
		opts := pipeline.PublishOptions{Options: options(t, s.address+"/app"), NoTags: true, NoAttachments: true}
		run, err := publish(t, opts, twoPlatforms(content)...)
		require.NoError(t, err)

		ref := s.address + "/app@" + run.Published[0].Digest
		if change != nil {
			change(run)
			attachByHand(t, ref, registry.Artifact{Type: build.ReportType, Data: imagetest.JSON(run)})
		}
		return ref
	}
	failed := []report.Check{{Status: report.Pass}, {Status: report.Fail}}

	for i, test := range []struct {
		change func(*report.Run)
		want   string
	}{
		{nil, "no report is attached to that digest"},
		{func(r *report.Run) { r.Version = 99 }, "no report is attached to that digest"},
		{func(r *report.Run) { r.Passed = false }, "did not pass"},
		{func(r *report.Run) { r.Images[1].Checks = failed }, "did not pass"},
		{func(r *report.Run) { r.Images[1].Checks = nil }, "no check was made of app on linux/arm64"},
		{func(r *report.Run) { r.Images = r.Images[:1] }, "its report says nothing of the manifest"},
		{func(r *report.Run) { r.Images[1].Digest = r.Images[0].Digest }, "its report says nothing of the manifest"},
		{func(r *report.Run) {
			r.Images[0].Checks = []report.Check{{Kind: "platforms", Status: report.Pass}}
			r.Images[0].Platforms = []string{"linux/amd64", "linux/arm64", "linux/riscv64"}
		}, "must have the platforms"},
	} {
		ref := bare(strings.Repeat("x", i), test.change)
		_, err := promote(t, ref, pipeline.PromoteOptions{Options: options(t, target)})
		require.ErrorContains(t, err, test.want)
	}
	assert.Empty(t, s.seen("/v2/release/"))

	_, err := promote(t, bare("unchanged", func(*report.Run) {}), pipeline.PromoteOptions{Options: options(t, target)})
	require.NoError(t, err)
}

func TestPromotionChecksAgainWithAContract(t *testing.T) {
	t.Parallel()
	s := serve(t, inProcess(true))
	ref := stage(t, s.address+"/app", twoPlatforms("one")...)
	withCheck := func(check string) (*report.Run, error) {
		dir := imagetest.WriteFiles(t, t.TempDir(), map[string]string{"c.yaml": "version: 1\nchecks: [" + check + "]\n"})
		return promote(t, ref, pipeline.PromoteOptions{Options: options(t, s.address+"/app:1"), Contract: filepath.Join(dir, "c.yaml")})
	}

	run, err := withCheck("{path: /amd64}")
	require.NoError(t, err)
	assert.Equal(t, []report.Status{report.Pass, report.Fail}, []report.Status{run.Images[0].Status, run.Images[1].Status})
	assert.False(t, run.Passed)

	run, err = withCheck("{path: /amd64, when: {platform: linux/amd64}}")
	require.NoError(t, err)
	assert.Equal(t, report.Error, run.Images[1].Status, "nothing was checked on arm64")
	requireNoTag(t, s.address+"/app:1")

	run, err = withCheck("{path: /file}, {platforms: [linux/amd64, linux/arm64]}")
	require.NoError(t, err)
	assert.Len(t, run.Images[1].Checks, 2)
	assert.Equal(t, ref, s.address+"/app@"+digestOf(t, s.address+"/app:1"))
}

func TestPromotionMovesNoTagUntilEveryCopyIsWhole(t *testing.T) {
	t.Parallel()
	source, picky := serve(t, inProcess(true)), serve(t, inProcess(false))
	picky.onlyImages = true
	ref := stage(t, source.address+"/app", twoPlatforms("one")[0])
	opts := pipeline.PromoteOptions{Options: options(t, source.address+"/app:1", picky.address+"/app:1")}

	_, err := promote(t, ref, opts)
	require.ErrorContains(t, err, "give --no-attachments if it takes only images; no tag was moved")
	requireNoTag(t, source.address+"/app:1")

	opts.NoAttachments = true
	_, err = promote(t, ref, opts)
	require.NoError(t, err)
	assert.Equal(t, ref, source.address+"/app@"+digestOf(t, picky.address+"/app:1"))
}

func TestAHalfNamedSignerIsRefusedAndNotIgnored(t *testing.T) {
	t.Parallel()
	repository := serve(t, inProcess(true)).address + "/app"
	ref := stage(t, repository, twoPlatforms("one")[0])

	for _, test := range []struct{ key, identity, issuer, want string }{
		{identity: "me", want: "go together"},
		{issuer: "https://issuer.example", want: "go together"},
		{key: "env://KEY", identity: "me", want: "give either"},
		{key: "missing.pub", want: "--verify-key names no file"},
		{key: "env://KEY", want: "needs cosign"},
	} {
		opts := pipeline.PromoteOptions{Options: options(t, repository+":1")}
		opts.Environment.Cosign = "/missing/cosign"
		opts.VerifyKey = test.key
		opts.VerifyIdentity = test.identity
		opts.VerifyIssuer = test.issuer

		_, err := promote(t, ref, opts)
		require.ErrorContains(t, err, test.want)
	}
	requireNoTag(t, repository+":1")
}

func TestPromotionTakesADigestAndWholeReferences(t *testing.T) {
	t.Parallel()
	repository := serve(t, inProcess(true)).address + "/app"
	run, err := publish(t, pipeline.PublishOptions{Options: options(t, repository+":main")}, twoPlatforms("one")...)
	require.NoError(t, err)
	ref := repository + "@" + run.Published[0].Digest

	_, err = promote(t, repository+":main", pipeline.PromoteOptions{Options: options(t, repository+":1")})
	require.ErrorContains(t, err, "today "+repository+":main is "+ref)
	_, err = promote(t, ref, pipeline.PromoteOptions{Options: options(t)})
	require.ErrorContains(t, err, "promote needs --tag")

	// Had the lone word been taken, the unknown digest would still keep the test from any other registry.
	_, err = promote(t, repository+"@sha256:"+strings.Repeat("0", 64), pipeline.PromoteOptions{Options: options(t, "1.4")})
	require.ErrorContains(t, err, "--tag 1.4 names no repository")

	_, err = promote(t, repository+":main@"+run.Published[0].Digest, pipeline.PromoteOptions{Options: options(t, repository+":1")})
	require.NoError(t, err)
}
