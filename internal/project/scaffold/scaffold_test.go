package scaffold_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/scaffold"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// drafted is a draft, and the project as the next command would read it.
type drafted struct {
	*scaffold.Draft
	project *project.Project
}

func draft(t *testing.T, files map[string]string) drafted {
	t.Helper()
	return draftIn(t, it.WriteFiles(t, filepath.Join(t.TempDir(), "My Shop"), files))
}

func draftIn(t *testing.T, dir string) drafted {
	t.Helper()
	file := filepath.Join(dir, project.DefaultFile)
	d, err := scaffold.Project(t.Context(), scaffold.Options{File: file})
	require.NoError(t, err)

	p, err := project.Loader{}.Parse(t.Context(), file, d.Text)
	require.NoError(t, err, "%s", d.Text)

	lines := strings.Split(string(d.Text), "\n")
	for _, decision := range d.Decisions {
		require.Equal(t, "# DECIDE: "+decision.Message, strings.TrimSpace(lines[decision.Line-1]))
	}
	return drafted{d, p}
}

// dockerfiles gives each image's, by its name.
func (d drafted) dockerfiles() map[string]string {
	files := map[string]string{}
	for _, img := range d.project.Images {
		files[img.Name] = img.Dockerfile.Value
	}
	return files
}

func (d drafted) links() map[string]string {
	links := map[string]string{}
	for ref, to := range d.project.Replace {
		links[ref] = to.Value
	}
	return links
}

func TestNames(t *testing.T) {
	want := map[string]string{
		"my-shop": "Dockerfile", "base": "Dockerfile.base", "web": "docker/web.Dockerfile", "cli": "Dockerfile_cli",
		"a-api": "a/api/Containerfile", "b-api": "b/api/Dockerfile", "my-shop-base": "base/Dockerfile",
		"cart": "src/cart/src/Dockerfile", "cart-debug": "src/cart/src/Dockerfile.debug", "mail": "mail/docker/Dockerfile",
		"16-alpine": "16/alpine/Dockerfile", "17-alpine": "17/alpine/Dockerfile", "ruby-3.4": "ruby/3.4/Dockerfile",
		"torch": "torch/Dockerfile", "torch-cuda": "torch/cuda/Dockerfile", "1.10": "1.10/Dockerfile",
		"scratch-app": "scratch/Dockerfile", "app": "日本/Dockerfile", "null": "null/Dockerfile", "my-shop-node": "node/Dockerfile",
	}

	files := map[string]string{}
	for _, file := range want {
		files[file] = "FROM node"
	}
	d := draft(t, files)

	// Of two that their folders do not tell apart, the first keeps the name.
	assert.Equal(t, want, d.dockerfiles())
	assert.Equal(t, "My Shop", d.project.Name)
	assert.Empty(t, d.Decisions)
}

func TestOnlyDockerfilesAreListed(t *testing.T) {
	const sound = "FROM scratch\n"
	d := draft(t, map[string]string{
		"Dockerfile.go":  "\ufeff# syntax=docker/dockerfile:1\r\n\r\nARG V=1\r\nFROM golang:$V\r\n",
		"Dockerfile.dev": "from --platform=$BUILDPLATFORM node as dev\nCOPY <<EOF /page\n{{ title }}\nEOF\nRUN echo '{{.ID}}'\n",

		"Dockerfile.template": sound, "Dockerfile-alpine.j2": sound, "template.Dockerfile": sound, "{{name}}/Dockerfile": sound,
		"a/Dockerfile": "FROM node:{{ version }}\n", "b/Dockerfile": sound + "{% if a %}\n", "c/Dockerfile": "FROM node:%%TAG%%\n",

		"dockerfile.py": "from os import path\n", "dockerfile.rs": "use std::fs;\n", "dockerfile_test.go": "package a\n", "dockerfile.vim": "\" syntax\n",
		"Dockerfile.md": sound, "Dockerfile.bak": sound, "Dockerfile.dockerignore": "", "ParseDockerfile.java": sound,
		"node_modules/x/Dockerfile": sound, ".git/Dockerfile": sound, "Dockerfile.d/notes": sound,
	})

	assert.Equal(t, map[string]string{"go": "Dockerfile.go", "dev": "Dockerfile.dev"}, d.dockerfiles())
	assert.Contains(t, string(d.Text), "\n# Left out: a/Dockerfile is a template.\n")
	assert.Empty(t, d.Decisions)
}

