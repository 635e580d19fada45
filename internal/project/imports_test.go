package project_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/layerproof/layerproof/internal/project"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// loadImports loads a project file, less its version, beside a Dockerfile and the files of a txtar archive.
func loadImports(t *testing.T, loader project.Loader, text, files string) (*project.Project, error) {
	t.Helper()
	archive := "-- layerproof.yaml --\nversion: 1\n" + text + "\n-- Dockerfile --\n" + files
	return loader.Load(t.Context(), writeArchive(t, txtar.Parse([]byte(archive))), "")
}

func TestTheProjectFileAddsToAnImportedImage(t *testing.T) {
	p, err := loadImports(t, project.Loader{}, `import: compose.yaml
images:
  own: {dockerfile: Dockerfile}
  web_app: {contract: contract.yaml, args: {B: ours}, target: release, platforms: linux/arm64}`, `
-- contract.yaml --
-- compose.yaml --
services:
  Web_App:
    build: {context: ., target: dev, args: {A: theirs, B: theirs}, platforms: [windows/amd64]}
`)
	require.NoError(t, err)
	require.Equal(t, []string{"web_app", "own"}, p.Names())

	web := p.Images[0]
	assert.Equal(t, "contract.yaml", web.Contract.Value)
	assert.Equal(t, "Dockerfile", web.Dockerfile.Value)
	assert.Equal(t, "release", web.Target)
	assert.Equal(t, map[string]string{"A": "theirs", "B": "ours"}, web.Args)
	assert.Equal(t, "arm64", web.Platforms[0].Architecture)
	assert.Equal(t, "shop-web_app", web.Imported.LocalTag)
	assert.False(t, p.Images[1].IsImported())
}

func TestWhichBuildsAreImported(t *testing.T) {
	const files = `
-- compose.yaml --
services:
  base: {build: .}
  web: {build: {additional_contexts: {parent: "service:base"}}}
  tests: {build: ., profiles: [test]}
-- compose.override.yaml --
services:
  dev: {build: .}
-- api/compose.yaml --
services:
  api: {build: .}
-- api/Dockerfile --
-- bake.json --
{"target": {"_common": {}, "cli-a": {}, "cli-b": {}, "files": {"output": ["./dist"]}, "lint": {"call": "check"}}}
`
	for entry, want := range map[string][]string{
		"compose.yaml":                                     {"base", "dev", "web"},
		"{files: compose.yaml}":                            {"base", "web"},
		"{files: compose.yaml, targets: web}":              {"base", "web"},
		"{files: compose.yaml, targets: [tests]}":          {"tests"},
		"[compose.yaml, api/compose.yaml]":                 {"base", "dev", "web", "api"},
		"[compose.yaml, {files: compose.yaml, prefix: b}]": {"base", "dev", "web", "b-base", "b-web"},
		"[api/compose.yaml, bake.json]":                    {"api", "cli-a", "cli-b"},
		"{files: bake.json, targets: ['*-b', lint]}":       {"cli-b"},
	} {
		p, err := loadImports(t, project.Loader{}, "import: "+entry, files)
		require.NoError(t, err, entry)
		assert.Equal(t, want, p.Names(), entry)
	}
}

func TestAPrefixHoldsForTheBasesToo(t *testing.T) {
	p, err := loadImports(t, project.Loader{}, "import: {files: bake.json, prefix: shop}", `
-- bake.json --
{"target": {"base": {}, "web": {"contexts": {"parent": "target:base"}}}}
`)
	require.NoError(t, err)
	assert.Equal(t, "shop-base", p.Image("shop-web").Imported.Contexts["parent:latest"].Image)
}

func TestImportsSayWhatIsUnexpected(t *testing.T) {
	p, err := loadImports(t, project.Loader{Variables: []string{"SET="}}, "import: [compose.yaml, bake.json]", `
-- compose.yaml --
services:
  web: {build: {args: [A=$ONE, "B=${TWO}", "C=${THREE:-}", D=$SET, E=$$FOUR]}}
-- bake.json --
{"target": {"app": {}, "files": {"output": [{"type": "local", "dest": "dist"}]}}}
`)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"warning: compose.yaml uses variables that are not set, and so are empty: ONE, TWO",
		"bake.json: the target files makes no image, so it is left out",
	}, p.Notes)
}

