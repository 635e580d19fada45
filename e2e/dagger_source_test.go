package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

// fromRepository calls the module from a git repository, with no flags but those given.
func (p *project) fromRepository(args ...string) outcome {
	p.t.Helper()
	return p.inWorkspace(append([]string{"call"}, args...)...)
}

func TestTheManualsExportDoesNotShipInTheNextImage(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, copiesEverything+"-- .dockerignore --\n.git\n")
	p.out = p.path("out")

	for range 3 {
		p.exits(0, p.fromRepository("report", "export", "--path=out"))
		assert.ElementsMatch(t, []string{".dockerignore", "Dockerfile", "note"}, p.shipped())
	}
}

func TestAContextAboveTheProjectIsFoundOrTheSourceToGiveIsNamed(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, `
-- images/layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, context: .., contract: contract.yaml}
-- images/Dockerfile --
FROM scratch
COPY src /app
-- images/contract.yaml --
version: 1
checks: [{content: /app/note, equals: above}]
-- src/note --
above
`)

	assert.Contains(t, p.exits(0, p.fromRepository("check")).stdout, "1 check passed")
	assert.Contains(t, p.exits(1, p.fromRepository("--source=images", "check")).stderr, "--source . --file images/layerproof.yaml")
	p.exits(0, p.fromRepository("--source=.", "--file=images/layerproof.yaml", "check"))
}

// So many files leave the engine as an archive, and fewer by Dagger's own export.
func TestALargeContextGivesTheSameImageAsOnBuildKit(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, copiesEverything+"-- .dockerignore --\n.git\nmany/1*\n!many/17/kept*\n")
	for i := range 900 {
		p.put(fmt.Sprintf("many/%d/kept-%d", i%30, i), fmt.Sprint(i))
	}
	require.NoError(t, os.Chmod(p.path("note"), 0o750))
	require.NoError(t, os.Symlink("../../elsewhere", p.path("many/link")))

	line := *p
	line.dagger, line.out = false, p.out+"-buildkit"
	want := line.run(0).image("app")

	sameAsOnBuildKit := func() {
		t.Helper()
		assert.Empty(t, differences(t, openImage(t, line.archive("app")), openImage(t, p.archive("app"))).Paths)
		assert.Equal(t, want.Sources, decode[report.Run](t, read(t, p.out, "report.json")).Images[0].Sources)
	}
	p.run(0)
	sameAsOnBuildKit()

	p.exits(0, p.fromRepository("report", "export", "--path="+p.out, "--wipe"))
	sameAsOnBuildKit()
}

func TestProjectsWithoutANameDoNotShareCacheVolumes(t *testing.T) {
	t.Parallel()
	const fills = `
-- Dockerfile --
FROM BUSYBOX
RUN echo NONCE && cd "${npm_config_cache%/*}" && if [ -e file ]; then echo shared; fi > /found && echo mine > file
`
	first, second := daggerProject(t, fills), daggerProject(t, fills)
	first.must("git", "init", "-q")
	second.must("git", "init", "-q")

	first.check()
	second.run(0)
	assert.Empty(t, second.file("app", "/found"))
	second.exits(0, second.call("discard-caches"))

	// The first project still has its own, even after an edit.
	first.put("Dockerfile", first.words.Replace("FROM BUSYBOX\nRUN echo NONCE && grep mine \"${npm_config_cache%/*}/file\"\n"))
	first.check()
}

func TestTheDisplayHasLinesAndChecksAndNoPlumbing(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, `
-- layerproof.yaml --
version: 1
images:
  good: {dockerfile: Dockerfile, target: good, contract: contract.yaml}
  bad: {dockerfile: Dockerfile}
-- Dockerfile --
FROM BUSYBOX AS good
COPY contract.yaml /
FROM good
RUN echo NONCE | tr a-z A-Z && exit 3
-- contract.yaml --
version: 1
checks:
  - absent: /absent
  - absent: /contract.yaml
`)

	shown := p.exits(1, p.exec("dagger", "--progress=plain", "--mod", repository, "call", "--source=.",
		"with-service", "--address="+world.address, "--service=tcp://"+world.address, "check")).stderr
	shown = regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(shown, "")

	assert.Regexp(t, `Dockerfile:2 COPY contract.yaml / (DONE|CACHED)`, shown)
	assert.Regexp(t, `Dockerfile:4 RUN echo .* ERROR`, shown)
	assert.Contains(t, shown, "| "+strings.ToUpper(p.words.Replace("NONCE")))
	assert.Contains(t, shown, "contract.yaml:3 absent /absent DONE")
	assert.Contains(t, shown, "contract.yaml:4 absent /contract.yaml ERROR")
	for _, plumbing := range []string{"withMounted", "filesync", "Container.publish", "Directory.filter"} {
		assert.NotContains(t, shown, plumbing)
	}
}