func TestTheContextHasWhatIsCopied(t *testing.T) {
	for name, c := range map[string]struct{ dockerfile, steps, files, want, decision string }{
		"beside the Dockerfile":  {"a/b/Dockerfile", "COPY x /", "a/b/x x", "a/b", ""},
		"the nearest with all":   {"a/b/Dockerfile", "COPY x y /", "a/b/x a/x a/y x y", "a", ""},
		"a wildcard":             {"a/Dockerfile", "COPY package*.json /", "package.json", "", ""},
		"a bind mount":           {"a/Dockerfile", "RUN --mount=source=go.mod,target=/m true", "go.mod", "", ""},
		"everything":             {"a/Dockerfile", "COPY . /", "a/x", "a", ""},
		"everything from docker": {"a/docker/Dockerfile", "COPY . /", "a/x", "a", ""},
		"docker's own files":     {"docker/Dockerfile", "COPY . /\nCOPY start /", "docker/start", "docker", ""},
		"a folder of its name":   {"docker/web.Dockerfile", "COPY x /", "api/x web/x", "web", ""},
		"a folder within":        {"a/Dockerfile", "COPY x /", "a/src/x b/x", "a/src", ""},
		"an optional file":       {"a/Dockerfile", "COPY .npmrc* /", "b/.npmrc", "a", ""},
		"a stranger":             {"a/Dockerfile", "COPY x /", "b/x", "b", "only b has what the Dockerfile copies"},
		"several strangers":      {"a/Dockerfile", "COPY x /", "b/x c/x", "b", "choose the context; what the Dockerfile copies is in each of b, c"},
		"the most":               {"a/Dockerfile", "COPY x dist /", "x", "", `a/Dockerfile:2: "dist" is not in the build context`},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{c.dockerfile: "FROM node\n" + c.steps}
			for file := range strings.FieldsSeq(c.files) {
				files[file] = ""
			}

			d := draft(t, files)
			assert.Equal(t, c.want, d.project.Images[0].Context.Value)
			if c.decision == "" {
				assert.Empty(t, d.Decisions)
			} else {
				assert.ErrorContains(t, d.Decisions, c.decision)
			}
		})
	}
}

func TestAFromIsLinkedOnlyIfItPlainlyMeansAnImage(t *testing.T) {
	const pulled, doubted = "", "?"
	for ref, want := range map[string]string{
		"base":                             "base",
		"base:dev":                         "base",
		"registry.example/team/base:1":     "base",
		"ghcr.io/team/sandbox-base:latest": "base",
		"myshop_base:2":                    "base",
		"team/my-shop:base":                "base",
		"team/node-tools:latest":           "nodetools",

		"node:24":                       pulled,
		"node:latest":                   pulled,
		"gcr.io/distroless/base:latest": pulled,
		"grafana/grafana:12":            pulled,
		"team/database:latest":          pulled,
		"team/base@sha256:" + strings.Repeat("0", 64): pulled,

		"other/run-base:22": doubted,
		"base:3":            doubted,
		"team/api:latest":   doubted,
	} {
		d := draft(t, map[string]string{
			"web/Dockerfile": "ARG BASE=" + ref + "\nFROM $BASE", "base/Dockerfile": "FROM debian", "node/Dockerfile": "FROM debian",
			"NodeTools/Dockerfile": "FROM debian", "grafana/Dockerfile": "FROM grafana/grafana:11",
			"a/api/Dockerfile": "FROM debian", "b/api/Dockerfile": "FROM debian",
		})

		got := strings.Join(slices.Collect(maps.Values(d.links())), " ") + strings.Repeat(doubted, len(d.Decisions))
		assert.Equal(t, want, got, ref)
		if ref == "node:latest" {
			assert.Nil(t, d.project.Image("node"), "it would capture the FROM")
		}
	}
}

func TestLinksMakeNoCycleAndReplaceNoOldRelease(t *testing.T) {
	d := draft(t, map[string]string{"a/Dockerfile": "FROM team/b", "b/Dockerfile": "FROM team/a", "old/Dockerfile": "FROM team/a:1"})
	assert.Equal(t, map[string]string{"team/a:latest": "a"}, d.links())
	assert.ErrorContains(t, d.Decisions, "if team/a:1 means the image a")
}

