package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// daggerProject is for what only the module has, which `make test` leaves to `make test-dagger`.
func daggerProject(t *testing.T, files string) *project {
	t.Helper()
	if !*onDagger {
		t.Skip("the Dagger module alone has this")
	}
	return newProject(t, files)
}

const strangersProject = `
-- layerproof.yaml --
version: 1
name: theirs
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml}
-- Dockerfile --
FROM scratch
COPY note /
ENV MARK=set
-- note --
their note
-- contract.yaml --
version: 1
checks: [{content: /note, equals: their note}]
`

func TestCheckGivesAVerdictAndBuildGivesAContainer(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, strangersProject)
	assert.Contains(t, p.exits(0, p.call("check")).stdout, "PASS theirs: 1 check passed")
	assert.Equal(t, "their note\n", p.exits(0, p.call("build", "file", "--path=/note", "contents")).stdout)
	assert.Equal(t, "set", p.exits(0, p.call("build", "--name=app", "env-variable", "--name=MARK")).stdout)
	script := "$(" + repository + " --source . | build)"
	assert.Contains(t, p.must("dagger", "--silent", "-M", "-c", repository+" | verify --contract contract.yaml --container "+script), "1 check passed")

	p.put("note", "another")
	for _, function := range []string{"check", "build"} {
		assert.Contains(t, p.exits(1, p.call(function)).stderr, "FAIL theirs: 1 check failed")
	}
	p.run(1)
	annotations := p.exits(0, p.call("render", "--report="+filepath.Join(p.out, "report.json"), "--format=github", "--prefix=sub")).stdout
	assert.Contains(t, annotations, "::error file=sub/contract.yaml,line=2")
}

func TestNobodyGetsAVerdictOnOurImagesInPlaceOfTheirs(t *testing.T) {
	t.Parallel()
	p := daggerProject(t, "")
	p.must("git", "init", "-q")
	assert.Contains(t, p.exits(1, p.exec("dagger", "--silent", "-m", repository, "call", "plan")).stderr, "neither a layerproof.yaml nor a Dockerfile")
	p.write(strangersProject)
	assert.Contains(t, p.must("dagger", "--silent", "-m", repository, "call", "check"), "PASS theirs")

	// Dagger takes a local dependency only from within the repository.
	p.must("sh", "-ec", `mkdir -p vendor/layerproof && cd "$0" && cp -r dagger.json .dagger go.mod go.sum internal pipeline report "$OLDPWD/vendor/layerproof"`, repository)
	p.must("dagger", "--silent", "init", "--name=theirs")
	p.must("dagger", "--silent", "toolchain", "install", "./vendor/layerproof")
	p.must("dagger", "check")
	p.put("note", "another")
	assert.Contains(t, p.exits(1, p.exec("dagger", "check")).all(), "FAIL theirs")
	p.put("note", "their note")

	p.put("layerproof.lock", "version: 1\nimages:\n  unused:1: {index: 'sha256:"+strings.Repeat("a", 64)+"', platforms: {}}\n")
	assert.Equal(t, "layerproof.lock\n", p.must("dagger", "--silent", "call", "layerproof", "lock", "modified-paths"))
	p.must("dagger", "--silent", "-y", "generate")
	assert.NotContains(t, read(t, p.path("layerproof.lock")), "unused")

	p.must("dagger", "--silent", "init", "--sdk=go", "--name=caller", "--source=caller", "caller")
	p.must("dagger", "--silent", "-m", "caller", "install", "./vendor/layerproof")
	p.write(`
-- caller/main.go --
package main

import (
	"context"
	"fmt"

	"dagger/caller/internal/dagger"
)

type Caller struct{}

func (*Caller) Note(ctx context.Context, project *dagger.Directory) (string, error) {
	return dag.Layerproof(dagger.LayerproofOpts{Source: project}).Build().File("/note").Contents(ctx)
}

// Runs reads each result three times, and counts the different answers.
func (*Caller) Runs(ctx context.Context, project *dagger.Directory) (string, error) {
	var counts []int
	for _, module := range []*dagger.Layerproof{
		dag.Layerproof(dagger.LayerproofOpts{Source: project}),
		dag.Layerproof(),
		dag.Layerproof().WithSecret("unused", dag.SetSecret("unused", "value")).WithImage(project),
	} {
		folder, container, run := module.Report(), module.Build(), module.Run()
		reports, containers, times := map[string]bool{}, map[dagger.ID]bool{}, map[float64]bool{}
		for range 3 {
			report, err := folder.File("report.json").Contents(ctx)
			if err != nil {
				return "", err
			}
			id, err := container.ID(ctx)
			if err != nil {
				return "", err
			}
			seconds, err := run.Seconds(ctx)
			if err != nil {
				return "", err
			}
			reports[report], containers[id], times[seconds] = true, true, true
		}
		counts = append(counts, len(reports), len(containers), len(times))
	}
	return fmt.Sprint(counts), nil
}
`)
	assert.Equal(t, "their note", p.must("dagger", "--silent", "-m", "caller", "call", "note", "--project=."))
	assert.Equal(t, "[1 1 1 1 1 1 1 1 1]", p.must("dagger", "--silent", "-m", "caller", "call", "runs", "--project=."))
}

func TestTheShippedProjectPassesOnBothEnginesAndTheirImagesAgree(t *testing.T) {
	p := daggerProject(t, "")
	p.dir = repository
	args := []string{"--silent", "call", "--stand-ins=.cache", "--replace=debian:trixie-slim=debian.tar", "--ca-bundle=/etc/ssl/certs/ca-certificates.crt"}
	p.must("dagger", append(args, "report", "export", "--path="+p.out)...)
	onDagger := decode[report.Run](t, read(t, p.out, "report.json"))
	require.Empty(t, problem.List(onDagger.Errors))
	require.True(t, onDagger.Passed, read(t, p.out, "report.md"))
	assert.Equal(t, "agent-sandboxes", onDagger.Project)

	line := *p
	line.dagger, line.out = false, p.out+"-buildkit"
	onBuildKit := line.run(0, "--file=images", "--replace=debian:trixie-slim=.cache/debian.tar")
	t.Logf("Dagger %.1f s, BuildKit %.1f s", onDagger.Seconds, onBuildKit.Seconds)
	for _, img := range onDagger.Images {
		other := onBuildKit.image(img.Name)
		t.Logf("%s: Dagger builds %.1f s, %+v; BuildKit builds %.1f s, %+v", img.Name, *img.Phases.Build, *img.Size, *other.Phases.Build, *other.Size)
		d := differences(t, openImage(t, line.archive(img.Name)), openImage(t, p.archive(img.Name)))
		assert.Empty(t, d.Config, img.Name)
		for _, change := range d.Paths {
			// Without an epoch, some files hold the time of their build.
			onlyContent := len(change.Details) == 1 && change.Details[0].Name == "content" && !strings.HasPrefix(change.Path, "/usr/local/")
			assert.True(t, onlyContent, "%s: %v", img.Name, change)
		}
	}
}
