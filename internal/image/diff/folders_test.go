package diff_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/diff"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func TestAFileBesideListedFoldersIsNamedItself(t *testing.T) {
	a := it.New(it.Layer{it.Sized("app/lib/a", 100), it.Sized("app/main", 100)}).Scan(t)
	b := it.New(it.Layer{it.Sized("app/lib/a", 5000), it.Sized("app/main", 3000)}).Scan(t)
	assert.Equal(t, []report.FolderChange{{Path: "/app/lib", A: 100, B: 5000}, {Path: "/app/main", A: 100, B: 3000}}, diff.Folders(a, b, true))
}

func TestNoFolderIsListedBesideItsChildren(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		layer := func() it.Layer {
			var files it.Layer
			for i := range 30 {
				folder := ""
				for range random.IntN(4) {
					folder += fmt.Sprint("d", random.IntN(2), "/")
				}
				files = append(files, it.Sized(fmt.Sprint(folder, i), 1<<random.IntN(12)))
			}
			return files
		}

		listed := diff.Folders(it.New(layer()).Scan(t), it.New(layer()).Scan(t), true)
		require.NotEmpty(t, listed)
		for i, outer := range listed {
			for j, inner := range listed {
				within := strings.HasPrefix(inner.Path+"/", strings.TrimSuffix(outer.Path, "/")+"/")
				require.Equal(t, i == j, within, "seed %d: %s and %s", seed, outer.Path, inner.Path)
			}
		}
	}
}
