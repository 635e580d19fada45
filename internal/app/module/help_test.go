package module_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests read the source of .dagger, which cannot be compiled without an engine.

func parseFolder(t *testing.T, dir string) (*token.FileSet, []*ast.File) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join("../../..", dir, "*.go"))
	require.NoError(t, err)

	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		if !strings.HasSuffix(name, ".gen.go") {
			file, err := parser.ParseFile(positions, name, nil, parser.ParseComments)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	require.NotEmpty(t, files)
	return positions, files
}

// daggerFunctions lists the functions that Dagger offers: the constructor, and the exported methods of exported types.
func daggerFunctions(file *ast.File) []*ast.FuncDecl {
	var functions []*ast.FuncDecl
	for _, declaration := range file.Decls {
		f, ok := declaration.(*ast.FuncDecl)
		if !ok || !f.Name.IsExported() {
			continue
		}
		if f.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")) {
			functions = append(functions, f)
		}
	}
	return functions
}

func TestEveryFunctionHasASummaryAndEveryArgumentHasHelp(t *testing.T) {
	positions, files := parseFolder(t, ".dagger")

	for _, file := range files {
		comments := ast.NewCommentMap(positions, file, file.Comments)
		for _, f := range daggerFunctions(file) {
			// Dagger's lists show the first line alone.
			summary, _, _ := strings.Cut(f.Doc.Text(), "\n")
			assert.Regexp(t, `^`+f.Name.Name+` .+\.$`, summary)

			for _, argument := range f.Type.Params.List {
				if types.ExprString(argument.Type) == "context.Context" {
					continue
				}

				where := positions.Position(argument.Pos()).String()
				if assert.NotEmpty(t, comments[argument], where) {
					assert.Regexp(t, `^[^+]+\.\n`, comments[argument][0].Text(), where)
				}
			}
		}
	}
}

// By default Dagger keeps a result for days, in which a registry, a probe or a handle may have changed.
func TestNoResultOutlivesItsSession(t *testing.T) {
	_, files := parseFolder(t, ".dagger")

	for _, file := range files {
		for _, f := range daggerFunctions(file) {
			if f.Name.Name != "Render" { // which depends on its file alone
				assert.Regexp(t, `\+cache="(never|session)"`, f.Doc.Text(), f.Name.Name)
			}
		}
	}
}

// Dagger refuses a result with a value that its enum lacks.
func TestTheModulesEnumsHaveEveryValueOfTheReports(t *testing.T) {
	ofReports := constantsOf(t, "report")
	ofModule := constantsOf(t, ".dagger")

	for inReport, inModule := range map[string]string{"Status": "Verdict", "StepStatus": "StepStatus", "Verdict": "Trend"} {
		require.NotEmpty(t, ofReports[inReport])
		assert.ElementsMatch(t, ofReports[inReport], ofModule[inModule], inModule)
	}
}

// constantsOf gives the values of a package's typed text constants, by their type.
func constantsOf(t *testing.T, dir string) map[string][]string {
	_, files := parseFolder(t, dir)

	values := map[string][]string{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || spec.Type == nil || len(spec.Values) != 1 {
				continue
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
				kind := types.ExprString(spec.Type)
				values[kind] = append(values[kind], constant.StringVal(constant.MakeFromLiteral(literal.Value, literal.Kind, 0)))
			}
		}
	}
	return values
}

// An engine that was built locally writes its own, newer Go there, which a released one refuses.
func TestTheExampleAsksForTheGoOfTheModule(t *testing.T) {
	goLineOf := func(dir string) string {
		text, err := os.ReadFile(filepath.Join("../../..", dir, "go.mod"))
		require.NoError(t, err)
		return regexp.MustCompile(`(?m)^go .+$`).FindString(string(text))
	}
	assert.Equal(t, goLineOf(".dagger"), goLineOf("examples/dagger"))
}

func TestTheModuleUsesNothingThatDagger1Lacks(t *testing.T) {
	gone := []string{"CurrentWorkspace", "ClientID"}
	positions, files := parseFolder(t, ".dagger")

	for _, file := range files {
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				assert.NotContains(t, gone, selector.Sel.Name, positions.Position(selector.Pos()).String())
			}
		}
	}
}
