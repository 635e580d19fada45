package compare

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/compare/stats"
	"github.com/layerproof/layerproof/internal/problem"
)

// Sample builds each side once untimed, which pulls its bases and fills its caches, and then times them in a balanced
// order. If it is cut short, the result says so, and keeps the samples that were finished.
func (c *Comparison) Sample(ctx context.Context) {
	if err := c.takeSamples(ctx); err != nil {
		c.result.Error = &problem.Of(cmp.Or(context.Cause(ctx), err))[0]
	}
}

func (c *Comparison) takeSamples(ctx context.Context) error {
	defer c.discardLastingMounts(ctx)
	sides := c.sides()

	for _, s := range sides {
		c.ws.Display.Notef("untimed first build of %s, %s", s.letter, s.described.Name)
		if err := c.buildSide(ctx, s); err != nil {
			return err
		}
		s.last.CheckContracts(ctx)
		s.first = s.last
	}

	order := stats.Order(c.conditions.Runs)
	for n, i := range order {
		var left time.Duration
		for _, later := range order[n:] {
			left += sides[later].lastTook
		}

		s := sides[i]
		c.ws.Display.Notef("sample %d of %d: %s, about %s left", n+1, len(order), s.letter, left.Round(time.Second))
		if err := c.buildSide(ctx, s); err != nil {
			return err
		}

		for _, t := range s.project.Targets {
			key := targetKey(t)
			s.samples[key] = append(s.samples[key], s.last.Result(t))
		}
		c.conditions.Order += s.letter
	}
	return nil
}

// buildSide builds a side once. A cold build has cache mounts of its own, and the others share those of their side.
func (c *Comparison) buildSide(ctx context.Context, s *side) (err error) {
	cold := c.conditions.Mode == coldMode
	trial := build.TrialOptions{MountScope: s.id, LastingSalt: s.id, Edited: s.edited}
	if cold {
		trial.MountScope = rand.Text()
	}
	// B is an update of A. The timed builds go without that, since taking A's layers would spare B work that A must do.
	if s == c.b && s.first == nil {
		trial.Since = c.a.first
	}

	started := time.Now()
	s.last, err = s.project.BuildTrial(ctx, trial)
	s.lastTook = time.Since(started)

	if cold {
		s.last.DiscardMounts(ctx)
	}
	if err != nil {
		return s.blame(err)
	}
	return nil
}

// discardLastingMounts empties the cache mounts that a side's builds have shared.
func (c *Comparison) discardLastingMounts(ctx context.Context) {
	if c.conditions.Mode == coldMode {
		return
	}

	for _, s := range c.sides() {
		if s.last != nil {
			s.last.DiscardMounts(ctx)
		}
	}
}
