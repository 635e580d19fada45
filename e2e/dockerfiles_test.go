package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/report"
)

func builtNames(r result) []string {
	var names []string
	for _, img := range r.Images {
		names = append(names, img.Name)
	}
	return names
}

func TestATriggerBringsInTheImagesThatItNeeds(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  child: {dockerfile: child}
  stranger: {dockerfile: stranger}
  parent: {dockerfile: parent}
  tools: {dockerfile: tools}
  spare: {dockerfile: tools}
-- parent --
FROM BUSYBOX
ONBUILD COPY --from=build /tool /tool
-- tools --
FROM scratch
COPY tool /
-- tool --
the tool
-- child --
FROM scratch AS build
COPY --from=tools /tool /tool
FROM parent
-- stranger --
FROM tools AS build
FROM WORLD/onbuild-from:1
`)
	assert.Equal(t, []string{"parent", "tools", "child"}, builtNames(p.run(0, "child")))
	assert.Equal(t, "the tool\n", p.file("child", "/tool"))

	// Here the trigger is that of a registry's image.
	assert.Equal(t, []string{"tools", "stranger"}, builtNames(p.run(0, "stranger")))
	assert.Equal(t, "the tool\n", p.file("stranger", "/tool"))
}

func TestPinFollowsTheTriggersOfThePinnedImage(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- Dockerfile --\nFROM WORLD/NONCE/parent:1\n")
	repository := p.words.Replace("WORLD/NONCE/")
	publishParent := func(needs string) {
		require.NoError(t, crane.Push(imageOf(native, v1.Config{}, regular("tool", needs, 0o644)), repository+needs))
		config := v1.Config{OnBuild: []string{"COPY --from=" + repository + needs + " /tool /tool"}}
		require.NoError(t, crane.Push(imageOf(native, config, regular("parent", "", 0o644)), repository+"parent:1"))
	}
	pin := func(args ...string) []string {
		var refs []string
		for ref := range decode[report.Pins](t, p.exits(0, p.do("pin", append(args, "--format=json")...)).stdout).Pinned {
			refs = append(refs, strings.TrimPrefix(ref, repository))
		}
		return refs
	}

	publishParent("old:1")
	assert.ElementsMatch(t, []string{"parent:1", "old:1"}, pin())

	publishParent("new:1")
	assert.ElementsMatch(t, []string{"parent:1", "old:1"}, pin())
	assert.ElementsMatch(t, []string{"parent:1", "old:1"}, pin("--check"))
	p.run(0, "--locked")
	assert.Equal(t, "old:1", p.file("app", "/tool"))

	assert.ElementsMatch(t, []string{"parent:1", "new:1"}, pin("--update"))
}

func TestBuildChecksAreWarningsUnlessTheDockerfileSaysOtherwise(t *testing.T) {
	t.Parallel()
	p := newProject(t, "-- Dockerfile --\n# check=error=false\nFROM BUSYBOX as Build\nENV A=$MISSING\n")
	places := func(found []report.Problem) []string {
		var places []string
		for _, f := range found {
			_, rule, _ := strings.Cut(f.Message, "(build check ")
			rule, _, _ = strings.Cut(rule, ")")
			places = append(places, fmt.Sprintf("%s:%d %s", f.File, f.Line, rule))
		}
		return places
	}
	want := []string{"Dockerfile:2 FromAsCasing", "Dockerfile:2 StageNameCasing", "Dockerfile:3 UndefinedVar"}

	r := p.run(0)
	assert.Equal(t, want, places(r.image("app").Warnings))
	assert.Contains(t, r.printed, "$MISSING")
	planned := decode[report.Plan](t, p.exits(0, p.do("plan", "--format=json")).stdout)
	assert.Equal(t, want, places(planned.Images[0].Warnings))

	p.edit("Dockerfile", "error=false", "error=true")
	assert.Equal(t, want, places(p.run(2).Errors))

	// Stock BuildKit fails it too, and for the same rules.
	stock := p.exec("buildctl", "build", "--frontend=dockerfile.v0", "--local=context=.", "--local=dockerfile=.")
	require.NotZero(t, stock.exit)
	_, rules, _ := strings.Cut(stock.stderr, "lint violation found for rules: ")
	rules, _, _ = strings.Cut(rules, "\n")
	assert.ElementsMatch(t, []string{"FromAsCasing", "StageNameCasing", "UndefinedVar"}, strings.Split(rules, ", "))
}

func TestABaseServesALaterVariantOfItsPlatform(t *testing.T) {
	t.Parallel()
	variant := map[string]string{"amd64": "linux/amd64/v2", "arm64": "linux/arm64/v8.1"}[native]
	p := newProject(t, `
-- layerproof.yaml --
version: 1
replace: {saved.example/base:1: ./saved.tar}
images:
  base: {dockerfile: base, platforms: [linux/NATIVE]}
  on-project: {dockerfile: on-project, platforms: [VARIANT]}
  on-registry: {dockerfile: base, platforms: [VARIANT]}
  on-archive: {dockerfile: on-archive, platforms: [VARIANT]}
-- base --
FROM BUSYBOX
COPY base /
-- on-project --
FROM base
COPY on-project /
-- on-archive --
FROM saved.example/base:1
COPY on-archive /
`, "NATIVE", native, "VARIANT", variant)
	require.NoError(t, crane.Save(imageOf(native, v1.Config{}, regular("saved", "", 0o644)), "saved.example/base:1", p.path("saved.tar")))

	r := p.run(0)
	assert.Equal(t, []string{"base", "on-project", "on-registry", "on-archive"}, builtNames(r))
	for _, name := range builtNames(r)[1:] {
		assert.Equal(t, variant, oci.FormatPlatform(openImage(t, p.archive(name)).OCI().Platform()), name)
	}
}

func TestARefusedDownloadGivesItsStatusAndItsURL(t *testing.T) {
	t.Parallel()
	files := newServer(false)
	defer files.Close()
	files.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/forbidden") {
			http.Error(w, "not for you", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})

	p := newProject(t, `
-- layerproof.yaml --
version: 1
images:
  checked: {dockerfile: checked}
  forbidden: {dockerfile: forbidden}
  unchecked: {dockerfile: unchecked}
-- checked --
FROM scratch
ADD --checksum=SUM FOLDER/checked /
-- forbidden --
FROM scratch
ADD --checksum=SUM FOLDER/forbidden /
-- unchecked --
FROM scratch
ADD FOLDER/unchecked /
`, "SUM", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(t.TempDir()))), "FOLDER", files.URL+"/a/long/way/down")
	p.servers = append(p.servers, files)

	r := p.run(2)
	for name, status := range map[string]string{"checked": "status 404", "forbidden": "status 403", "unchecked": "status 404"} {
		failure := r.image(name).Error
		require.NotNil(t, failure, name)
		assert.Equal(t, 2, failure.Line, name)
		assert.Contains(t, failure.Message, status, name)
		assert.Contains(t, failure.Message, files.URL+"/a/long/way/down/"+name)
		assert.NotContains(t, failure.Message, "mismatch", name)
	}
}

func TestImagesExportToOneCacheFolderAtOnce(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, "-- Dockerfile --\nFROM BUSYBOX\nARG NAME\nCOPY <<EOF /name\n$NAME\nEOF\n")
	project := "version: 1\nimages:\n"
	var want []string
	for i := range 5 {
		project += fmt.Sprintf("  image%d: {dockerfile: Dockerfile, args: {NAME: name%d}}\n", i, i)
		want = append(want, fmt.Sprintf("layerproof-image%d-%s", i, native))
	}
	p.put("layerproof.yaml", project)

	// In later rounds every step is cached, so the exports come at the same moment.
	for range 3 {
		folder := filepath.Join(t.TempDir(), "layers")
		p.run(0, "--cache-to=type=local,mode=max,dest="+folder, "--cache-from=type=local,src="+folder)

		var tags []string
		for _, manifest := range decode[ocispec.Index](t, read(t, folder, "index.json")).Manifests {
			tags = append(tags, manifest.Annotations[ocispec.AnnotationRefName])
		}
		assert.ElementsMatch(t, want, tags)

		blobs, err := os.ReadDir(filepath.Join(folder, "blobs", "sha256"))
		require.NoError(t, err)
		for _, blob := range blobs {
			assert.Equal(t, blob.Name(), fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, folder, "blobs", "sha256", blob.Name())))))
		}
	}
}

func TestAStageOfTheMostLayersBuilds(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	t.Parallel()
	p := newProject(t, "-- Dockerfile --\nFROM BUSYBOX\n"+strings.Repeat("RUN echo >> /count\n", limits.StageLayers-1))

	p.run(0)
	assert.Len(t, p.file("app", "/count"), limits.StageLayers-1)
}