func TestComposeAndBakeAreImported(t *testing.T) {
	const sound = "FROM scratch\n"
	d := draft(t, map[string]string{
		"compose.yaml": `include: [jobs/compose.yaml]
services:
  root: {build: base, image: "team/foundation:3"}
  web: {build: web}
  tools: {build: tools, profiles: [tools]}`,
		"docker-compose.yml": "services: {old: {build: web}}",
		"base/Dockerfile":    sound, "web/Dockerfile": "FROM team/foundation:3", "web/contract.yaml": "", "tools/Dockerfile": sound,

		"jobs/compose.yaml": "services: {job: {build: .}}", "jobs/Dockerfile": sound,
		"db/compose.yaml":   "services: {db: {image: postgres}} # build: none",
		"blog/compose.yaml": "services: {web: {image: blog}}", "blog/compose.override.yaml": "services: {web: {build: .}}", "blog/Dockerfile": sound,
		"ci/docker-bake.json": `{"target": {"cli": {"dockerfile": "ci/cli.Dockerfile"}}}`, "ci/cli.Dockerfile": sound,
	})

	assert.Equal(t, map[string]string{
		"root": "base/Dockerfile", "web": "web/Dockerfile", "job": "jobs/Dockerfile", "tools": "tools/Dockerfile",
		"blog-web": "blog/Dockerfile", "cli": "ci/cli.Dockerfile",
	}, d.dockerfiles())
	assert.True(t, d.project.Image("cli").IsImported())
	assert.Equal(t, "web/contract.yaml", d.project.Image("web").Contract.Value)
	assert.Equal(t, map[string]string{"team/foundation:3": "root"}, d.links())
	assert.Empty(t, d.Decisions)
}

func TestAServiceThatWouldCaptureAFromIsADecision(t *testing.T) {
	d := draft(t, map[string]string{"compose.yaml": "services: {redis: {build: .}}", "Dockerfile": "FROM redis", "cache/Dockerfile": "FROM redis"})

	require.Len(t, d.Decisions, 1)
	assert.Contains(t, d.Decisions[0].Message, "cache/Dockerfile would be built on the imported image redis")
}

func TestOneBuildThatCannotBeImportedDoesNotCostTheOthers(t *testing.T) {
	d := draft(t, map[string]string{
		"compose.yaml": "services:\n  web: {build: .}\n  windows: {build: {platforms: [windows/amd64]}}",
		"Dockerfile":   "FROM node\nRUN --mount=target=. true",
	})

	assert.Equal(t, []string{"web"}, d.project.Names())
	require.Len(t, d.Decisions, 1)
	assert.Contains(t, d.Decisions[0].Message, `compose.yaml:3: windows: "windows/amd64" is not a Linux platform`)
}

func TestWhatWouldStopPlanIsADecision(t *testing.T) {
	d := draft(t, map[string]string{
		"compose.yaml":      "include: [web/compose.yaml]\nservices: {web: {build: {context: web, args: ['A=${A:?}']}}}",
		"web/compose.yaml":  "services: {part: {build: ., depends_on: [web]}}",
		"web/Dockerfile":    "FROM scratch",
		"args/Dockerfile":   "ARG BASE\nFROM $BASE",
		"broken/Dockerfile": "FORM x",
		"needy/Dockerfile":  "FROM node\nRUN --mount=type=secret,id=npm,required=true --mount=type=secret,id=optional --network=host true",
	})

	assert.False(t, d.project.Image("web").IsImported())
	require.Len(t, d.Decisions, 5)
	for i, want := range []string{
		"required variable A is missing a value", "args/Dockerfile:2: base name ($BASE) should not be blank; give the FROM's variables their values",
		"broken/Dockerfile:1: ", `needy/Dockerfile:2: the step needs the secret "npm"`, "give --allow network.host",
	} {
		assert.Contains(t, d.Decisions[i].Message, want)
	}
}

func TestWhatCannotBeReadIsPassedOver(t *testing.T) {
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{"web/Dockerfile": "FROM scratch"})
	require.NoError(t, os.Symlink("gone", filepath.Join(dir, "Dockerfile")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "Dockerfile.pipe"), 0o644))

	// Root may read any folder, but not one whose path is too long.
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer root.Close()
	require.NoError(t, root.MkdirAll(strings.Repeat(strings.Repeat("d", 200)+"/", 25), 0o755))

	d := draftIn(t, dir)
	assert.Equal(t, []string{"web"}, d.project.Names())
	assert.Contains(t, string(d.Text), "# Left out: Dockerfile cannot be read: no such file")
	assert.Contains(t, string(d.Text), "ddd cannot be read: file name too long")
}

func TestNoDockerfile(t *testing.T) {
	dir := it.WriteFiles(t, t.TempDir(), map[string]string{"Dockerfile.j2": "FROM {{ base }}"})
	_, err := scaffold.Project(t.Context(), scaffold.Options{File: filepath.Join(dir, project.DefaultFile)})
	require.ErrorContains(t, err, "there is no Dockerfile beneath")
	assert.ErrorContains(t, err, "Dockerfile.j2 is a template")
}
