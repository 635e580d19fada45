package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Compare builds two sides repeatedly, compares their sizes and times, and fails if a gate fires.
// +cache="never"
func (m *Layerproof) Compare(
	ctx context.Context,
	// The project before the change.
	a *dagger.Directory,
	// The project after it. The default is the source.
	// +optional
	b *dagger.Directory,
	// The images to compare, along with their bases. The default is all.
	// +optional
	images []string,
	// cold (no layers, empty mounts; the default), warm (no layers, filled mounts) or edit.
	// +optional
	mode string,
	// The file that changes in edit mode, relative to the project file.
	// +optional
	edit string,
	// The timed builds of each side.
	// +default=6
	runs int,
	// Fail if the download grows by more than this, such as 5% or 10MB.
	// +optional
	maxSizeIncrease string,
	// Fail if the time grows significantly, and by more than this, such as 10% or 30s.
	// +optional
	maxTimeIncrease string,
	// Build arguments for A alone.
	// +optional
	aBuildArg []string,
	// Build arguments for B alone.
	// +optional
	bBuildArg []string,
	// off turns the cache mounts off for A alone.
	// +default="on"
	aCaches string,
	// off turns the cache mounts off for B alone.
	// +default="on"
	bCaches string,
	// What to print: text, json, markdown or html.
	// +default="text"
	format string,
	// Give the result whatever the verdict, which is then for the caller to read.
	// +optional
	lenient bool,
	// A branch, a tag or a whole commit id of the repository in --a, to build in place of its files.
	// +optional
	aRef string,
	// The same for B.
	// +optional
	bRef string,
) (string, error) {
	c, opts := m.beginCompare(ctx, images, side{a, aRef, aBuildArg, aCaches}, side{b, bRef, bBuildArg, bCaches})
	opts.Mode = mode
	opts.Edit = edit
	opts.Runs = runs
	opts.MaxSizeIncrease = maxSizeIncrease
	opts.MaxTimeIncrease = maxTimeIncrease

	return runAndRender(c, format, lenient, func() (*report.Comparison, error) { return pipeline.Compare(ctx, opts) })
}

// side is one of the two things compared. Without a folder it is the source.
type side struct {
	folder    *dagger.Directory
	ref       string
	buildArgs []string
	caches    string
}

// beginCompare prepares what Compare and Comparison share.
func (m *Layerproof) beginCompare(ctx context.Context, images []string, a, b side) (*call, pipeline.CompareOptions) {
	// Two folders need no other project.
	if a.folder != nil && b.folder != nil {
		m.Source = b.folder
		b.folder = nil
	}
	c := m.beginProject(ctx, images)

	return c, pipeline.CompareOptions{
		Options: c.opts,
		A:       m.openSide(c, "A", a),
		B:       m.openSide(c, "B", b),
	}
}

// openSide makes a side's files reachable.
func (m *Layerproof) openSide(c *call, letter string, s side) pipeline.Side {
	opened := pipeline.Side{Name: cmp.Or(s.ref, letter), BuildArgs: s.buildArgs, NoCaches: c.isOff(s.caches)}
	if s.folder == nil && s.ref == "" || c.err != nil {
		return opened
	}

	top, within := s.folder, ""
	if top == nil {
		top, within = m.repository(c)
	}
	if s.ref != "" {
		var err error
		top, err = checkOut(c.ctx, top, s.ref)
		c.fail(err)
	}

	opened.Source = filepath.Join(c.side(letter, top), within, m.Settings.File)
	c.files.File(opened.Source)
	c.fail(c.files.Err())

	// The pipeline would take a path that is not there for a git revision.
	if _, err := os.Stat(opened.Source); err != nil && c.err == nil {
		c.fail(fmt.Errorf("%s has no %s, so there is nothing to compare with", opened.Name, filepath.Join(within, m.Settings.File)))
	}
	return opened
}

// repository gives a folder with the .git of the call's project, and the path of the project's folder from there.
func (m *Layerproof) repository(c *call) (top *dagger.Directory, within string) {
	if m.Source != nil {
		return m.Source, ""
	}

	within, err := filepath.Rel(filepath.Join(c.dir, sourceFolder), c.sourceDir)
	c.fail(err)
	return m.workspace().Directory("/", dagger.WorkspaceDirectoryOpts{Include: []string{".git"}}), within
}

// checkOut gives the files of a revision. They come with the repository's .git, as those of a working tree do.
func checkOut(ctx context.Context, repository *dagger.Directory, ref string) (*dagger.Directory, error) {
	isRepository, err := repository.Exists(ctx, ".git", dagger.DirectoryExistsOpts{ExpectedType: dagger.ExistsTypeDirectoryType})
	if err != nil {
		return nil, err
	}
	if !isRepository {
		return nil, fmt.Errorf("%s cannot be found, since the folder has no .git folder; give the top of the repository, and its project with --file", ref)
	}

	tree, err := repository.AsGit().Ref(ref).Tree(dagger.GitRefTreeOpts{DiscardGitDir: true}).Sync(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be checked out: %w; give a branch, a tag or a whole commit id, and in a shallow clone fetch it first", ref, err)
	}
	return tree.WithDirectory(".git", repository.Directory(".git")), nil
}

// Repro builds twice from cold, and fails with the reason if the digests differ.
// +cache="never"
func (m *Layerproof) Repro(
	ctx context.Context,
	// The images to build, along with their bases. The default is all.
	// +optional
	images []string,
	// What to print: text or json.
	// +default="text"
	format string,
) (string, error) {
	c := m.beginProject(ctx, images)
	return runAndRender(c, format, false, func() (*report.Repro, error) { return pipeline.Repro(ctx, c.opts) })
}
