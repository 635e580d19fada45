package promises_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/project"
)

var update = flag.Bool("update", false, "write the schemas and the reference again, and add what is new to the surface")

// root is the top of the repository.
const root = "../../.."

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

// assertFresh holds a generated file of the repository to its text, or with -update writes it.
func assertFresh(t *testing.T, name, text string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	assert.Equal(t, text, read(t, root, name), "%s is stale; run `make generate`", name)
}

func TestTheSchemasAreThoseOfTheGoTypes(t *testing.T) {
	for name, generate := range map[string]func() ([]byte, error){"project": project.Schema, "contract": contract.Schema} {
		schema, err := generate()
		require.NoError(t, err)
		assertFresh(t, "docs/schemas/"+name+".json", string(schema))
	}
}
