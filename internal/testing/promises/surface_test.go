package promises_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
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
)

const (
	// surfaceFile has a line for each name that users may rely on. Lines are added, and never changed or removed.
	surfaceFile = "testdata/surface.txt"

	daggerModule = ".dagger"
)

func TestThePublicSurfaceOnlyGrows(t *testing.T) {
	now := slices.Concat(commandSurface(cli.Root()), actionSurface(t))
	for _, dir := range []string{"checks", "pipeline", "report", daggerModule} {
		now = append(now, packageSurface(t, dir)...)
	}

	promised := strings.FieldsFunc(read(t, surfaceFile), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		assert.True(t, slices.Contains(now, line), "a released name is gone or has changed: %s", line)
	}

	if *update {
		promised = append(promised, now...)
		slices.Sort(promised)
		promised = slices.Compact(promised)
		require.NoError(t, os.WriteFile(surfaceFile, []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}

	for _, line := range now {
		assert.True(t, slices.Contains(promised, line), "this would be a new promise; if it is meant, run `make generate`: %s", line)
	}
}

func commandSurface(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s -%s %s default=%s", cmd.CommandPath(), f.Name, f.Shorthand, f.Value.Type(), f.DefValue))
	})

	for _, sub := range cmd.Commands() {
		lines = append(lines, commandSurface(sub)...)
	}
	return lines
}

func actionSurface(t *testing.T) []string {
	var action struct{ Inputs, Outputs map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, root, "action.yml")), &action))

	var lines []string
	for name := range action.Inputs {
		lines = append(lines, "action input "+name)
	}
	for name := range action.Outputs {
		lines = append(lines, "action output "+name)
	}
	return lines
}

// packageSurface lists what a folder exports.
func packageSurface(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
	require.NoError(t, err)

	var lines []string
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".gen.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		require.NoError(t, err)

		ast.FileExports(file)
		lines = append(lines, fileSurface(dir, file)...)
	}
	return lines
}

func fileSurface(dir string, file *ast.File) []string {
	var lines []string
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			lines = append(lines, functionSurface(dir, n)...)
			return false
		case *ast.TypeSpec:
			if s, ok := n.Type.(*ast.StructType); ok && dir != daggerModule {
				for _, f := range fieldsOf(s.Fields) {
					lines = append(lines, fmt.Sprintf("%s field %s.%s %s", dir, n.Name, f.name, f.kind))
				}
			}
		case *ast.ValueSpec:
			lines = append(lines, fmt.Sprint(dir, " value ", n.Names[0], " ", types.ExprString(n.Values[0])))
		}
		return true
	})
	return lines
}

func functionSurface(dir string, function *ast.FuncDecl) []string {
	name := function.Name.Name
	if function.Recv != nil {
		receiver := kindsOf(function.Recv)[0]
		if !ast.IsExported(strings.TrimPrefix(receiver, "*")) {
			return nil
		}
		name = receiver + "." + name
	}
	prefix := dir + " func " + name
	results := kindsOf(function.Type.Results)

	if dir != daggerModule {
		return []string{fmt.Sprint(prefix, " ", kindsOf(function.Type.Params), results)}
	}

	// To its caller every Dagger function can fail, whether or not the Go function has an error.
	results = slices.DeleteFunc(results, func(kind string) bool { return kind == "error" })

	// A Dagger function may gain arguments, so each has a line of its own.
	lines := []string{fmt.Sprint(prefix, " ", results)}
	for _, argument := range fieldsOf(function.Type.Params) {
		lines = append(lines, prefix+" "+argument.name+" "+argument.kind)
	}
	return lines
}

// field is a field of a struct, a parameter or a result. Its kind is its type, with any tag.
type field struct{ name, kind string }

func fieldsOf(list *ast.FieldList) []field {
	if list == nil {
		return nil
	}

	var fields []field
	for _, f := range list.List {
		kind := types.ExprString(f.Type)
		if f.Tag != nil {
			kind += " " + f.Tag.Value
		}

		if f.Names == nil {
			fields = append(fields, field{"_", kind})
		}
		for _, name := range f.Names {
			fields = append(fields, field{name.Name, kind})
		}
	}
	return fields
}

func kindsOf(list *ast.FieldList) []string {
	var kinds []string
	for _, f := range fieldsOf(list) {
		kinds = append(kinds, f.kind)
	}
	return kinds
}
