package compare

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/compare/gitrev"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// SideOptions name one of the two things compared. They have the fields of pipeline.Side.
type SideOptions struct {
	Source    string
	Name      string
	BuildArgs []string
	NoCaches  bool
}

// side is one of the two things compared.
type side struct {
	letter    string
	opts      SideOptions
	described *report.Side // its place in the result
	// id keeps its cached steps and cache mounts from those of the other side, and from the user's.
	id string

	checkout *gitrev.Checkout // nil unless it is a git revision
	project  *build.Project
	edited   string // the path of the file of --edit

	first    *build.Run // the untimed one, which gives the sizes and the contract's verdict
	last     *build.Run
	lastTook time.Duration
	samples  map[string][]report.Image // by targetKey
}

func newSide(letter string, opts SideOptions, described *report.Side) *side {
	return &side{letter: letter, opts: opts, described: described, id: rand.Text(), samples: map[string][]report.Image{}}
}

func describeSide(shared workspace.Options, own SideOptions) report.Side {
	described := report.Side{Name: cmp.Or(own.Name, own.Source, "the working tree"), Caches: !shared.NoCaches && !own.NoCaches}
	for _, arg := range own.BuildArgs {
		described.BuildArgs = append(described.BuildArgs, secretscan.Redact(arg))
	}
	return described
}

// blame says which side some mistakes are in.
func (s *side) blame(err error) error {
	problems := slices.Clone(problem.Of(err))
	for i := range problems {
		problems[i].Message = fmt.Sprintf("in %s: %s", s.described.Name, problems[i].Message)
	}
	return problems
}

// PlanSides reads and plans both projects. A source that is no file or folder is taken from git.
func (c *Comparison) PlanSides(ctx context.Context) error {
	if err := c.ws.OpenCacheAndEngine(); err != nil {
		return err
	}

	var revisions, folders []*side
	for _, s := range c.sides() {
		if s.opts.Source == "" || c.ws.Env.Exists(s.opts.Source) {
			folders = append(folders, s)
			continue
		}

		revisions = append(revisions, s)
		if err := c.checkOut(ctx, s); err != nil {
			return s.blame(err)
		}
	}

	// Folders go first, since a revision's copy is made to resemble the folder that it is compared with.
	for _, s := range folders {
		if err := c.planSide(ctx, s, c.projectFileOf(s)); err != nil {
			return s.blame(err)
		}
	}
	for _, s := range revisions {
		if len(folders) > 0 {
			if err := c.matchUntrackedFiles(ctx, s, folders[0]); err != nil {
				return s.blame(err)
			}
		}
		if err := c.planSide(ctx, s, s.checkout.Path); err != nil {
			return s.blame(err)
		}
	}

	c.result.Project = c.b.project.Title
	c.conditions.Engine = c.ws.Engine.Traits().Name
	return nil
}

// projectFileOf gives the project file, or the folder, of a side that is on disk.
func (c *Comparison) projectFileOf(s *side) string {
	file := c.ws.Options.File
	if s.opts.Source == "" {
		return file
	}

	// With -f images/layerproof.yaml, a folder is another checkout of the same repository.
	inside := filepath.Join(s.opts.Source, file)
	if filepath.IsLocal(file) && c.ws.Env.Exists(inside) {
		return inside
	}
	return s.opts.Source
}

// checkOut copies a side's revision out of git.
func (c *Comparison) checkOut(ctx context.Context, s *side) error {
	dir, err := c.ws.Cache.TempDir()
	if err != nil {
		return err
	}
	c.ws.CloseLater(tempDir(dir))

	checkout, err := gitrev.Export(ctx, c.ws.Env.Path(cmp.Or(c.ws.Options.File, ".")), s.opts.Source, dir)
	if err != nil {
		return err
	}
	if checkout.Submodules {
		c.noteUnmatched("%s has submodules, which are empty in its copy", s.opts.Source)
	}

	s.checkout = &checkout
	s.described.Commit = checkout.Commit
	return nil
}

// tempDir is a folder that is removed when it is closed.
type tempDir string

func (dir tempDir) Close() error { return os.RemoveAll(string(dir)) }

// matchUntrackedFiles deals with the files that a folder's steps read and no revision has: it copies .git, and reports
// the rest.
func (c *Comparison) matchUntrackedFiles(ctx context.Context, revision, folder *side) error {
	var read []string
	for _, t := range folder.project.Targets {
		files, err := t.Draft.HostFiles(ctx)
		if err != nil {
			return err
		}
		read = append(read, files...)
	}
	if err := revision.checkout.CopyGitIfRead(read); err != nil {
		return err
	}

	ignored, err := gitrev.Ignored(ctx, revision.checkout.Repository, read)
	if len(ignored) > 0 {
		c.noteUnmatched("%s lacks %s that git ignores and the other side's steps read, such as %s; list them in .dockerignore",
			revision.opts.Source, units.Count(len(ignored), "file"), ignored[0])
	}
	return err
}

func (c *Comparison) planSide(ctx context.Context, s *side, file string) (err error) {
	opts := build.WithFixedEpoch(c.ws.Options)
	opts.File = file
	opts.BuildArgs = slices.Concat(opts.BuildArgs, s.opts.BuildArgs)
	opts.NoCaches = opts.NoCaches || s.opts.NoCaches

	s.project, err = build.LoadProject(ctx, c.ws, opts)
	if err != nil {
		return err
	}

	edit := c.conditions.Edit
	if edit == "" {
		return nil
	}
	s.edited, err = filepath.EvalSymlinks(s.project.Spec.Abs(edit))
	if err != nil {
		return fmt.Errorf("--edit %s: %w; the path is relative to the project file", edit, problem.Cause(err))
	}
	return nil
}
