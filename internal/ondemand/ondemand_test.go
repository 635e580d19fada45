package ondemand_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tonistiigi/fsutil"

	"github.com/layerproof/layerproof/internal/ondemand"
	"github.com/layerproof/layerproof/internal/testing/sourcetest"
)

var repository = map[string]string{
	"Dockerfile":                "",
	"layerproof.yaml":           "",
	"release.tar":               "",
	"odd [name]!":               "odd",
	"node_modules/a/index.js":   "",
	"node_modules/a/Dockerfile": "",
	"src/main.go":               "main",
	"src/main_test.go":          "",
	"src/lib/lib.go":            "",
	"src/shared":                "-> ../vendor/shared",
	"src/root":                  "-> /",
	"vendor/shared/shared.go":   "shared",
	"vendor/shared/next":        "-> ../../docs/page.md",
	"vendor/other/other.go":     "",
	"docs/page.md":              "page",
	"loop":                      "-> loop",
	"escape":                    "-> ../elsewhere",
}

func TestAFileArrivesWithItsSymlinksAndLittleElse(t *testing.T) {
	dir := sourcetest.Write(t, repository)

	for name, want := range map[string][]string{
		"Dockerfile":      {"Dockerfile", "layerproof.yaml"},
		"odd [name]!":     {"odd [name]!"},
		"src/main.go":     {"src/main.go"},
		"src/shared/next": {"docs/page.md", "src/shared", "vendor/shared/next"},
		"src":             nil,
		"absent/file":     nil,
		"src/main.go/x":   {"src/main.go"},
		"loop":            {"loop"},
	} {
		source, root := sourcetest.Mirror(t, dir)
		source.File(filepath.Join(root, name))

		require.NoError(t, source.Err(), name)
		assert.Equal(t, want, sourcetest.Files(t, root), name)

		original, wantErr := os.ReadFile(filepath.Join(dir, name))
		copied, err := os.ReadFile(filepath.Join(root, name))
		assert.Equal(t, original, copied, name)
		assert.Equal(t, errors.Unwrap(wantErr), errors.Unwrap(err), name)
	}
}

func TestAPathOutsideTheSourceIsReportedOnce(t *testing.T) {
	for _, name := range []string{"..", "../other", "escape", "src/root"} {
		source, root := sourcetest.Mirror(t, sourcetest.Write(t, repository))
		source.File(filepath.Join(root, name))
		source.Tree(filepath.Join(root, name))

		err := source.Err()
		require.ErrorContains(t, err, "--source . --file images/layerproof.yaml", name)
		assert.NotContains(t, err.Error(), "\n")
		assert.NoError(t, source.Err())
	}
}

func TestAFailedFetchIsNotTakenForAMissingFile(t *testing.T) {
	source := &ondemand.Source{}
	root := filepath.Join(t.TempDir(), "source")
	require.NoError(t, source.Add(root, func(string, ondemand.Filter, string) error { return errors.New("the session ended") }))

	for range 2 {
		source.File(filepath.Join(root, ".dockerignore"))
		require.ErrorContains(t, source.Err(), "the session ended")
	}
}

// sent lists what BuildKit's client would send of a context, with each entry's mode.
func sent(t *testing.T, dir string, paths, excludes []string) []string {
	t.Helper()
	whole, err := fsutil.NewFS(dir)
	require.NoError(t, err)
	filtered, err := fsutil.NewFilterFS(whole, &fsutil.FilterOpt{FollowPaths: paths, ExcludePatterns: excludes})
	require.NoError(t, err)

	var entries []string
	err = filtered.Walk(t.Context(), "", func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)

		entries = append(entries, fmt.Sprint(name, " ", info.Mode()))
		return nil
	})
	require.NoError(t, err)
	return entries
}

func TestAContextHasAllThatBuildKitWouldSend(t *testing.T) {
	dir := sourcetest.Write(t, repository)
	require.NoError(t, os.Chmod(filepath.Join(dir, "vendor/shared"), 0o750))

	somePaths := []string{
		"src", "src/*.go", "src/lib", "src/shared", "src/shared/shared.go", "src/*/next", "*/shared/*.go", "src/root/docs",
		"src/root", "vendor/shared/next", "absent/file", "loop", "escape", "Dockerfile",
	}
	someExcludes := []string{"node_modules", "**/*_test.go", "vendor/o*", "docs", "*.tar", "src/lib", "!**/lib.go"}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string, oneIn int) (picked []string) {
		for _, item := range from {
			if random.IntN(oneIn) == 0 {
				picked = append(picked, item)
			}
		}
		return picked
	}

	for range 40 {
		source, root := sourcetest.Mirror(t, dir)
		source.File(filepath.Join(root, "src/main.go"))

		// Several images may share one context.
		for range 2 {
			paths, excludes := pick(somePaths, 7), pick(someExcludes, 2)
			source.Paths(root, paths, excludes)

			require.NoError(t, source.Err())
			require.Equal(t, sent(t, dir, paths, excludes), sent(t, root, paths, excludes), "%q less %q", paths, excludes)
		}
	}
}

func TestWhatNoStepReadsStaysWhereItIs(t *testing.T) {
	source, root := sourcetest.Mirror(t, sourcetest.Write(t, repository))
	source.Paths(root, []string{"src/*.go", "src/shared/shared.go"}, []string{"**/*_test.go"})

	assert.Equal(t, []string{"src/main.go", "src/shared", "vendor/shared/shared.go"}, sourcetest.Files(t, root))
}

func TestAFolderKeepsItsTimeHoweverItIsFilled(t *testing.T) {
	dir := sourcetest.Write(t, repository)
	longAgo := time.Unix(1e9, 0)
	require.NoError(t, os.Chtimes(filepath.Join(dir, "src"), time.Time{}, longAgo))

	source, root := sourcetest.Mirror(t, dir)
	source.Paths(root, []string{"src/lib"}, nil)
	source.Paths(root, []string{"src"}, []string{"src/*.go"})
	source.Paths(root, []string{"src/main.go"}, nil)
	source.File(filepath.Join(root, "src/main_test.go"))

	info, err := os.Stat(filepath.Join(root, "src"))
	require.NoError(t, err)
	assert.Equal(t, longAgo, info.ModTime())
}
