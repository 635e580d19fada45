package build

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/layerproof/layerproof/internal/compare/stats"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/image/oci"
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

// Compare builds two sides repeatedly under matched conditions, and compares their sizes and times. If it is cut short,
// its result has the samples that were finished, and says so.
func Compare(ctx context.Context, opts CompareOptions) (*report.Comparison, error) {
	return within(ctx, opts.Options, func(w *workspace) (*report.Comparison, error) {
		if err := w.prepareBeside(ctx, "compare", &report.Comparison{}); err != nil {
			return nil, err
		}

		c := &report.Comparison{Version: report.Version, Images: []report.ImageComparison{}, Gates: []report.Gate{}}
		gates, err := opts.check(&c.Conditions)
		if err == nil {
			err = w.openStore()
		}
		if err != nil {
			return nil, err
		}
		sides, err := w.openSides(ctx, opts, c)
		if err != nil {
			return nil, err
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
		c.Added = addedImages(sides)
		stats.Judge(c, gates)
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

func (o CompareOptions) check(c *report.Conditions) (stats.Gates, error) {
	*c = report.Conditions{
		CPUs: runtime.NumCPU(), Mode: o.Mode, Edit: o.Edit, Runs: cmp.Or(o.Runs, stats.DefaultRuns), Confidence: stats.Confidence, Alpha: stats.Alpha,
		Bases: map[string]string{}, Unmatched: []string{},
	}
	if c.Mode == "" {
		c.Mode = map[bool]string{true: "cold", false: "edit"}[o.Edit == ""]
	}
	switch {
	case !slices.Contains([]string{"cold", "warm", "edit"}, c.Mode):
		return stats.Gates{}, fmt.Errorf("--mode takes cold, warm or edit, not %q", c.Mode)
	case (c.Mode == "edit") != (o.Edit != ""):
		return stats.Gates{}, errors.New("--mode edit and --edit FILE go together")
	case c.Runs < 1:
		return stats.Gates{}, errors.New("--runs must be at least 1")
	case len(o.CacheFrom)+len(o.CacheTo) > 0:
		return stats.Gates{}, errors.New("a comparison shares no cache; drop --cache-from and --cache-to")
	}
	return stats.ParseGates(o.MaxSizeIncrease, o.MaxTimeIncrease, c.Runs)
}

func (t *target) key() string { return t.Name + " (" + oci.FormatPlatform(t.platform) + ")" }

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
	order := stats.Order(c.Conditions.Runs)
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
		img := stats.Image(a.result, b.result, sides[0].timed[t.key()], sides[1].timed[t.key()])
		var err error
		if img.Packages, err = diff.Packages(ctx, a.image, b.image); err != nil {
			return nil, err
		}
		img.Folders = diff.Folders(a.image, b.image, true)
		images = append(images, img)
	}
	return images, nil
}

// addedImages gives the images that only B has.
func addedImages(sides [2]*side) []report.AddedImage {
	a, b := sides[0], sides[1]
	if b.first == nil {
		return nil
	}

	var added []report.AddedImage
	for _, t := range b.targets {
		if a.target(t.Name, t.platform) == nil {
			added = append(added, stats.Added(b.first.jobs[t].result))
		}
	}
	return added
}
