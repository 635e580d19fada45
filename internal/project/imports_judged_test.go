package project_test

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/tools/txtar"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/project"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

// importCase is a file of testdata/imports. The comment of its archive has the lines `judge`, `variables` and `images`.
type importCase struct {
	dir                      string
	judge, variables, images []string
}

func forEachImportCase(t *testing.T, test func(*testing.T, importCase)) {
	t.Helper()
	paths, err := filepath.Glob("testdata/imports/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, paths)

	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			require.NoError(t, err)

			header := map[string][]string{}
			for line := range strings.Lines(string(archive.Comment)) {
				key, value, _ := strings.Cut(line, ":")
				header[key] = strings.Fields(value)
			}

			test(t, importCase{
				dir:       writeArchive(t, archive),
				judge:     header["judge"],
				variables: append(header["variables"], "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir()),
				images:    header["images"],
			})
		})
	}
}

func writeArchive(t *testing.T, archive *txtar.Archive) string {
	t.Helper()
	files := map[string]string{}
	for _, f := range archive.Files {
		files[f.Name] = string(f.Data)
	}
	return it.WriteFiles(t, filepath.Join(t.TempDir(), "shop"), files)
}

func needsProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not on PATH; `make test` gets it with micromamba", name)
	}
}

// facts are what we and the judges both say of a build. Paths are absolute, and each fact of a list is a text.
type facts struct {
	Context, Dockerfile, Inline, Target, Network string
	Lists                                        []string
}

func (f *facts) add(words ...string) {
	f.Lists = append(f.Lists, strings.Join(words, " "))
	slices.Sort(f.Lists)
}

func factsOf(p *project.Project) map[string]facts {
	all := map[string]facts{}
	for _, img := range p.Images {
		f := facts{Context: p.Abs(img.Context.Value), Inline: img.Imported.Inline, Target: img.Target, Network: img.Imported.Network}
		if f.Inline == "" {
			f.Dockerfile = p.Abs(img.Dockerfile.Value)
		}

		for key, value := range img.Args {
			f.add("arg", key, value)
		}
		for key, value := range img.Labels {
			f.add("label", key, value)
		}
		for _, platform := range img.Platforms {
			f.add("platform", oci.FormatPlatform(platform.Platform))
		}
		for _, tag := range img.Imported.Tags {
			f.add("tag", string(tag))
		}
		for id, s := range img.Secrets {
			f.add("secret", id, s.File, s.Env)
		}
		for id, paths := range img.Imported.SSH {
			f.add("ssh", id, strings.Join(paths, ","))
		}
		for ref, c := range img.Imported.Contexts {
			f.add("context", strings.TrimSuffix(ref, ":latest"), c.Image+c.Ref+c.Folder)
		}
		all[img.Name] = f
	}
	return all
}

// printedBuild has the keys that Compose and bake print alike.
type printedBuild struct {
	Context, Dockerfile, Target, Network string
	Args, Labels                         map[string]*string
	Platforms, Tags                      []string
}

func (b printedBuild) facts(dir, inline string, contexts map[string]string, unescape *strings.Replacer) facts {
	f := facts{Context: pathFrom(dir, b.Context), Inline: unescape.Replace(inline), Target: b.Target, Network: b.Network}
	if inline == "" {
		f.Dockerfile = pathFrom(f.Context, b.Dockerfile)
	}

	for kind, values := range map[string]map[string]*string{"arg": b.Args, "label": b.Labels} {
		for key, value := range values {
			if value != nil {
				f.add(kind, key, unescape.Replace(*value))
			}
		}
	}
	for _, platform := range b.Platforms {
		f.add("platform", platform)
	}
	for _, tag := range b.Tags {
		f.add("tag", tag)
	}
	for name, value := range contexts {
		if _, rest, hasKind := strings.Cut(value, ":"); hasKind {
			f.add("context", name, strings.TrimPrefix(rest, "//"))
		} else {
			f.add("context", name, pathFrom(dir, value))
		}
	}
	return f
}

