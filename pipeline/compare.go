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
	"runtime"
	"slices"
	"time"

	"github.com/layerproof/layerproof/internal/abtest"
	"github.com/layerproof/layerproof/internal/diff"
	"github.com/layerproof/layerproof/internal/gitrev"
	"github.com/layerproof/layerproof/internal/leaks"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// CompareOptions are the options of Compare. Those in Options hold for both sides.
type CompareOptions struct {
	Options
	A, B Side
	// Mode is cold, which is the default, warm or edit. Edit names the file that changes, relative to the project file.
	Mode, Edit string
	// Runs is the number of timed builds of each side. The default is 6.
	Runs int
	// MaxSizeIncrease limits the growth of the download, as in "5%" or "10MB".
	MaxSizeIncrease string
	// MaxTimeIncrease limits a significant growth of the total time, as in "10%" or "30s".
	MaxTimeIncrease string
}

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

// Compare builds two sides repeatedly under matched conditions, and compares their sizes and times. If it is cut short,
// its result has the samples that were finished, and says so.
func Compare(ctx context.Context, opts CompareOptions) (*report.Comparison, error) {
	return within(ctx, opts.Options, func(w *workspace) (*report.Comparison, error) {
		c := &report.Comparison{Version: report.Version, Images: []report.ImageComparison{}, Gates: []report.Gate{}}
		gates, err := opts.check(&c.Conditions)
		if err == nil {
			err = w.openStore()
		}
		if err != nil {
			return nil, err
		}
		var sides [2]*side
		for i, described := range []*report.Side{&c.A, &c.B} {
			if sides[i], err = w.openSide(ctx, opts, []Side{opts.A, opts.B}[i], described, &c.Conditions); err != nil {
				return nil, about(described.Name, err)
			}
		}
		c.Project, c.Conditions.Engine = sides[1].title, w.engine.Traits().Name
		if err := matchConditions(ctx, sides, &c.Conditions); err != nil {
			return nil, err
		}
		if err := w.engine.Connect(ctx); err != nil {
			return nil, err
		}
		if err := w.sample(ctx, sides, c); err != nil {
			c.Error = &problem.Of(cmp.Or(context.Cause(ctx), err))[0]
		}
		// The samples are worth keeping after an interrupt.
		finishing := context.WithoutCancel(ctx)
		if c.Images, err = compareImages(finishing, sides); err != nil {
			return nil, err
		}
		abtest.Judge(c, gates)
		return c, w.writeBeside(finishing, "compare", c)
	})
}

// about says which side some mistakes are of.
func about(name string, err error) error {
	problems := slices.Clone(problem.Of(err))
	for i := range problems {
		problems[i].Message = fmt.Sprintf("in %s: %s", name, problems[i].Message)
	}
	return problems
}

func (o CompareOptions) check(c *report.Conditions) (abtest.Gates, error) {
	*c = report.Conditions{
		CPUs: runtime.NumCPU(), Mode: o.Mode, Edit: o.Edit, Runs: cmp.Or(o.Runs, abtest.DefaultRuns), Confidence: abtest.Confidence, Alpha: abtest.Alpha,
		Bases: map[string]string{}, Unmatched: []string{},
	}
	if c.Mode == "" {
		c.Mode = map[bool]string{true: "cold", false: "edit"}[o.Edit == ""]
	}
	switch {
	case !slices.Contains([]string{"cold", "warm", "edit"}, c.Mode):
		return abtest.Gates{}, fmt.Errorf("--mode takes cold, warm or edit, not %q", c.Mode)
	case (c.Mode == "edit") != (o.Edit != ""):
		return abtest.Gates{}, errors.New("--mode edit and --edit FILE go together")
	case c.Runs < 1:
		return abtest.Gates{}, errors.New("--runs must be at least 1")
	case len(o.CacheFrom)+len(o.CacheTo) > 0:
		return abtest.Gates{}, errors.New("a comparison shares no cache; drop --cache-from and --cache-to")
	}
	return abtest.ParseGates(o.MaxSizeIncrease, o.MaxTimeIncrease, c.Runs)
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

func (t *target) key() string { return t.Name + " (" + oci.FormatPlatform(t.platform) + ")" }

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

// sample builds each side once untimed, which pulls its bases and fills its caches, and then in the balanced order.
func (w *workspace) sample(ctx context.Context, sides [2]*side, c *report.Comparison) error {
	names := [2]string{c.A.Name, c.B.Name}
	var took [2]time.Duration
	build := func(i int) (err error) {
		s, started := sides[i], time.Now()
		scope := s.scope
		if c.Conditions.Mode == "cold" {
			scope = rand.Text()
		}
		s.last, err = s.try(ctx, newTrial(scope, s.scope, s.edited))
		if took[i] = time.Since(started); c.Conditions.Mode == "cold" {
			s.last.discardMounts(ctx)
		}
		if err != nil {
			return about(names[i], err)
		}
		return nil
	}
	defer func() {
		for _, s := range sides {
			if s.last != nil && c.Conditions.Mode != "cold" {
				s.last.discardMounts(ctx)
			}
		}
	}()
	for i, s := range sides {
		w.display.Notef("untimed first build of %c, %s", 'A'+i, names[i])
		if err := build(i); err != nil {
			return err
		}
		for _, t := range s.targets {
			s.last.check(ctx, s.last.jobs[t])
		}
		s.first = s.last
	}
	order := abtest.Order(c.Conditions.Runs)
	for n, i := range order {
		var left time.Duration
		for _, later := range order[n:] {
			left += took[later]
		}
		w.display.Notef("sample %d of %d: %c, about %s left", n+1, len(order), 'A'+i, left.Round(time.Second))
		if err := build(i); err != nil {
			return err
		}
		for t, j := range sides[i].last.jobs {
			sides[i].timed[t.key()] = append(sides[i].timed[t.key()], j.result)
		}
		c.Conditions.Order += string(rune('A' + i))
	}
	return nil
}

func compareImages(ctx context.Context, sides [2]*side) ([]report.ImageComparison, error) {
	images := []report.ImageComparison{}
	if sides[1].first == nil {
		return images, nil
	}
	for _, t := range sides[1].targets {
		counterpart := sides[0].target(t.Name, t.platform)
		if counterpart == nil {
			continue
		}
		a, b := sides[0].first.jobs[counterpart], sides[1].first.jobs[t]
		img := abtest.Image(a.result, b.result, sides[0].timed[t.key()], sides[1].timed[t.key()])
		var err error
		if img.Packages, err = diff.Packages(ctx, a.image, b.image); err != nil {
			return nil, err
		}
		img.Folders = diff.Folders(a.image, b.image, true)
		images = append(images, img)
	}
	return images, nil
}
