package outdir

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// released is an output folder as the first release left it after each command that writes one. Its pages are cut short.
const released = "testdata/released"

func put(t *testing.T, dir, name, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// storedFolders gives a copy of the released folder, and one as Dagger exports it.
func storedFolders(t *testing.T) map[string]string {
	folders := map[string]string{"released": t.TempDir(), "exported": t.TempDir()}
	for _, dir := range folders {
		require.NoError(t, os.CopyFS(dir, os.DirFS(released)))
	}

	require.NoError(t, os.RemoveAll(filepath.Join(folders["exported"], Records)))
	return folders
}

func TestStoredFoldersAreKnownByTheirContent(t *testing.T) {
	for kind, dir := range storedFolders(t) {
		t.Run(kind, func(t *testing.T) {
			assert.Equal(t, []string{"."}, Written(dir))
			assert.False(t, IsUsers(dir))
			before := contents(t, dir)

			require.NoError(t, run(t.Context(), dir, "error", false, "junit.xml", "report.json"))
			for _, name := range []string{"images/app.tar", "logs/app.log", "junit.xml", "report.html", "report.md", "report.json"} {
				assert.Equal(t, before[name], contents(t, dir)["previous/"+name], name)
			}
			assert.NoFileExists(t, filepath.Join(dir, "images/app.tar"))

			beside := []string{"images/pruned.tar", "prune.json", "repro.json", "size.html", "size.json", "compare.html", "compare.md", "compare.json"}
			require.NoError(t, Add(t.Context(), dir, func() {}, func(d *Dir) error { return write(d, "new", beside...) }))
			assert.Equal(t, []string{"."}, Written(dir))
		})
	}
}

func TestAUsersFileIsNeverReplacedOrRemoved(t *testing.T) {
	theirs := map[string]string{
		"junit.xml":      `<testsuites name="jest tests" tests="1" failures="0" errors="0" time="1"><testsuite timestamp="2020-01-01T00:00:00"/></testsuites>`,
		"report.json":    `{"version": 1, "passed": true}`,
		"report.html":    "<title>Coverage</title>",
		"report.md":      "### PASS rates by team",
		"images/app.tar": "not an archive of ours",
	}

	for name, text := range theirs {
		folders := storedFolders(t)
		folders["empty"] = t.TempDir()
		folders["new"] = t.TempDir()
		require.NoError(t, run(t.Context(), folders["new"], "1", true, name, "report.json"))

		for kind, dir := range folders {
			put(t, dir, name, text)
			assert.NotContains(t, Written(dir), name, kind)
			assert.NotContains(t, Written(dir), ".", kind)

			err := run(t.Context(), dir, "2", true, name)
			require.ErrorContains(t, err, "it has a "+name+" that Layerproof did not write", kind)
			require.NoError(t, run(t.Context(), dir, "3", true, "other"))
			assert.Equal(t, text, contents(t, dir)[name], kind)
		}
	}
}

func TestALoneReportIsTheUsersCopy(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "report.json", contents(t, released)["report.json"])

	assert.Empty(t, Written(dir))
}

func TestAnInputOutlastsTheRun(t *testing.T) {
	for _, ending := range []string{"done", "error", "interrupted"} {
		dir := t.TempDir()
		require.NoError(t, run(t.Context(), dir, "1", true, output...))
		link := filepath.Join(t.TempDir(), "link.tar")
		require.NoError(t, os.Symlink(filepath.Join(dir, "images/app.tar"), link))

		d, err := Open(t.Context(), dir, func() {}, link)
		require.NoError(t, err)
		require.ErrorContains(t, d.Reserve("images/app.tar"), "its images/app.tar is an input of this command")
		if ending != "interrupted" {
			require.NoError(t, write(d, "2", "images/next.tar", "report.json"))
			require.NoError(t, d.Commit(ending == "done"))
		}
		require.NoError(t, d.Close())
		assert.Equal(t, "1", contents(t, dir)["images/app.tar"], ending)

		require.NoError(t, run(t.Context(), dir, "3", true, "report.json"))
		assert.Equal(t, map[string]string{"report.json": "3"}, contents(t, dir), "a run that does not read it clears it away")
	}
}

func TestAnInputUnderPreviousIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, run(t.Context(), dir, "1", true, output...))
	require.NoError(t, run(t.Context(), dir, "error", false, "report.json"))

	d, err := Open(t.Context(), dir, func() {}, filepath.Join(dir, "previous/images/app.tar"))
	require.NoError(t, err)
	require.ErrorContains(t, d.CheckInputs(), "its previous/images/app.tar is an input of this run")
	require.NoError(t, d.Close())
}

func TestPrepareRemovesOnlyItsOwnVerdict(t *testing.T) {
	for kind, dir := range storedFolders(t) {
		want := contents(t, dir)
		delete(want, "prune.json")

		require.NoError(t, Prepare(t.Context(), dir, func() {}, Beside{Reports: []string{"prune.json"}, Archives: []string{"images/pruned.tar"}}))
		assert.Equal(t, want, contents(t, dir), kind)
	}
}

func TestAFullDiskIsNamed(t *testing.T) {
	dir := t.TempDir()
	err := Add(t.Context(), dir, func() {}, func(d *Dir) error {
		return d.Write("size.json", func(io.Writer) error { return errors.Join(syscall.ENOSPC) })
	})

	require.ErrorContains(t, err, "no space left on device; free some space on the disk that holds "+dir)
}