func pathFrom(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func composeFacts(t *testing.T, dir string, printed []byte) map[string]facts {
	// Compose cannot print `ssh` as JSON.
	var document any
	require.NoError(t, yaml.Unmarshal(printed, &document))

	var config struct {
		Secrets  map[string]struct{ File, Environment string }
		Services map[string]struct {
			Image, Platform string
			Build           *struct {
				printedBuild
				Inline   string            `json:"dockerfile_inline"`
				Contexts map[string]string `json:"additional_contexts"`
				Secrets  []struct{ Source, Target string }
				SSH      []string
			}
		}
	}
	require.NoError(t, json.Unmarshal(it.JSON(document), &config), "%s", printed)

	all := map[string]facts{}
	for name, service := range config.Services {
		b := service.Build
		if b == nil {
			continue
		}

		f := b.facts(dir, b.Inline, b.Contexts, strings.NewReplacer("$$", "$"))
		if service.Image != "" {
			f.add("tag", service.Image)
		}
		if service.Platform != "" {
			f.add("platform", service.Platform)
		}
		for _, use := range b.Secrets {
			f.add("secret", cmp.Or(use.Target, use.Source), config.Secrets[use.Source].File, config.Secrets[use.Source].Environment)
		}
		for _, key := range b.SSH {
			id, path, _ := strings.Cut(strings.Replace(key, ": ", "=", 1), "=")
			f.add("ssh", id, path)
		}
		all[name] = f
	}
	return all
}

func bakeFacts(t *testing.T, dir string, printed []byte) map[string]facts {
	var config struct {
		Target map[string]struct {
			printedBuild
			Inline   string `json:"dockerfile-inline"`
			Contexts map[string]string
			Secret   []struct{ ID, Src, Env string }
		}
	}
	require.NoError(t, json.Unmarshal(printed, &config), "%s", printed)

	all := map[string]facts{}
	for name, b := range config.Target {
		f := b.facts(dir, b.Inline, b.Contexts, strings.NewReplacer("$${", "${", "%%{", "%{"))
		for _, s := range b.Secret {
			f.add("secret", s.ID, pathFrom(dir, s.Src), s.Env)
		}
		all[name] = f
	}
	return all
}

func (c importCase) askJudge(t *testing.T) []byte {
	t.Helper()
	needsProgram(t, c.judge[0])

	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), c.judge[0], c.judge[1:]...)
	cmd.Dir = c.dir
	cmd.Env = c.variables
	cmd.Stderr = &stderr

	printed, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return printed
}

func TestImportsMeanWhatTheyMeanToDocker(t *testing.T) {
	forEachImportCase(t, func(t *testing.T, c importCase) {
		printed := c.askJudge(t)
		p, err := project.Loader{Variables: c.variables}.Load(t.Context(), c.dir, "")
		require.NoError(t, err)
		assert.Equal(t, c.images, p.Names())

		if c.judge[0] == "docker-compose" {
			assert.Equal(t, composeFacts(t, c.dir, printed), factsOf(p))
			return
		}
		want := bakeFacts(t, c.dir, printed)
		assert.Equal(t, want, factsOf(p))

		// What buildx printed gives the same images where there is no buildx.
		it.WriteFiles(t, c.dir, map[string]string{"bake.json": string(printed), project.DefaultFile: "version: 1\nimport: bake.json\n"})
		p, err = project.Loader{InDagger: true}.Load(t.Context(), c.dir, "")
		require.NoError(t, err)
		assert.Equal(t, want, factsOf(p))
	})
}

// In the Dagger module a file is there only once it has been asked for, and a .env that is missed would go unnoticed.
func TestComposeAsksForEachFileThatItReads(t *testing.T) {
	forEachImportCase(t, func(t *testing.T, c importCase) {
		if c.judge[0] != "docker-compose" {
			return
		}
		whole, err := project.Loader{Variables: c.variables}.Load(t.Context(), c.dir, "")
		require.NoError(t, err)

		source := c.dir + "-source"
		require.NoError(t, os.Rename(c.dir, source))
		fetch := func(path string) {
			original := source + strings.TrimPrefix(path, c.dir)
			if content, err := os.ReadFile(original); err == nil {
				it.WriteFiles(t, filepath.Dir(path), map[string]string{filepath.Base(path): string(content)})
			} else if _, err := os.Stat(original); err == nil {
				require.NoError(t, os.MkdirAll(path, 0o755))
			}
		}

		fetched, err := project.Loader{Variables: c.variables, Fetch: fetch, InDagger: true}.Load(t.Context(), c.dir, "")
		require.NoError(t, err)
		assert.Equal(t, c.images, fetched.Names())
		assert.Equal(t, factsOf(whole), factsOf(fetched))
	})
}
