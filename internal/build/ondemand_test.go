package build_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/ondemand"
	"github.com/layerproof/layerproof/internal/problem"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/internal/testing/sourcetest"
	"github.com/layerproof/layerproof/report"
)

// prepared is what a project would be built from, or why it cannot be.
type prepared struct {
	Plan     *report.Plan
	Sources  map[string]map[string]string
	Mistakes string
}

func prepare(t *testing.T, source *ondemand.Source, dir, file string) prepared {
	t.Helper()
	env := workspace.ProcessEnvironment()
	env.Dir, env.Source, env.InDagger = dir, source, true

	opts := workspace.Options{File: file, CacheDir: t.TempDir(), Environment: env}
	result, err := workspace.Use(t.Context(), opts, func(ws *workspace.Workspace) (result prepared, err error) {
		p, err := build.LoadProject(t.Context(), ws, ws.Options)
		if err != nil {
			return result, err
		}

		result.Sources = map[string]map[string]string{}
		for _, target := range p.Targets {
			result.Sources[target.Name], err = target.Draft.Sources(t.Context())
			require.NoError(t, err)
		}
		result.Plan, err = p.Describe(t.Context())
		return result, err
	})
	if err != nil {
		result.Mistakes = strings.ReplaceAll(problem.Of(err).Error(), dir, "")
	}
	return result
}

const (
	copyAll       = "FROM scratch\nCOPY . /app\n"
	oneImage      = "version: 1\nimages: {app: {dockerfile: Dockerfile, contract: checks/app.yaml}}\n"
	oldReport     = `{"version": 1, "project": "", "started": "2020-01-01T00:00:00Z", "seconds": 1, "passed": true, "images": []}`
	oldPage       = "<title>app · Layerproof</title>"
	unreadFile    = "node_modules/a/index.js"
	ignoreClutter = "node_modules\n"
)

func TestFetchingOnDemandChangesNothing(t *testing.T) {
	layout := map[string]string{}
	for name, content := range it.Layout(t, it.New(it.Layer{it.File("base", "")}).OCI(t)) {
		layout["bases/root/"+name] = content
	}
	layout["layerproof.yaml"] = "version: 1\nimages: {app: {dockerfile: Dockerfile}}\nreplace: {root: bases/root, shared: ./lib}\n"
	layout["Dockerfile"] = "FROM root\nCOPY --from=shared . /\n"
	layout["lib/a/b"] = "b"

	for name, c := range map[string]struct {
		files         map[string]string
		file, mistake string
	}{
		"an ignore file": {files: map[string]string{"Dockerfile": copyAll, ".dockerignore": ignoreClutter + "*.log\n!kept.log\n", "a.log": "", "kept.log": "", "src/a": ""}},
		"the Dockerfile's own ignore file, behind a symlink": {files: map[string]string{
			"Dockerfile": copyAll, "Dockerfile.dockerignore": "-> config/ignore", "config/ignore": ignoreClutter + "key\n", "key": "",
		}},
		"wildcards, symlinks and mounts": {files: map[string]string{
			"Dockerfile":          "FROM scratch\nCOPY apps/*/package.json link/file /\nRUN --mount=source=tools,target=/t [\"npm\", \"ci\"]\n",
			"apps/a/package.json": "{}", "apps/b": "-> ../real", "link": "-> real", "real/package.json": "{}", "real/file": "", "tools/.npmrc": "cache=/x",
		}},
		"a context above the project": {file: "images", files: map[string]string{
			"images/layerproof.yaml": "version: 1\nimages: {app: {dockerfile: Dockerfile, context: ..}}\n",
			"images/Dockerfile":      copyAll, ".dockerignore": ignoreClutter, "src/a": "",
		}},
		"stand-ins": {files: layout},
		"a secret's file": {files: map[string]string{
			"layerproof.yaml": "version: 1\nimages: {app: {dockerfile: Dockerfile, secrets: {key: {file: keys/a}}}}\n",
			"Dockerfile":      "FROM scratch\nRUN --mount=type=secret,id=key,required [\"x\"]\n", "keys/a": "value",
		}},
		"all that a contract names": {files: map[string]string{
			"layerproof.yaml": oneImage, "Dockerfile": "FROM scratch\n",
			"checks/app.yaml": "version: 1\ninclude: [../shared/more.txt]\nchecks: [{content: /v, equals: {from: ../VERSION}}]\n",
			"shared/more.txt": "version: 1\nchecks: [{run: [x], files: {/data: {from: data}}}]\n",
			"shared/data/a/b": "", "VERSION": "1",
		}},
		"a Compose file and its variables": {files: map[string]string{
			"layerproof.yaml": "version: 1\nimport: compose.yaml\n", "compose.yaml": "include: [web/part.yaml]\n",
			"web/part.yaml": "services: {web: {build: {context: ., target: '${STAGE:-last}'}}}\n", "web/.env": "STAGE=first\n",
			"web/Dockerfile": "FROM scratch AS first\nCOPY a /\nFROM scratch AS last\n", "web/a": "",
		}},
		"earlier output, of which the ignore file hides the signs": {files: map[string]string{
			"Dockerfile": copyAll, ".dockerignore": ignoreClutter + "**/*.html\n", "runs/out/report.json": oldReport, "runs/out/report.html": oldPage, "runs/page.html": "",
		}},
		"a file of the user's among earlier output": {files: map[string]string{
			"layerproof.yaml": "version: 1\nimages: {a: {dockerfile: Dockerfile, target: a}, b: {dockerfile: Dockerfile}}\n",
			"Dockerfile":      "FROM scratch AS a\nCOPY out/*.json /\nFROM scratch\nCOPY out/*.txt /\n",
			"out/report.json": oldReport, "out/report.html": oldPage, "out/theirs.txt": "",
		}},

		"a misnamed project file":  {mistake: "rename it", files: map[string]string{"Dockerfile": copyAll, "Layer-Proof.YML.txt": ""}},
		"a damaged lock file":      {mistake: "layerproof.lock", files: map[string]string{"Dockerfile": "FROM scratch\n", "layerproof.lock": "["}},
		"a quoted line to ignore":  {mistake: "is not left out", files: map[string]string{"Dockerfile": copyAll, ".dockerignore": `"a/.env"`, "a/.env": ""}},
		"a line as Windows has it": {mistake: "does not separate folders", files: map[string]string{"Dockerfile": copyAll, ".dockerignore": `keys\*`, "keys/a": ""}},
		"a source that is ignored": {mistake: "by the ignore file", files: map[string]string{"Dockerfile": "FROM scratch\nCOPY a/b /\n", ".dockerignore": "a", "a/b": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(c.files)
			files[unreadFile] = ""
			dir := sourcetest.Write(t, files)

			want := prepare(t, nil, dir, c.file)
			if c.mistake == "" {
				require.Empty(t, want.Mistakes)
			}
			require.Contains(t, want.Mistakes, c.mistake)

			source, copied := sourcetest.Mirror(t, dir)
			assert.Equal(t, want, prepare(t, source, copied, c.file))
			assert.NotContains(t, sourcetest.Files(t, copied), unreadFile)
		})
	}
}

func TestAContextOutsideTheSourceIsRefusedWithTheWayOut(t *testing.T) {
	source, copied := sourcetest.Mirror(t, sourcetest.Write(t, map[string]string{
		"layerproof.yaml": "version: 1\nimages: {app: {dockerfile: Dockerfile, context: ..}}\n",
		"Dockerfile":      copyAll,
	}))

	assert.Contains(t, prepare(t, source, copied, "").Mistakes, "`--source . --file images/layerproof.yaml`")
}
