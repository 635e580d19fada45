package imports_test

import (
	"errors"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/layerproof/layerproof/"
	root   = "../../.."
)

// rule keeps the packages at and beneath some folders from importing others, even by way of a third.
type rule struct {
	from, except, never string // folders, with spaces between them
}

var rules = map[string]rule{
	"reading what users write needs no planner": {
		from:   "internal/project",
		except: "internal/project/scaffold", // `init` plans a Dockerfile to find its context
		never:  "internal/plan internal/engine internal/contract internal/build internal/publish internal/compare internal/output",
	},
	"planning needs no engine": {
		from:  "internal/plan",
		never: "internal/engine internal/contract internal/build internal/publish internal/compare internal/output",
	},
	"an engine knows nothing of what becomes of an image": {
		from:  "internal/engine",
		never: "internal/contract internal/build internal/publish internal/compare internal/output",
	},
	"an image is read without its checks": {
		from:  "internal/image",
		never: "internal/contract internal/publish internal/compare",
	},
	"a check knows nothing of projects": {
		from:  "checks internal/contract",
		never: "internal/project internal/build internal/publish internal/compare",
	},
	"a format needs only the report": {
		from:  "internal/output",
		never: "internal/project internal/plan internal/engine internal/image internal/contract internal/build",
	},
	"the report is plain data": {
		from:  "report",
		never: "internal",
	},
	"the leaves are leaves": {
		from:  "internal/limits internal/ondemand internal/problem internal/units internal/yamlfile",
		never: "internal/project internal/plan internal/engine internal/image internal/contract internal/output",
	},
	"only the front doors call the pipeline": {
		from:   "checks internal report",
		except: "internal/app internal/testing",
		never:  "pipeline internal/app/cli internal/app/module",
	},
	"only the command line links Docker's client": {
		from:   "checks internal pipeline report",
		except: "internal/app/cli internal/app/docker internal/app/doctor internal/testing",
		never:  "internal/app/docker",
	},
	"the tests' tools stay out of the product": {
		from:   "checks cmd internal pipeline report",
		except: "internal/testing",
		never:  "internal/testing",
	},
}

func TestImportsFollowTheWayOfTheData(t *testing.T) {
	graph := readImports(t)

	for name, r := range rules {
		t.Run(name, func(t *testing.T) {
			// A folder that was renamed would otherwise leave its rule with nothing to find.
			for folder := range strings.FieldsSeq(r.from + " " + r.except + " " + r.never) {
				require.DirExists(t, filepath.Join(root, folder))
			}

			for _, pkg := range slices.Sorted(maps.Keys(graph)) {
				if within(pkg, r.from) && !within(pkg, r.except) {
					assert.Empty(t, graph.chain(pkg, r.never, map[string]bool{}))
				}
			}
		})
	}
}

func TestAnImportIsFoundByWayOfAnother(t *testing.T) {
	chain := readImports(t).chain("cmd/layerproof", "internal/plan", map[string]bool{})
	assert.Regexp(t, `^cmd/layerproof imports .+ imports internal/plan`, chain)
}

func within(pkg, folders string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

// importGraph has, for each of our packages, those of ours that it imports outside its tests.
type importGraph map[string][]string

func readImports(t *testing.T) importGraph {
	t.Helper()
	graph := importGraph{}
	visit := func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if entry.Name() == "testdata" {
			return fs.SkipDir
		}

		pkg, err := build.ImportDir(filepath.Join(root, dir), 0)
		if _, noSource := errors.AsType[*build.NoGoError](err); noSource {
			return nil
		}
		for _, imported := range pkg.Imports {
			if ours, ok := strings.CutPrefix(imported, module); ok {
				graph[dir] = append(graph[dir], ours)
			}
		}
		return err
	}

	for _, top := range []string{"checks", "cmd", "internal", "pipeline", "report"} {
		require.NoError(t, fs.WalkDir(os.DirFS(root), top, visit))
	}
	return graph
}

// chain spells out the imports by which a package comes to one of the folders, or gives "".
func (g importGraph) chain(pkg, folders string, seen map[string]bool) string {
	if within(pkg, folders) {
		return pkg
	}
	if seen[pkg] {
		return ""
	}
	seen[pkg] = true

	for _, imported := range g[pkg] {
		if rest := g.chain(imported, folders, seen); rest != "" {
			return pkg + " imports " + rest
		}
	}
	return ""
}
