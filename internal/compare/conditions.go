package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/layerproof/layerproof/internal/compare/stats"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/report"
)

func newConditions(opts Options) (report.Conditions, error) {
	c := report.Conditions{
		CPUs:       runtime.NumCPU(),
		Mode:       opts.Mode,
		Edit:       opts.Edit,
		Runs:       cmp.Or(opts.Runs, stats.DefaultRuns),
		Confidence: stats.Confidence,
		Alpha:      stats.Alpha,
		Bases:      map[string]string{},
		Unmatched:  []string{},
	}
	if c.Mode == "" && c.Edit != "" {
		c.Mode = editMode
	}
	c.Mode = cmp.Or(c.Mode, coldMode)

	switch {
	case !slices.Contains([]string{coldMode, warmMode, editMode}, c.Mode):
		return c, fmt.Errorf("--mode takes cold, warm or edit, not %q", c.Mode)
	case (c.Mode == editMode) != (c.Edit != ""):
		return c, errors.New("--mode edit and --edit FILE go together")
	case c.Runs < 1:
		return c, errors.New("--runs must be at least 1")
	}
	return c, nil
}

// MatchConditions records the outside images, and whatever the sides do not have in common.
func (c *Comparison) MatchConditions(ctx context.Context) error {
	if c.conditions.Mode == editMode {
		if err := c.requireEditIsRead(ctx); err != nil {
			return err
		}
	}

	c.matchBases()
	return c.matchImages()
}

func (c *Comparison) noteUnmatched(format string, args ...any) {
	c.conditions.Unmatched = append(c.conditions.Unmatched, fmt.Sprintf(format, args...))
}

func (c *Comparison) requireEditIsRead(ctx context.Context) error {
	for _, s := range c.sides() {
		for _, t := range s.project.Targets {
			readers, err := t.Draft.Readers(ctx, s.edited)
			if err != nil {
				return err
			}
			if len(readers) > 0 {
				return nil
			}
		}
	}
	return fmt.Errorf("--edit %s: no step reads that file, so nothing would be built; name one that a COPY or a mount uses", c.conditions.Edit)
}

func (c *Comparison) matchBases() {
	inA := c.a.outsideImages()
	inB := c.b.outsideImages()
	maps.Copy(c.conditions.Bases, inA)
	maps.Copy(c.conditions.Bases, inB)

	// 19 characters are "sha256:" and the 12 digits that Docker shows.
	for _, d := range diff.Values(inA, inB) {
		c.noteUnmatched("the outside image %s is %.19s in A and %.19s in B", d.Name, cmp.Or(d.A, "not used"), cmp.Or(d.B, "not used"))
	}
}

func (c *Comparison) matchImages() error {
	owners := map[string][]*side{}
	for _, s := range c.sides() {
		for _, t := range s.project.Targets {
			key := targetKey(t)
			owners[key] = append(owners[key], s)
		}
	}

	anyShared := false
	for _, key := range slices.Sorted(maps.Keys(owners)) {
		if len(owners[key]) == 1 {
			c.noteUnmatched("%s is only in %s, and is not compared", key, owners[key][0].letter)
		} else {
			anyShared = true
		}
	}

	if !anyShared {
		return errors.New("the sides have no image in common; images are matched by name and platform")
	}
	return nil
}

// outsideImages gives the digest of each image that the side takes from outside its project.
func (s *side) outsideImages() map[string]string {
	digests := map[string]string{}
	for _, t := range s.project.Targets {
		for _, base := range t.Draft.Bases {
			if base.Digest != "" {
				digests[base.Ref+" ("+base.Platform+")"] = base.Digest
			}
		}
	}
	return digests
}
