package module_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/pipeline"
)

// folderOf writes some files into a new folder.
func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for file, content := range files {
		path := filepath.Join(dir, file)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func TestGivenImagesMakeAProject(t *testing.T) {
	// YAML would take the second name for a number, and the target for a truth value.
	web := module.GivenImage{Name: "web", Dockerfile: "./docker/web: v2", Target: "no", ContractName: "contract.yaml", Layers: "stable"}
	base := module.GivenImage{Name: "1.0", Dockerfile: "Dockerfile", ContractPath: "checks/base.yaml"}
	projectFile, err := module.ProjectFile([]module.GivenImage{web, base})
	require.NoError(t, err)

	const contract = "version: 1\nchecks: [{absent: /tmp}]\n"
	dir := folderOf(t, map[string]string{
		"layerproof.yaml":      projectFile,
		"web/docker/web: v2":   "FROM scratch AS no\nCOPY docker /\nFROM scratch\nCOPY missing /\n",
		web.Contract():         contract,
		"1.0/Dockerfile":       "FROM scratch\n",
		"1.0/checks/base.yaml": contract,
	})
	plan, err := pipeline.Plan(t.Context(), pipeline.Options{File: dir, CacheDir: t.TempDir()})
	require.NoError(t, err)

	require.Len(t, plan.Images, 2)
	assert.Equal(t, "1.0/checks/base.yaml", plan.Images[0].Contract)
	assert.Equal(t, "web+contract.yaml", plan.Images[1].Contract)
	require.Len(t, plan.Images[1].Steps, 1)
	assert.Equal(t, "COPY docker /", plan.Images[1].Steps[0].Instruction)
}

func TestAGivenImageThatCannotBeBuiltIsRefused(t *testing.T) {
	earlier := []module.GivenImage{{Name: "app"}}
	require.NoError(t, module.GivenImage{Name: "web", Dockerfile: "sub/Dockerfile"}.Check(earlier))

	for message, given := range map[string]module.GivenImage{
		"cannot name an image":       {Name: "../web", Dockerfile: "Dockerfile"},
		`"layerproof.yaml" cannot`:   {Name: "layerproof.yaml", Dockerfile: "Dockerfile"},
		"a --name of its own":        {Name: "app", Dockerfile: "Dockerfile"},
		"its path within --context":  {Name: "web", Dockerfile: "../app/Dockerfile"},
		"give the file as":           {Name: "web", Dockerfile: "Dockerfile", ContractPath: "/contract.yaml"},
		"only one of --contract and": {Name: "web", Dockerfile: "Dockerfile", ContractPath: "a.yaml", ContractName: "b.yaml"},
	} {
		assert.ErrorContains(t, given.Check(earlier), message)
	}
}

func TestABaseNeedsAReferenceThatAFromCouldName(t *testing.T) {
	for _, ref := range []string{"base", "debian:trixie-slim", "localhost:5000/team/base:1"} {
		require.NoError(t, module.CheckBaseRef(ref))
		assert.Regexp(t, `^[\w.-]+\.tar$`, module.BaseArchive(ref))
	}
	for _, ref := range []string{"", "Base", "a=b", "scratch"} {
		assert.Error(t, module.CheckBaseRef(ref), ref)
	}
}

func TestALoginGoesToItsRegistryAlone(t *testing.T) {
	var logins []module.Login
	for _, address := range []string{"https://registry.example/v2/", "registry.example/team/web:1", "localhost:5000", "docker.io/team/web"} {
		registry, err := module.RegistryOf(address)
		require.NoError(t, err)
		logins = append(logins, module.Login{Registry: registry, Username: address, Password: "word\n"})
	}
	keychain := module.WithLogins(authn.NewMultiKeychain(), logins)

	for repository, want := range map[string]authn.Authenticator{
		"registry.example/other":      &authn.Basic{Username: "registry.example/team/web:1", Password: "word"},
		"localhost:5000/web":          &authn.Basic{Username: "localhost:5000", Password: "word"},
		"team/web":                    &authn.Basic{Username: "docker.io/team/web", Password: "word"},
		"localhost:5001/web":          authn.Anonymous,
		"registry.example.org/team/x": authn.Anonymous,
	} {
		resource, err := name.NewRepository(repository)
		require.NoError(t, err)
		found, err := keychain.Resolve(resource)
		require.NoError(t, err)
		assert.Equal(t, want, found, repository)
	}

	for _, address := range []string{"", "registry", "team/web", "debian:trixie"} {
		_, err := module.RegistryOf(address)
		assert.ErrorContains(t, err, "names no registry", address)
	}
}

func TestOnlyItsPinsMakeALockFileDiffer(t *testing.T) {
	lockOf := func(files map[string]string) module.Lock {
		files["Dockerfile"] = "FROM scratch\n"
		lock, err := module.ReadLock(t.Context(), pipeline.Options{File: folderOf(t, files), Environment: workspace.ProcessEnvironment()})
		require.NoError(t, err)
		return lock
	}
	pinned := "version: 1\nimages:\n  base:1: {index: 'sha256:" + strings.Repeat("a", 64) + "', platforms: {}}\n"

	none := lockOf(map[string]string{})
	plain := lockOf(map[string]string{"layerproof.lock": pinned})
	retyped := lockOf(map[string]string{"layerproof.lock": "# ours\r\n" + strings.ReplaceAll(pinned, "\n", "\r\n")})

	assert.False(t, none.Exists)
	assert.Equal(t, pinned, plain.Text)
	assert.True(t, plain.Differs(none))
	assert.False(t, plain.Differs(retyped))
}

func TestAReleaseInTheStandInsIsFoundThere(t *testing.T) {
	dir := folderOf(t, map[string]string{"old.tar": ""})
	located := module.LocateSince([]string{"old.tar", "web=old.tar", "web=registry.example/web:1", "registry.example/web:1"}, dir)

	archive := filepath.Join(dir, "old.tar")
	assert.Equal(t, []string{archive, "web=" + archive, "web=registry.example/web:1", "registry.example/web:1"}, located)
}
