package outdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var output = []string{"images/app.tar", "logs/app.log", "report.json"}

func write(d *Dir, text string, names ...string) error {
	for _, name := range names {
		if err := d.Write(name, func(w io.Writer) error { _, err := io.WriteString(w, text); return err }); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, dir, text string, done bool, names ...string) error {
	d, err := Open(ctx, dir, func() {})
	if err != nil {
		return err
	}
	if err = write(d, text, names...); err == nil {
		err = d.Commit(done)
	}
	return errors.Join(err, d.Close())
}

// kill leaves the folder as the end of a process does.
func kill(t *testing.T, d *Dir) { require.NoError(t, errors.Join(d.lock.Unlock(), d.root.Close())) }

// contents gives the regular files that a user sees.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() || strings.Contains(name, Records) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

func whole(prefix, text string) map[string]string {
	files := map[string]string{}
	for _, name := range output {
		files[prefix+name] = text
	}
	return files
}

func TestARunReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, run(t.Context(), dir, "1", true, "logs/my notes", "images/old.tar", "report.json"))
	want := map[string]string{"notes": "mine", "logs/my": "mine", "images/mine.tar": "mine"}
	for name, text := range want {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	require.NoError(t, run(t.Context(), dir, "2", true, output...))
	maps.Copy(want, whole("", "2"))
	assert.Equal(t, want, contents(t, dir))
}

func TestAKilledRun(t *testing.T) {
	for name, until := range map[string]func(d *Dir) error{
		"at the start":  func(*Dir) error { return nil },
		"while writing": func(d *Dir) error { return write(d, "killed", output...) },
		"while committing": func(d *Dir) error {
			if err := errors.Join(write(d, "killed", "logs/other.log", output[0], output[2]), d.root.Remove(staging+"/report.json")); err != nil {
				return err
			}
			require.Error(t, d.Commit(true))
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, run(t.Context(), dir, "1", true, output...))
			for range 2 {
				d, err := Open(t.Context(), dir, func() { t.Error("nobody has the folder") })
				require.NoError(t, err)
				require.NoError(t, until(d))
				kill(t, d)
				assert.NoFileExists(t, filepath.Join(dir, "report.json"))
				assert.Equal(t, whole("", "1"), contents(t, filepath.Join(dir, Previous)))
			}
			require.NoError(t, run(t.Context(), dir, "2", true, output...))
			assert.Equal(t, whole("", "2"), contents(t, dir))
			assert.NoDirExists(t, filepath.Join(dir, staging))
		})
	}
}

func TestARunThatCouldNotDoItsJobKeepsThePreviousOutput(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, run(t.Context(), dir, "1", true, output...))
	want := whole("previous/", "1")
	for _, text := range []string{"error", "another error"} {
		require.NoError(t, run(t.Context(), dir, text, false, "report.json"))
		want["report.json"] = text
		assert.Equal(t, want, contents(t, dir))
	}
}

func TestAdd(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, run(t.Context(), dir, "1", true, output...))
	err := Add(t.Context(), dir, func() {}, func(d *Dir) error {
		return errors.Join(write(d, "half", "size.html"), d.Write("size.json", func(io.Writer) error { return io.ErrShortWrite }))
	})
	require.ErrorIs(t, err, io.ErrShortWrite)
	want := whole("", "1")
	assert.Equal(t, want, contents(t, dir))

	require.NoError(t, Add(t.Context(), dir, func() {}, func(d *Dir) error { return write(d, "size", "size.json") }))
	require.NoError(t, run(t.Context(), dir, "1", true, output...))
	want["size.json"] = "size"
	assert.Equal(t, want, contents(t, dir))
}

func TestTheReportOfACheckIsNotTakenForAKilledRuns(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, Add(t.Context(), dir, func() {}, func(d *Dir) error { return write(d, "check", "junit.xml", "report.json") }))
	d, err := Open(t.Context(), dir, func() {})
	require.NoError(t, err)
	kill(t, d)
	assert.Equal(t, map[string]string{"previous/junit.xml": "check", "previous/report.json": "check"}, contents(t, dir))
}

func TestAUsersOwnPreviousFolderIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, Previous, "mine"), 0o700))
	require.NoError(t, run(t.Context(), dir, "1", true, output...))
	require.ErrorContains(t, run(t.Context(), dir, "2", true, output...), "it has a previous that Layerproof did not write")
	assert.DirExists(t, filepath.Join(dir, Previous, "mine"))
	assert.Equal(t, whole("", "1"), contents(t, dir))
}

func TestNothingIsWrittenOutside(t *testing.T) {
	for _, link := range []string{"images", "report.json", Previous, Records, staging, scratch, listing, Records + "/lock"} {
		for _, target := range []string{"", "app.tar", "new"} {
			dir, outside := t.TempDir(), t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(outside, "app.tar"), []byte("../x\n"), 0o600))
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, link)), 0o700))
			require.NoError(t, os.Symlink(filepath.Join(outside, target), filepath.Join(dir, link)))
			for range 2 {
				if run(t.Context(), dir, "1", true, output...) == nil {
					assert.Equal(t, whole("", "1"), contents(t, dir), link)
				}
			}
			entries, err := os.ReadDir(outside)
			require.NoError(t, err)
			assert.Len(t, entries, 1, link)
			assert.Equal(t, map[string]string{"app.tar": "../x\n"}, contents(t, outside), link)
		}
	}
	for _, name := range []string{"../../x", "/x", "a\nb"} {
		require.ErrorContains(t, run(t.Context(), t.TempDir(), "1", true, name), "is not a name within the output folder")
	}
}

func TestASecondRunWaits(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(t.Context(), dir, func() {})
	require.NoError(t, err)
	require.NoError(t, write(first, "1", output...))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = Open(ctx, dir, cancel)
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, errors.Join(first.Commit(true), first.Close()))
	assert.Equal(t, whole("", "1"), contents(t, dir))
}

func TestRunsAtOnceDoNotMix(t *testing.T) {
	dir := t.TempDir()
	var runs sync.WaitGroup
	for i := range 4 {
		runs.Go(func() { assert.NoError(t, run(t.Context(), dir, fmt.Sprint(i), true, output...)) })
	}
	runs.Wait()
	files := contents(t, dir)
	assert.Equal(t, whole("", files["report.json"]), files)
}
