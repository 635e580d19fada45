package workspace_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
)

func TestAnImageIsFoundInTheEnvironmentsFolderAsInTheWorkingFolder(t *testing.T) {
	dir := imagetest.WriteFiles(t, t.TempDir(), map[string]string{
		"debian/Dockerfile": "",
		"alpine":            "",
		"layout/oci-layout": "",
		"app.tar":           "",
	})
	env := &workspace.Environment{Dir: dir}

	refs := []string{
		"debian", "debian:trixie", "alpine", "alpine:3", "./alpine:3", "layout", "layout:1", "app.tar", "app.tar:app:1",
		"missing.tar", "./missing", "localhost:5000/app:1",
	}
	for _, ref := range refs {
		t.Run(ref, func(t *testing.T) {
			path, tag, local := env.SplitLocal(ref)

			t.Chdir(dir)
			wantPath, wantTag, wantLocal := oci.SplitLocal(ref)
			assert.Equal(t, filepath.Join(dir, wantPath), filepath.Clean(path))
			assert.Equal(t, wantTag, tag)
			assert.Equal(t, wantLocal, local)
		})
	}
}
