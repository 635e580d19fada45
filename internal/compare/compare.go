// Package compare builds projects several times under matched conditions: two sides of a change, to compare their sizes
// and times, or one project twice, to see whether it is reproducible.
package compare

import (
	"context"
	"errors"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/compare/stats"
	"github.com/layerproof/layerproof/internal/image/diff"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/update"
	"github.com/layerproof/layerproof/report"
)

// The modes say what a timed build finds in the caches.
const (
	coldMode = "cold" // no layers, and empty cache mounts
	warmMode = "warm" // no layers, and filled cache mounts
	editMode = "edit" // everything, but one file has changed
)

// Options are what a comparison takes beyond the workspace's options. Package pipeline describes them.
type Options struct {
	A, B            SideOptions
	Mode, Edit      string
	Runs            int
	MaxSizeIncrease string
	MaxTimeIncrease string
}

// Comparison is one `compare` command. Its stages are PlanSides, MatchConditions, Sample and Judge.
type Comparison struct {
	ws     *workspace.Workspace
	a, b   *side
	gates  stats.Gates
	result *report.Comparison
	// conditions are those in result.
	conditions *report.Conditions
}

// New checks the options.
func New(ws *workspace.Workspace, opts Options) (*Comparison, error) {
	conditions, err := newConditions(opts)
	if err != nil {
		return nil, err
	}
	if len(ws.Options.CacheFrom) > 0 || len(ws.Options.CacheTo) > 0 {
		return nil, errors.New("a comparison shares no cache; drop --cache-from and --cache-to")
	}
	gates, err := stats.ParseGates(opts.MaxSizeIncrease, opts.MaxTimeIncrease, conditions.Runs)
	if err != nil {
		return nil, err
	}

	result := &report.Comparison{
		Version:    report.Version,
		A:          describeSide(ws.Options, opts.A),
		B:          describeSide(ws.Options, opts.B),
		Conditions: conditions,
		Images:     []report.ImageComparison{},
		Gates:      []report.Gate{},
	}
	return &Comparison{
		ws:         ws,
		a:          newSide("A", opts.A, &result.A),
		b:          newSide("B", opts.B, &result.B),
		gates:      gates,
		result:     result,
		conditions: &result.Conditions,
	}, nil
}

func (c *Comparison) sides() []*side { return []*side{c.a, c.b} }

// Judge compares the images, and applies the gates.
func (c *Comparison) Judge(ctx context.Context) (*report.Comparison, error) {
	// B is built after A, so with its first build there is something to compare.
	if c.b.first != nil {
		if err := c.compareImages(ctx); err != nil {
			return nil, err
		}
	}

	stats.Judge(c.result, c.gates)
	return c.result, nil
}

func (c *Comparison) compareImages(ctx context.Context) error {
	for _, inB := range c.b.project.Targets {
		inA := c.a.project.Target(inB.Name, inB.Platform)
		if inA == nil {
			c.result.Added = append(c.result.Added, stats.Added(c.b.first.Result(inB)))
			continue
		}

		before := c.a.first.Image(inA)
		after := c.b.first.Image(inB)
		packages, err := diff.Packages(ctx, before, after)
		if err != nil {
			return err
		}

		updated, err := build.MeasureUpdate(ctx, c.ws, after, &update.Release{Name: "A", Image: before.OCI()})
		if err != nil {
			return err
		}

		key := targetKey(inB)
		compared := stats.Image(c.a.first.Result(inA), c.b.first.Result(inB), c.a.samples[key], c.b.samples[key])
		compared.Update = updated
		compared.Packages = packages
		compared.Folders = diff.Folders(before, after, true)
		c.result.Images = append(c.result.Images, compared)
	}
	return nil
}

// targetKey is what matches an image of one side with its counterpart.
func targetKey(t *build.Target) string {
	return t.Name + " (" + oci.FormatPlatform(t.Platform) + ")"
}
