package e2e_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Stand-ins for the actions that need GitHub's services. Each does with its inputs what the pinned version's source does.

func (j *runnerJob) use(uses string, with map[string]string) (exit int, outputs map[string]string) {
	g := j.github
	action, version, _ := strings.Cut(uses, "@")
	if action == "YOUR-FORK/layerproof" {
		exit = j.useAction(with)
		return exit, j.outputs
	}
	require.Regexp(g.t, "^[0-9a-f]{40}$", version, "%s must be pinned to a commit", action)

	switch action {
	case "actions/checkout":
		// The project's folder is the checkout.
	case "sigstore/cosign-installer":
		// A test that signs has cosign on PATH already, and the others never call it.
	case "docker/metadata-action":
		return 0, g.metadata
	case "docker/login-action":
		g.logIn(with["registry"], with["username"], with["password"])
	case "actions/cache/restore":
		g.restoreCache(with["path"], strings.Fields(with["key"]+"\n"+with["restore-keys"]))
	case "actions/cache/save":
		g.saveCache(with["path"], with["key"])
	case "actions/upload-artifact":
		return g.upload(with["name"], strings.Split(with["path"], "\n")), nil
	case "actions/download-artifact":
		g.download(with["pattern"], with["path"])
	default:
		g.t.Fatalf("there is no stand-in for %s", action)
	}
	return 0, nil
}

func (g *github) logIn(registry, user, password string) {
	dir := g.t.TempDir()
	auth := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	config := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, registry, auth)

	require.NoError(g.t, os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600))
	g.project.env = append(g.project.env, "DOCKER_CONFIG="+dir)
}

func (g *github) restoreCache(path string, prefixes []string) {
	for _, prefix := range prefixes {
		for _, key := range g.cacheKeys {
			if strings.HasPrefix(key, prefix) {
				require.NoError(g.t, os.CopyFS(path, os.DirFS(filepath.Join(g.caches, key))))
				return
			}
		}
	}
}

func (g *github) saveCache(path, key string) {
	require.NotContains(g.t, g.cacheKeys, key, "a key can be saved once")
	require.NoError(g.t, os.CopyFS(filepath.Join(g.caches, key), os.DirFS(path)))
	g.cacheKeys = slices.Insert(g.cacheKeys, 0, key)
}

// upload fails on a name that the run has used. It leaves out hidden files.
func (g *github) upload(name string, patterns []string) (exit int) {
	artifact := filepath.Join(g.artifacts, name)
	if _, err := os.Stat(artifact); err == nil {
		return 1
	}
	if _, err := os.Stat(patterns[0]); err != nil {
		return 0
	}
	require.NoError(g.t, os.CopyFS(artifact, os.DirFS(patterns[0])))

	withoutArchives := slices.Contains(patterns, "!"+patterns[0]+"/**/*.tar")
	require.NoError(g.t, filepath.WalkDir(artifact, func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		if strings.HasPrefix(file.Name(), ".") || withoutArchives && strings.HasSuffix(path, ".tar") {
			return os.Remove(path)
		}
		return nil
	}))
	return 0
}

// download gives each artifact a folder of its own, unless there is only one.
func (g *github) download(pattern, path string) {
	artifacts, err := filepath.Glob(filepath.Join(g.artifacts, pattern))
	require.NoError(g.t, err)

	for _, artifact := range artifacts {
		dir := path
		if len(artifacts) > 1 {
			dir = filepath.Join(path, filepath.Base(artifact))
		}
		require.NoError(g.t, os.CopyFS(dir, os.DirFS(artifact)))
	}
}

func (g *github) artifactNames() []string {
	names, err := fs.Glob(os.DirFS(g.artifacts), "*")
	require.NoError(g.t, err)
	return names
}
