package pipeline

import (
	"context"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/compare"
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

// Compare builds two sides repeatedly under matched conditions, and compares their sizes and times. If it is cut short,
// its result has the samples that were finished, and says so.
func Compare(ctx context.Context, opts CompareOptions) (*report.Comparison, error) {
	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Comparison, error) {
		if err := ws.PrepareReport(ctx, "compare", &report.Comparison{}); err != nil {
			return nil, err
		}
		comparison, err := compare.New(ws, opts.forCompare())
		if err != nil {
			return nil, err
		}

		if err := comparison.PlanSides(ctx); err != nil {
			return nil, err
		}
		if err := comparison.MatchConditions(ctx); err != nil {
			return nil, err
		}
		if err := ws.Engine.Connect(ctx); err != nil {
			return nil, err
		}
		comparison.Sample(ctx)

		// The samples are worth keeping after an interrupt.
		finishing := context.WithoutCancel(ctx)
		result, err := comparison.Judge(finishing)
		if err != nil {
			return nil, err
		}
		return result, ws.AddReport(finishing, "compare", result)
	})
}

func (o CompareOptions) forCompare() compare.Options {
	return compare.Options{
		A:               compare.SideOptions(o.A),
		B:               compare.SideOptions(o.B),
		Mode:            o.Mode,
		Edit:            o.Edit,
		Runs:            o.Runs,
		MaxSizeIncrease: o.MaxSizeIncrease,
		MaxTimeIncrease: o.MaxTimeIncrease,
	}
}

// Repro builds the project twice from cold, and says whether the digests agree and, if not, why. It uses
// SOURCE_DATE_EPOCH, or else a fixed time.
func Repro(ctx context.Context, opts Options) (*report.Repro, error) {
	return withWorkspace(ctx, opts, func(ws *workspace.Workspace) (*report.Repro, error) {
		if err := ws.PrepareReport(ctx, "repro", &report.Repro{}); err != nil {
			return nil, err
		}

		p, err := build.LoadProject(ctx, ws, build.WithFixedEpoch(ws.Options))
		if err != nil {
			return nil, err
		}
		result, err := compare.Reproduce(ctx, ws, p)
		if err != nil {
			return nil, err
		}
		return result, ws.AddReport(ctx, "repro", result)
	})
}
