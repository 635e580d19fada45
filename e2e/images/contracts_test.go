package images_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

var agents = []string{"openclaw", "hermes", "deepagents"}

func TestImagesMeetTheirContracts(t *testing.T) {
	for _, name := range append([]string{"base"}, agents...) {
		t.Run(name, func(t *testing.T) {
			img := built(t, name)
			inherited := built(t, "base")
			if name == "openclaw" {
				inherited.Checks = slices.Concat(inherited.Checks, built(t, "state").Checks)
			}
			// The mutations of the base and of the state stage speak for an agent only if its contract has their checks.
			for _, c := range inherited.Checks {
				if c.File != "base/contract.yaml" {
					assert.Equal(t, report.Pass, img.check(t, c.Name).Status, c.Name)
				}
			}
			t.Logf("download %d bytes, hidden %d", img.Size.Download, img.Size.Hidden)
		})
	}
}

func TestCheckoutModesDoNotReachTheImage(t *testing.T) {
	if testing.Short() {
		t.Skip("`make test-images` runs this")
	}
	base := recipe{Dockerfile: "base/Dockerfile"}
	strict, loose := checkoutUnder(t, 0o022), checkoutUnder(t, 0o002)
	a, b := base.build(t, holds, strict, t.TempDir()), base.build(t, holds, loose, t.TempDir())
	layerproof(t, holds, "diff", a.archive(), b.archive())

	t.Run("OpenClaw's state", func(t *testing.T) {
		layerproof(t, holds, "diff",
			stateStage.on(t, holds, a, strict, t.TempDir()).archive(),
			stateStage.on(t, holds, a, loose, t.TempDir()).archive())
	})

	t.Run("but they do without --chmod", func(t *testing.T) {
		edit(t, loose, base.Dockerfile, "COPY --chmod=0444 ", "COPY ")
		base.Contract = only(t, loose, built(t, "base"), bundleFiles)
		assertCaught(t, base.build(t, broken, loose, t.TempDir()), bundleFiles, "0664")
	})
}

// checkoutUnder gives the files the modes that git gives them under a umask.
func checkoutUnder(t *testing.T, umask fs.FileMode) string {
	t.Helper()
	dir := checkout(t)
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o666)
		if info.Mode()&0o100 != 0 {
			mode = 0o777
		}
		return os.Chmod(path, mode&^umask)
	}))
	return dir
}
