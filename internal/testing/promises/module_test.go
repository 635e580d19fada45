package promises_test

import (
	"encoding/json"
	"go/version"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"
)

// daggersGo is the Go of a released Dagger v0.21.8. An engine that was built locally has a newer one, and hides the mistake.
const daggersGo = "go1.26.1"

// requirements gives the version of each module that a go.mod requires, once it has seen that Dagger can build it.
func requirements(t *testing.T, file string) map[string]string {
	mod, err := modfile.Parse(file, []byte(read(t, root, file)), nil)
	require.NoError(t, err)
	assert.LessOrEqual(t, version.Compare("go"+mod.Go.Version, daggersGo), 0, "%s needs a newer Go than Dagger has", file)
	assert.Nil(t, mod.Toolchain, file)

	versions := map[string]string{}
	for _, r := range mod.Require {
		versions[r.Mod.Path] = r.Mod.Version
	}
	return versions
}

func TestTheDaggerModuleHasAllThatItNeedsToLoad(t *testing.T) {
	ours := requirements(t, "go.mod")
	modules := requirements(t, ".dagger/go.mod")
	assert.NotContains(t, modules, "dagger.io/dagger")

	var config struct{ Include []string }
	require.NoError(t, json.Unmarshal([]byte(read(t, root, "dagger.json")), &config))

	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}", "./internal/app/module", "./internal/engine/dagger", "./internal/helper/builtin")
	list.Dir = root
	packages, err := list.Output()
	require.NoError(t, err)

	sums := read(t, root, ".dagger/go.sum")
	for line := range strings.Lines(string(packages)) {
		path, module, _ := strings.Cut(strings.TrimSpace(line), " ")
		if own, ok := strings.CutPrefix(path, "github.com/layerproof/layerproof/"); ok {
			folder, _, _ := strings.Cut(own, "/")
			assert.True(t, slices.Contains(config.Include, folder), "dagger.json must include %s", folder)
		} else if module != "" {
			const cure = "%s: run `dagger develop`, or `go mod tidy` in .dagger"
			assert.GreaterOrEqual(t, semver.Compare(modules[module], ours[module]), 0, cure, module)
			assert.Positive(t, strings.Count(sums, module+" "+modules[module]+" h1:"), cure, module)
		}
	}
}
