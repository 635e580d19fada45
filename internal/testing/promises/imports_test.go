package promises_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Whoever imports checks for a test should not have to compile an engine's client.
func TestChecksImportsNoEngine(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./checks")
	list.Dir = root
	printed, err := list.Output()
	require.NoError(t, err)

	packages := strings.Fields(string(printed))
	require.Contains(t, packages, "github.com/layerproof/layerproof/internal/contract")
	for _, name := range packages {
		assert.NotRegexp(t, `moby/buildkit|layerproof/internal/engine`, name)
	}
}
