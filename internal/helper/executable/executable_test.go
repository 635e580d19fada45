package executable

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/helper"
)

func TestTheEmbeddedSourceNeedsOnlyTheStandardLibrary(t *testing.T) {
	var programFiles []string
	err := fs.WalkDir(helper.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, "_test.go") {
			programFiles = append(programFiles, name)
		}
		return err
	})
	require.NoError(t, err)
	require.Contains(t, programFiles, "main/main.go")

	for _, name := range programFiles {
		source, err := helper.Source.ReadFile(name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		require.NoError(t, err)

		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if folder, isOurs := strings.CutPrefix(imported, "github.com/layerproof/layerproof/internal/helper"); isOurs {
				_, err := helper.Source.ReadDir(path.Join(".", folder))
				require.NoError(t, err, "%s imports %s, which is not embedded", name, imported)
				continue
			}

			host, _, _ := strings.Cut(imported, "/")
			assert.NotContains(t, host, ".", "%s imports %s", name, imported)
		}
	}
}
