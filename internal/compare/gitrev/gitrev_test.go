package gitrev_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/compare/gitrev"
)

func git(t *testing.T, repository string, args ...string) string {
	t.Helper()
	options := []string{"-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"}
	out, err := exec.Command("git", append(options, args...)...).CombinedOutput()
	require.NoError(t, err, string(out))
	return strings.TrimSpace(string(out))
}

// newRepository has one commit, with a project in a subfolder and a file above it.
func newRepository(t *testing.T) string {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)

	repository := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(repository, "web"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(repository, "web", "Dockerfile"), []byte("committed"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(repository, "shared.txt"), nil, 0o644))

	git(t, repository, "init")
	git(t, repository, "add", ".")
	git(t, repository, "commit", "-m", "first")
	return repository
}

func TestExportCopiesTheWholeRevisionAndLeavesTheIndexAlone(t *testing.T) {
	repository := newRepository(t)
	dockerfile := filepath.Join(repository, "web", "Dockerfile")
	require.NoError(t, os.WriteFile(dockerfile, []byte("staged"), 0o644))
	git(t, repository, "add", ".")

	checkout, err := gitrev.Export(t.Context(), dockerfile, "HEAD", t.TempDir())
	require.NoError(t, err)

	content, err := os.ReadFile(checkout.Path)
	require.NoError(t, err)
	assert.Equal(t, "committed", string(content))
	assert.FileExists(t, filepath.Join(checkout.Path, "..", "..", "shared.txt"))
	assert.Equal(t, git(t, repository, "rev-parse", "HEAD"), checkout.Commit)
	assert.False(t, checkout.Submodules)
	assert.Equal(t, "M  web/Dockerfile", git(t, repository, "status", "--porcelain"))
}

func TestExportNoticesASubmodule(t *testing.T) {
	repository := newRepository(t)
	git(t, repository, "update-index", "--add", "--cacheinfo", "160000,"+git(t, repository, "rev-parse", "HEAD")+",library")
	git(t, repository, "commit", "-m", "second")

	checkout, err := gitrev.Export(t.Context(), repository, "HEAD", t.TempDir())
	require.NoError(t, err)
	assert.True(t, checkout.Submodules)
}

func TestExportOfAnUnknownRevision(t *testing.T) {
	_, err := gitrev.Export(t.Context(), newRepository(t), "missing", t.TempDir())
	require.ErrorContains(t, err, `"missing" is no folder, project file or git revision`)
}
