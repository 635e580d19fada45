package promises_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/layerproof/layerproof/internal/app/cli"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/project"
)

var update = flag.Bool("update", false, "write the schemas again, and add what is new to the surface")

const root = "../../.."

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func commands(cmd *cobra.Command) (lines []string) {
	lines = append(lines, cmd.CommandPath())
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s -%s %s default=%s", cmd.CommandPath(), f.Name, f.Shorthand, f.Value.Type(), f.DefValue))
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, commands(sub)...)
	}
	return lines
}

func fields(list *ast.FieldList, format string) (texts []string) {
	for i := 0; list != nil && i < len(list.List); i++ {
		f := list.List[i]
		kind, names := types.ExprString(f.Type), f.Names
		if f.Tag != nil {
			kind += " " + f.Tag.Value
		}
		if names == nil {
			names = []*ast.Ident{{Name: "_"}}
		}
		for _, name := range names {
			texts = append(texts, fmt.Sprintf(format, name, kind))
		}
	}
	return texts
}

// declarations lists what a folder exports. A Dagger function may gain arguments, so there each has a line of its own.
func declarations(t *testing.T, dir string) (lines []string) {
	files, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
	require.NoError(t, err)
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".gen.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		require.NoError(t, err)
		ast.FileExports(file)
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				receiver := strings.Join(fields(n.Recv, "%.0s%s."), "")
				name, results := dir+" func "+receiver+n.Name.Name, fields(n.Type.Results, "%.0s%s")
				if receiver != "" && !ast.IsExported(strings.TrimPrefix(receiver, "*")) {
					return false
				}
				if dir == ".dagger" {
					lines = append(append(lines, fmt.Sprint(name, " ", results)), fields(n.Type.Params, name+" %s %s")...)
				} else {
					lines = append(lines, fmt.Sprint(name, " ", fields(n.Type.Params, "%.0s%s"), results))
				}
				return false
			case *ast.TypeSpec:
				if s, ok := n.Type.(*ast.StructType); ok && dir != ".dagger" {
					lines = append(lines, fields(s.Fields, dir+" field "+n.Name.Name+".%s %s")...)
				}
			case *ast.ValueSpec:
				lines = append(lines, fmt.Sprint(dir, " value ", n.Names[0], " ", types.ExprString(n.Values[0])))
			}
			return true
		})
	}
	return lines
}

func TestThePublicSurfaceOnlyGrows(t *testing.T) {
	now := slices.Concat(commands(cli.Root()), declarations(t, "pipeline"), declarations(t, "report"), declarations(t, ".dagger"))
	var action struct{ Inputs, Outputs map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, root, "action.yml")), &action))
	for name := range maps.Keys(action.Inputs) {
		now = append(now, "action input "+name)
	}
	for name := range maps.Keys(action.Outputs) {
		now = append(now, "action output "+name)
	}
	promised := strings.FieldsFunc(read(t, "testdata/surface.txt"), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		assert.True(t, slices.Contains(now, line), "a released name is gone or has changed: %s", line)
	}
	if *update {
		promised = slices.Compact(slices.Sorted(slices.Values(append(promised, now...))))
		require.NoError(t, os.WriteFile("testdata/surface.txt", []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}
	for _, line := range now {
		assert.True(t, slices.Contains(promised, line), "this would be a new promise; if it is meant, run `make generate`: %s", line)
	}
}

func TestTheSchemasAreThoseOfTheGoTypes(t *testing.T) {
	for name, generate := range map[string]func() ([]byte, error){"project": project.Schema, "contract": contract.Schema} {
		schema, err := generate()
		require.NoError(t, err)
		file := filepath.Join(root, "docs/schemas", name+".json")
		if *update {
			require.NoError(t, os.WriteFile(file, schema, 0o644))
		}
		assert.Equal(t, string(schema), read(t, file), "run `make generate`")
	}
}