func TestWhatOnlyBakeHas(t *testing.T) {
	p, err := loadImports(t, project.Loader{}, "import: [compose.yaml, bake.json]", `
-- compose.yaml --
services:
  web:
    build:
      x-bake: {tags: shop/web:1, platforms: [linux/arm64], secret: id=TOKEN}
-- bake.json --
{"target": {"default": {
  "annotations": ["a=b=c", "manifest:d=e"], "ssh": ["default", {"id": "deploy", "paths": ["key"]}], "secret": ["id=Dockerfile"],
  "platforms": ["linux/amd64,linux/arm64"], "output": ["type=registry,\"name=shop/a:1,shop/b:1\""]
}}}
`)
	require.NoError(t, err)

	all := factsOf(p)
	assert.Equal(t, []string{"platform linux/arm64", "secret TOKEN  TOKEN", "tag shop/web:1"}, all["web"].Lists)
	assert.Equal(t, []string{
		"platform linux/amd64", "platform linux/arm64", "secret Dockerfile " + p.Abs("Dockerfile") + " ",
		"ssh default ", "ssh deploy " + p.Abs("key"), "tag shop/a:1", "tag shop/b:1",
	}, all["default"].Lists)
	assert.Equal(t, map[string]string{"a": "b=c", "d": "e"}, p.Image("default").Imported.Annotations)
}

func TestAKeyThatCannotBeHonouredIsAnError(t *testing.T) {
	for build, want := range map[string]string{
		"extra_hosts: [a=127.0.0.1]":                     "`extra_hosts` would change the image",
		"shm_size: 1gb":                                  "`shm_size` would change the image",
		"ulimits: {nofile: 10}":                          "`ulimits` would change the image",
		"no_cache: true":                                 "`no_cache` would change the image",
		"isolation: hyperv":                              "`isolation` would change the image",
		"network: backend":                               `the network "backend" would change the image`,
		"x-bake: {no-cache-filter: [a]}":                 "`no-cache-filter` would change the image",
		"context: 'https://example.invalid/a.git'":       "the context is not on this machine",
		"additional_contexts: [a=git@example.invalid:b]": `the context "a" is not on this machine`,
		"additional_contexts: [a=oci-layout://.]":        `the context a, ".", is no OCI folder`,
		"additional_contexts: [a=absent]":                `the context a, "absent", cannot be read`,
		"context: absent":                                `the context "absent" cannot be read`,
		"dockerfile: absent":                             `the Dockerfile "absent" cannot be read`,
		"platforms: [windows/amd64]":                     `"windows/amd64" is not a Linux platform`,
		"tags: ['shop/web:']":                            `"shop/web:" is not a reference`,
	} {
		_, err := loadImports(t, project.Loader{}, "import: compose.yaml", "-- compose.yaml --\nservices:\n  web:\n    build: {"+build+"}\n")
		require.ErrorContains(t, err, "compose.yaml:2: web: "+want)
	}

	for target, want := range map[string]string{
		`"no-cache": true`:                          "`no-cache` would change the image",
		`"extra-hosts": {"a": "127.0.0.1"}`:         "`extra-hosts` would change the image",
		`"of-a-later-buildx": 1`:                    "`of-a-later-buildx` would change the image",
		`"annotations": ["index:a=b"]`:              `the level of the annotation "index:a" would change the image`,
		`"output": ["type=image,compression=zstd"]`: "the output's compression=zstd would change the image",
		`"contexts": {"a": "target:absent"}`:        `the context a is the build "absent", which is not defined`,
	} {
		_, err := loadImports(t, project.Loader{}, "import: bake.json", "-- bake.json --\n{\"target\": {\n\"web\": {"+target+"}}}\n")
		require.ErrorContains(t, err, "bake.json:2: web: "+want)
	}
}

