package build

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/compare/gitrev"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Side is one of the two things compared.
type Side struct {
	// Source is a folder, a project file or a git revision. The default is the project as it stands.
	Source string
	// Name is what reports call the side. The default is its source.
	Name string
	// BuildArgs and NoCaches are added to those in Options.
	BuildArgs []string
	NoCaches  bool
}

// side is a Side under way.
type side struct {
	*project
	edited string
	scope  string
	first  *run // the untimed one, which gives the sizes and the contract's verdict
	last   *run
	timed  map[string][]report.Image // by image and platform
}

// isRevision reports whether the side is to be taken from git.
func (s Side) isRevision() bool { return s.Source != "" && !exists(s.Source) }

// openSides plans both sides.
func (w *workspace) openSides(ctx context.Context, opts CompareOptions, c *report.Comparison) ([2]*side, error) {
	given := [2]Side{opts.A, opts.B}
	described := [2]*report.Side{&c.A, &c.B}

	var sides [2]*side
	var checkouts [2]*gitrev.Checkout
	for i := range given {
		*described[i] = describeSide(opts, given[i])
		if !given[i].isRevision() {
			continue
		}

		checkout, err := w.checkOut(ctx, opts, given[i].Source, &c.Conditions)
		if err != nil {
			return sides, about(described[i].Name, err)
		}
		checkouts[i] = &checkout
		described[i].Commit = checkout.Commit
	}

	// Folders go first, since a revision's copy is made to resemble the folder that it is compared with.
	var folder *side
	for i := range given {
		if checkouts[i] != nil {
			continue
		}

		var err error
		folder, err = w.openSide(ctx, opts, given[i], projectFileOf(opts, given[i]))
		if err != nil {
			return sides, about(described[i].Name, err)
		}
		sides[i] = folder
	}

	for i, checkout := range checkouts {
		if checkout == nil {
			continue
		}
		if err := resemble(ctx, checkout, given[i].Source, folder, &c.Conditions); err != nil {
			return sides, about(described[i].Name, err)
		}

		var err error
		sides[i], err = w.openSide(ctx, opts, given[i], checkout.Path)
		if err != nil {
			return sides, about(described[i].Name, err)
		}
	}
	return sides, nil
}

func describeSide(all CompareOptions, given Side) report.Side {
	described := report.Side{Name: cmp.Or(given.Name, given.Source, "the working tree"), Caches: !all.NoCaches && !given.NoCaches}
	for _, arg := range given.BuildArgs {
		described.BuildArgs = append(described.BuildArgs, secretscan.Redact(arg))
	}
	return described
}

// projectFileOf gives the project file, or the folder, of a side that is on disk.
func projectFileOf(all CompareOptions, given Side) string {
	if given.Source == "" {
		return all.File
	}

	// With -f images/layerproof.yaml, a folder is another checkout of the same repository.
	inside := filepath.Join(given.Source, all.File)
	if filepath.IsLocal(all.File) && exists(inside) {
		return inside
	}
	return given.Source
}

// checkOut copies a revision out of git.
func (w *workspace) checkOut(ctx context.Context, all CompareOptions, revision string, c *report.Conditions) (gitrev.Checkout, error) {
	dir, err := w.cache.TempDir()
	if err != nil {
		return gitrev.Checkout{}, err
	}
	w.own(remover(dir))

	checkout, err := gitrev.Export(ctx, cmp.Or(all.File, "."), revision, dir)
	if checkout.Submodules {
		c.Unmatched = append(c.Unmatched, revision+" has submodules, which are empty in its copy")
	}
	return checkout, err
}

// resemble deals with the files that a folder's steps read and no revision has: it copies .git, and states the rest.
func resemble(ctx context.Context, checkout *gitrev.Checkout, revision string, folder *side, c *report.Conditions) error {
	if folder == nil {
		return nil // two revisions are alike
	}

	var read []string
	for _, t := range folder.targets {
		files, err := t.draft.HostFiles(ctx)
		if err != nil {
			return err
		}
		read = append(read, files...)
	}
	if err := checkout.CopyGitIfRead(read); err != nil {
		return err
	}

	ignored, err := gitrev.Ignored(ctx, checkout.Repository, read)
	if len(ignored) > 0 {
		c.Unmatched = append(c.Unmatched, fmt.Sprintf("%s lacks %s that git ignores and the other side's steps read, such as %s; list them in .dockerignore",
			revision, units.Count(len(ignored), "file"), ignored[0]))
	}
	return err
}

func (w *workspace) openSide(ctx context.Context, all CompareOptions, given Side, file string) (*side, error) {
	opts := withEpoch(all.Options)
	opts.File = file
	opts.BuildArgs = slices.Concat(opts.BuildArgs, given.BuildArgs)
	opts.NoCaches = opts.NoCaches || given.NoCaches
	p, err := w.load(ctx, opts)
	if err != nil {
		return nil, err
	}

	s := &side{project: p, scope: rand.Text(), timed: map[string][]report.Image{}}
	if all.Edit == "" {
		return s, nil
	}
	s.edited, err = filepath.EvalSymlinks(p.spec.Abs(all.Edit))
	if err != nil {
		return nil, fmt.Errorf("--edit %s: %w; the path is relative to the project file", all.Edit, problem.Cause(err))
	}
	return s, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

type remover string

func (dir remover) Close() error { return os.RemoveAll(string(dir)) }

// matchConditions records the outside images, and whatever the sides do not have in common.
func matchConditions(ctx context.Context, sides [2]*side, c *report.Conditions) error {
	var bases, images [2]map[string]string
	read := c.Edit == ""
	for i, s := range sides {
		bases[i], images[i] = map[string]string{}, map[string]string{}
		for _, t := range s.targets {
			images[i][t.key()] = "built"
			for _, b := range t.draft.Bases {
				if b.Digest != "" {
					bases[i][b.Ref+" ("+b.Platform+")"] = b.Digest
				}
			}
			if !read {
				readers, err := t.draft.Readers(ctx, s.edited)
				if read = len(readers) > 0; err != nil {
					return err
				}
			}
		}
		maps.Copy(c.Bases, bases[i])
	}
	if !read {
		return fmt.Errorf("--edit %s: no step reads that file, so nothing would be built; name one that a COPY or a mount uses", c.Edit)
	}
	for _, d := range diff.Values(bases[0], bases[1]) {
		c.Unmatched = append(c.Unmatched, fmt.Sprintf("the outside image %s is %.19s in A and %.19s in B", d.Name, cmp.Or(d.A, "not used"), cmp.Or(d.B, "not used")))
	}
	alone := diff.Values(images[0], images[1])
	for _, d := range alone {
		c.Unmatched = append(c.Unmatched, fmt.Sprintf("%s is only in %s, and is not compared", d.Name, map[bool]string{true: "A", false: "B"}[d.B == ""]))
	}
	if len(alone) == len(images[0])+len(images[1]) {
		return errors.New("the sides have no image in common; images are matched by name and platform")
	}
	return nil
}
