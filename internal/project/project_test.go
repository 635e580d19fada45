package project_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/project"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

const full = `version: 1
name: agents
images:
  base:
    dockerfile: ./base/Dockerfile
    caches: 'off'
  hermes:
    dockerfile: base/Dockerfile
    context: base/
    target: final
    args: {NODE: '22.10'}
    labels: {team: é}
    platforms: [arm64, linux/amd64]
    contract: contract.yaml
    caches: {npm: false, stages: {build: true}, custom: {bazel: {path: /bazel}}}
    secrets: {npm: {env: NPM_TOKEN}}
    prune: true
    publish: registry.example/team/hermes
replace:
  registry.example/team/base: base
`

func folder(t it.T, dir string, more map[string]string) string {
	files := map[string]string{"base/Dockerfile": "FROM scratch", "contract.yaml": ""}
	maps.Copy(files, more)
	return it.WriteFiles(t, dir, files)
}

func load(t *testing.T, text string) (*project.Project, error) {
	return project.Loader{}.Load(t.Context(), folder(t, t.TempDir(), map[string]string{project.DefaultFile: text}), "")
}

func TestAProjectSurvivesBeingSaved(t *testing.T) {
	texts := it.Savings(t, full)
	texts["as written"] = full
	for name, text := range texts {
		p, err := load(t, text)
		require.NoError(t, err, name)
		assert.Equal(t, []string{"base", "hermes"}, p.Names())
		img := p.Image("hermes")
		assert.Equal(t,
			[]any{"agents", "base/Dockerfile", "base", "22.10", "é", "arm64", project.Secret{Env: "NPM_TOKEN"}, true, []project.Tag{"registry.example/team/hermes:latest"}, "base"},
			[]any{
				p.Title(true), p.Image("base").Dockerfile.Value, img.Context.Value, img.Args["NODE"], img.Labels["team"], img.Platforms[0].Architecture,
				img.Secrets["npm"], img.Prune, img.Publish, p.Replace["registry.example/team/base"].Value,
			}, name)
	}
}

func TestMistakes(t *testing.T) {
	const app = "app: {dockerfile: base/Dockerfile, "
	for text, want := range map[string]string{
		"../up: {dockerfile: base/Dockerfile}":   `"../up" cannot name an image`,
		"App: {dockerfile: base/Dockerfile}":     `"App" cannot name an image`,
		"scratch: {dockerfile: base/Dockerfile}": `"scratch" cannot name an image`,
		"{}":                                     "the project has no images",
		"app: {dockerfle: base/Dockerfile}":      `unknown key "dockerfle" (did you mean "dockerfile"?)`,
		"app: {dockerfile: gone}":                `the Dockerfile "gone" cannot be read`,
		"app: {dockerfile: base}":                `the Dockerfile "base" is a folder`,
		"app: {dockerfile: }":                    "dockerfile has no value",
		app + "context: contract.yaml}":          `the context "contract.yaml" is a file`,
		app + "args: [A=1]}":                     "args: expected a mapping, found a list",
		app + "platforms: windows/amd64}":        `platforms: "windows/amd64" is not a Linux platform`,
		app + "secrets: {a: {env: A, file: a}}}": "a secret needs exactly one of",
		app + "publish: Team/App}":               `publish: "Team/App" is not a reference`,
	} {
		_, err := load(t, "version: 1\nimages:\n  "+text)
		require.ErrorContains(t, err, "layerproof.yaml:3: "+want)
		assert.NotContains(t, err.Error(), "\n", "one mistake gives one message")
	}
}

func TestEveryMistakeIsReportedInOrder(t *testing.T) {
	p, err := load(t, "version: 1\nimages:\n  a: {dockerfile: gone}\n  b: {dockerfile: base/Dockerfile, prune: maybe}\n  a: {}\nreplace: {UPPER: a}\n")
	require.Error(t, err)
	assert.Regexp(t, `^layerproof.yaml:3: .*\n.*:4: .*\n.*:5: duplicate key.*\n.*:6: replace`, err.Error())
	assert.Equal(t, "base/Dockerfile", p.Image("b").Dockerfile.Value, "what is sound can still be examined")
}

func TestFindingTheFile(t *testing.T) {
	dir := folder(t, t.TempDir(), nil)
	_, err := project.Loader{}.Load(t.Context(), dir, "")
	require.ErrorContains(t, err, "there is neither a layerproof.yaml nor a Dockerfile")
	_, err = project.Loader{}.Load(t.Context(), dir, filepath.Join(dir, "gone.yaml"))
	require.ErrorContains(t, err, "gone.yaml: cannot be read")

	lone, err := project.Loader{}.Load(t.Context(), dir, filepath.Join(dir, "base"))
	require.NoError(t, err)
	assert.Equal(t, []string{"base", "app"}, []string{lone.Title(true), lone.Title(false)})

	p, err := project.Loader{}.Load(t.Context(), folder(t, dir, map[string]string{"layerproof.yml": full}), "")
	require.NoError(t, err)
	assert.Equal(t, "layerproof.yml", p.File)
}

func TestSchema(t *testing.T) {
	validate := it.Validator(t, project.Schema)
	require.NoError(t, validate(full))
	require.NoError(t, validate("version: 1\nimport: [a.yaml, {files: b.hcl, targets: [c]}]\nimages: {c: {prune: true}}"))
	for _, text := range []string{
		"name: a", "import: {targets: a}", "imgaes: {}", "images: {a: {}}", "images: {a: {dockerfile: x, pruen: true}}", "images: {a: {dockerfile: x, prune: maybe}}",
		"images: {a: {dockerfile: x, secrets: {s: {evn: A}}}}", "images: {a: {dockerfile: x, caches: {custom: {c: {pth: /c}}}}}",
	} {
		require.Error(t, validate("version: 1\n"+text), text)
	}
}

func TestTooManyImages(t *testing.T) {
	it.Capped(t, func() {
		var text strings.Builder
		for i := range 20_000 {
			fmt.Fprintf(&text, "  a%d: {dockerfile: }\n", i)
		}
		_, err := load(t, "version: 1\nimages:\n"+text.String())
		require.EqualError(t, err, "layerproof.yaml:3: the project has more than the limit of 1000 images; split it")
	})
}

func FuzzLoad(f *testing.F) {
	f.Add(full)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		p, err := project.Loader{}.Load(t.Context(), folder(t, dir, map[string]string{project.DefaultFile: text}), "")
		if err != nil {
			return
		}
		require.NotEmpty(t, p.Images)
		for _, img := range p.Images {
			require.Equal(t, img.Name, filepath.Base(filepath.Join("out", img.Name)))
			require.FileExists(t, p.Abs(img.Dockerfile.Value))
		}
	})
}
