package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	spec "github.com/layerproof/layerproof/internal/project"
)

func folderWith(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	return dir
}

func TestAMisnamedProjectFileIsNotPassedOver(t *testing.T) {
	for _, name := range []string{
		"Layerproof.yaml", "LAYERPROOF.YML", "layerproof.yaml.txt", "layerproof.yaml.yaml", ".layerproof.yaml",
		"layer-proof.yaml", "layerproof (1).yaml", "layerproof.yaml ",
	} {
		_, err := spec.Loader{}.Load(t.Context(), folderWith(t, "Dockerfile", name), "")
		require.ErrorContains(t, err, name)
		assert.ErrorContains(t, err, "rename it to layerproof.yaml")
	}
}

func TestABrokenLinkToTheProjectFileIsNotPassedOver(t *testing.T) {
	dir := folderWith(t, "Dockerfile")
	require.NoError(t, os.Symlink("gone.yaml", filepath.Join(dir, "layerproof.yaml")))

	_, err := spec.Loader{}.Load(t.Context(), dir, "")
	assert.ErrorContains(t, err, "mend the link")
}

func TestOtherFilesOfOurNameAreLeftAlone(t *testing.T) {
	project, err := spec.Loader{}.Load(t.Context(), folderWith(t, "Dockerfile", "layerproof", "layerproof.lock", "layerproof.txt", "layerproof.json"), "")
	require.NoError(t, err)
	assert.Equal(t, []string{"app"}, project.Names())
}
