package pipeline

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

	"github.com/layerproof/layerproof/internal/diff"
	"github.com/layerproof/layerproof/internal/gitrev"
	"github.com/layerproof/layerproof/internal/leaks"
	"github.com/layerproof/layerproof/internal/problem"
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

func (w *workspace) openSide(ctx context.Context, all CompareOptions, given Side, described *report.Side, c *report.Conditions) (*side, error) {
	opts := withEpoch(all.Options)
	opts.BuildArgs, opts.NoCaches = slices.Concat(opts.BuildArgs, given.BuildArgs), opts.NoCaches || given.NoCaches
	*described = report.Side{Name: cmp.Or(given.Name, given.Source, "the working tree"), Caches: !opts.NoCaches}
	for _, arg := range given.BuildArgs {
		described.BuildArgs = append(described.BuildArgs, leaks.Redact(arg))
	}
	if info, err := os.Stat(given.Source); err == nil {
		// With -f images/layerproof.yaml, a folder is another checkout of the same repository.
		if opts.File = given.Source; info.IsDir() && filepath.IsLocal(all.File) && exists(filepath.Join(given.Source, all.File)) {
			opts.File = filepath.Join(given.Source, all.File)
		}
	} else if given.Source != "" {
		dir, err := w.cache.TempDir()
		if err != nil {
			return nil, err
		}
		w.own(remover(dir))
		checkout, err := gitrev.Export(ctx, cmp.Or(all.File, "."), given.Source, dir)
		if err != nil {
			return nil, err
		}
		if opts.File, described.Commit = checkout.Path, checkout.Commit; checkout.Submodules {
			c.Unmatched = append(c.Unmatched, given.Source+" has submodules, which are empty in its copy")
		}
	}
	p, err := w.load(ctx, opts)
	if err != nil {
		return nil, err
	}
	s := &side{project: p, scope: rand.Text(), timed: map[string][]report.Image{}}
	if all.Edit != "" {
		if s.edited, err = filepath.EvalSymlinks(p.spec.Abs(all.Edit)); err != nil {
			return nil, fmt.Errorf("--edit %s: %w; the path is relative to the project file", all.Edit, problem.Cause(err))
		}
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