func TestMistakesInImports(t *testing.T) {
	const compose = "-- compose.yaml --\nservices:\n  web: {build: .}\n"
	for _, c := range []struct{ text, files, want string }{
		{"import: absent.yaml\nimages: {web: {prune: true}}", "", `layerproof.yaml:2: the import "absent.yaml" cannot be read: no such file or directory; paths are relative to this file`},
		{"import: []", "", "layerproof.yaml:1: the project has no images"},
		{"import:", "", "layerproof.yaml:2: import has no value"},
		{"import: {files: compose.yaml, prefix: A}", compose, `layerproof.yaml:2: "A" cannot start an image's name`},
		{"import: {files: []}", "", "layerproof.yaml:2: `files` is empty"},
		{"import:\n  files: compose.yaml\n  target: web", compose, `layerproof.yaml:4: unknown key "target" (did you mean "targets"?)`},
		{"import: compose.yaml\nimages: {wbe: {prune: true}}", compose, "layerproof.yaml:3: wbe has no `dockerfile`, and is not among the imported images (did you mean \"web\"?)"},
		{"import: {files: compose.yaml, targets: wbe}", compose, "compose.yaml: there is no service \"wbe\" with a `build` (did you mean \"web\"?)"},
		{"import: compose.yaml", "-- compose.yaml --\nservices:\n  db: {image: postgres}\n", "compose.yaml: has no build that makes an image"},
		{"import: compose.yaml", "-- compose.yaml --\nservices:\n  web: {build: {contxt: .}}\n", "compose.yaml: validating compose.yaml: services.web.build additional properties 'contxt' not allowed"},
		{"import: compose.yaml", "-- compose.yaml --\nservices:\n  web: {build: '${DIR:?name a folder}'}\n", "compose.yaml: error while interpolating services.web.build: required variable DIR is missing a value: name a folder"},
		{"import: compose.yaml", "-- compose.yaml --\ninclude: [absent.yaml]\n", "compose.yaml: open absent.yaml: no such file"},
		{"import: compose.yaml", "-- compose.yaml --\nservices:\n  web: {extends: {service: a, file: [b]}}\n", "compose.yaml: a value has a form that Compose does not take"},
		{"import: [compose.yaml, bake.json]", compose + "-- bake.json --\n{\"target\": {\"WEB\": {}}}", "bake.json:1: WEB: compose.yaml has an image called web too"},
		{"import: bake.json", "-- bake.json --\n{\n\"target\": {,}}", "bake.json:2: is not a bake file in JSON"},
		{"import: bake.json", "-- bake.json --\n{\"group\": {\"default\": {\"targets\": [\"a\"]}}}", `bake.json: there is no target or group "a"`},
		{"import: bake.json", "-- bake.json --\n{\"target\": {\"a\": {\"tags\": [\"${B}\"]}}}", "bake.json: has expressions, which takes buildx, and that cannot run inside Dagger"},
		{"import: bake.json", "-- bake.json --\n{\"target\": {\"a\": {\"inherits\": [\"b\"]}}}", "bake.json: has a target with `inherits`, which takes buildx"},
		{"import: docker-bake.hcl", "-- docker-bake.hcl --\n", "docker-bake.hcl: is written in HCL, which takes buildx, and that cannot run inside Dagger; import the file that `docker buildx bake --print > bake.json` writes"},
	} {
		_, err := loadImports(t, project.Loader{InDagger: true}, c.text, c.files)
		if assert.ErrorContains(t, err, c.want) {
			assert.NotContains(t, err.Error(), "\n", "one mistake is reported once")
		}
	}
}

func TestBuildxIsMissingOrFails(t *testing.T) {
	const broken = "-- docker-bake.hcl --\ntarget \"default\" {\n  tags = [MISSING]\n}\n"

	t.Run("fails", func(t *testing.T) {
		needsProgram(t, "docker-buildx")
		_, err := loadImports(t, project.Loader{Variables: []string{"HOME=" + t.TempDir()}}, "import: docker-bake.hcl", broken)
		assert.ErrorContains(t, err, "docker-bake.hcl: buildx: docker-bake.hcl:2,11-18: Unknown variable")
	})

	t.Run("is missing", func(t *testing.T) {
		t.Setenv("PATH", t.TempDir())
		_, err := loadImports(t, project.Loader{}, "import: docker-bake.hcl", broken)
		assert.ErrorContains(t, err, "docker-bake.hcl: is written in HCL, which takes `docker buildx`; install that, or import")
	})
}

func TestABrokenEnvFileIsNotQuoted(t *testing.T) {
	secret := rand.Text()
	for _, line := range []string{`TOKEN="` + secret, "TO/KEN=" + secret, "TOKEN " + secret + "=1", "TOKEN=" + secret + "${"} {
		_, err := loadImports(t, project.Loader{}, "import: compose.yaml", "-- compose.yaml --\nservices: {}\n-- .env --\n"+line+"\n")
		require.ErrorContains(t, err, "failed to read .env")
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestAnImportedFileMayBeSavedInAnyWay(t *testing.T) {
	refusedByDocker := map[string][]string{
		"compose.yaml": {"empty last document", "JSON with escaped slashes"},
		"bake.json":    {"empty last document", "markers"},
	}

	for file, text := range map[string]string{
		"compose.yaml": "services:\n  web:\n    build:\n      args: {A: b/c}\n",
		"bake.json":    "{\"target\": {\n\"web\": {\"args\": {\"A\": \"b/c\"}}}}\n",
	} {
		for saving, content := range it.Savings(t, text) {
			if slices.Contains(refusedByDocker[file], saving) {
				continue
			}

			dir := it.WriteFiles(t, t.TempDir(), map[string]string{project.DefaultFile: "version: 1\nimport: " + file, "Dockerfile": ""})
			require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644))

			p, err := project.Loader{}.Load(t.Context(), dir, "")
			if assert.NoError(t, err, "%s with %s", file, saving) {
				assert.Equal(t, map[string]string{"A": "b/c"}, p.Image("web").Args, "%s with %s", file, saving)
			}
		}
	}
}
