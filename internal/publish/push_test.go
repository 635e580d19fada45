package publish_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

func TestImmutableTagsTakeTheSameImageAgainAndNoOther(t *testing.T) {
	t.Parallel()
	onEachRegistry(t, func(t *testing.T, start func() *server) {
		s := start()
		s.immutable = true
		repository := s.address + "/app"
		opts := pipeline.PublishOptions{Options: options(t, repository+":1")}

		first, err := publish(t, opts, twoPlatforms("one")...)
		require.NoError(t, err)
		assert.Empty(t, s.seen("GET /v2/app/manifests/"), "publishing counts against no pull limit")
		assert.Empty(t, first.Images[0].Warnings)
		lists := s.seen("PUT /v2/app/manifests/sha256-")
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(lists))), len(lists), "no list is written twice")

		digest := digestOf(t, repository+":1")
		before := referrers(t, repository, digest)
		assert.Len(t, before, 2)
		assert.Len(t, referrers(t, repository, first.Images[1].Digest), 2)

		again, err := publish(t, opts, twoPlatforms("one")...)
		require.NoError(t, err)
		assert.Equal(t, []report.Published{{Name: "app", Ref: repository + ":1", Digest: digest}}, again.Published)
		if len(lists) > 0 {
			assert.Equal(t, before, referrers(t, repository, digest))
			require.NotEmpty(t, again.Images[0].Warnings)
			assert.Contains(t, again.Images[0].Warnings[0].Message, "keeps its earlier attachments")
		} else {
			assert.Len(t, referrers(t, repository, digest), 4)
		}

		_, err = publish(t, opts, twoPlatforms("two")...)
		require.ErrorContains(t, err, "that tag is on "+digest+", so give another if tags are immutable")
	})
}

func TestPublishingAgainKeepsTheEarlierAttachments(t *testing.T) {
	t.Parallel()
	onEachRegistry(t, func(t *testing.T, start func() *server) {
		repository := start().address + "/app"
		stage(t, repository, twoPlatforms("one")...)
		_, digest, _ := strings.Cut(stage(t, repository, twoPlatforms("one")...), "@")

		assert.Len(t, referrers(t, repository, digest), 4)
		requireNoTag(t, repository+":latest")
	})
}

func TestARegistryThatTakesOnlyImagesHasAWayRound(t *testing.T) {
	t.Parallel()
	onEachRegistry(t, func(t *testing.T, start func() *server) {
		s := start()
		s.onlyImages = true
		opts := pipeline.PublishOptions{Options: options(t, s.address+"/app:1")}

		_, err := publish(t, opts, twoPlatforms("one")...)
		require.ErrorContains(t, err, "(MANIFEST_INVALID); it took the image but not an attachment, so give --no-attachments")
		requireNoTag(t, s.address+"/app:1")

		opts.NoAttachments = true
		run, err := publish(t, opts, twoPlatforms("one")...)
		require.NoError(t, err)
		assert.Equal(t, digestOf(t, s.address+"/app:1"), run.Published[0].Digest)
	})
}

func TestTheIndexHasTheAnnotationsThatAllPlatformsShare(t *testing.T) {
	t.Parallel()
	repository := serve(t, inProcess(true)).address + "/app"
	platforms := twoPlatforms("one")
	for i := range platforms {
		platforms[i].annotations = map[string]string{"source": "here", "created": platforms[i].architecture, ocispec.AnnotationBaseImageName: "base"}
	}

	data, err := crane.Manifest(stage(t, repository, platforms...))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"source": "here"}, decode[ocispec.Index](t, data).Annotations)

	platforms[1].checks = []report.Check{{Kind: "annotations", Status: report.Pass, File: "c.yaml", Line: 3}}
	_, err = publish(t, pipeline.PublishOptions{Options: options(t, repository)}, platforms...)
	require.ErrorContains(t, err, "c.yaml:3: the platforms of app differ in the annotation created")
}

func TestAFolderWithoutAWorkflowRunGetsThatOfItsPublisher(t *testing.T) {
	t.Parallel()
	repository := serve(t, inProcess(true)).address + "/app"
	variables := map[string]string{"GITHUB_SERVER_URL": "https://git.example", "GITHUB_REPOSITORY": "team/shop", "GITHUB_RUN_ID": "7", "GITHUB_RUN_ATTEMPT": "2"}
	opts := pipeline.PublishOptions{Options: options(t, repository)}
	opts.Environment.Variable = func(name string) (string, bool) { return variables[name], true }

	run, err := publish(t, opts, twoPlatforms("one")...)
	require.NoError(t, err)
	attached := strings.Join(slices.Collect(maps.Values(referrers(t, repository, run.Published[0].Digest))), "")
	assert.Contains(t, attached, `"invocationId": "https://git.example/team/shop/actions/runs/7/attempts/2"`)
}

func TestOptionsThatCannotHoldAreRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	s := serve(t, inProcess(true))

	for want, change := range map[string]func(*pipeline.PublishOptions){
		"leaves no place for --sign":       func(o *pipeline.PublishOptions) { o.Sign, o.NoAttachments = true, true },
		"give the annotations to the runs": func(o *pipeline.PublishOptions) { o.Annotations = []string{"a=b"} },
		"no signature to verify":           func(o *pipeline.PublishOptions) { o.VerifyKey = "cosign.pub" },
		"--since has no effect":            func(o *pipeline.PublishOptions) { o.Since = []string{s.address + "/app:0"} },
		"--sign-key names no file":         func(o *pipeline.PublishOptions) { o.SignKey = "missing.key" },
		"without the transparency log":     func(o *pipeline.PublishOptions) { o.Sign, o.NoTransparencyLog = true, true },
		"--sign needs cosign":              func(o *pipeline.PublishOptions) { o.SignKey = "env://KEY" },
	} {
		opts := pipeline.PublishOptions{Options: options(t, s.address+"/app:1")}
		opts.Environment.Cosign = "/missing/cosign"
		change(&opts)

		_, err := publish(t, opts, twoPlatforms("one")...)
		require.ErrorContains(t, err, want)
	}
	assert.Empty(t, s.seen(""))
}
