package promises_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// The files under testdata/v1 are as users stored them with version 1 of each format. They are never edited.
const stored = "testdata/v1"

func TestFilesOfVersion1OpenWhole(t *testing.T) {
	loaded, err := project.Loader{}.Load(t.Context(), stored, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"base", "app"}, loaded.Names())

	checks, err := contract.Load(stored, "contract.yaml", map[string]string{"VERSION": "1"})
	require.NoError(t, err)
	assert.True(t, checks.HasProbes())

	lock, err := lockfile.Read(stored + "/" + lockfile.File)
	require.NoError(t, err)
	assert.Equal(t, read(t, stored, lockfile.File), string(lock.Text()))

	for _, name := range []string{"report.json", "compare.json"} {
		var again strings.Builder
		require.NoError(t, output.Stored(&again, name, []byte(read(t, stored, name)), "json", ""))

		var before, after any
		require.NoError(t, json.Unmarshal([]byte(read(t, stored, name)), &before))
		require.NoError(t, json.Unmarshal([]byte(again.String()), &after))
		assertKept(t, name, before, after)
	}
}

// assertKept lets a later version add fields.
func assertKept(t *testing.T, path string, before, after any) {
	switch before := before.(type) {
	case map[string]any:
		for key, value := range before {
			assertKept(t, path+"."+key, value, after.(map[string]any)[key])
		}
	case []any:
		require.Len(t, after, len(before), path)
		for i, item := range before {
			assertKept(t, path+"[]", item, after.([]any)[i])
		}
	default:
		assert.Equal(t, before, after, path)
	}
}
