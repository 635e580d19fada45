package pipeline

import (
	"context"
	"errors"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/report"
)

// PinOptions are the options of Pin.
type PinOptions struct {
	Options
	// Update moves the pins that Refs lists, or all if it lists none, to what their tags mean today.
	Update bool
	Refs   []string
	// Check only says whether the lock file matches the Dockerfiles.
	Check bool
}

// Pin writes the lock file beside the project file. It leaves a pin where it is unless asked to move it.
func Pin(ctx context.Context, opts PinOptions) (*report.Pins, error) {
	opts.Images = nil // a lock file is for the whole project

	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Pins, error) {
		if opts.Check && opts.Update || len(opts.Refs) > 0 && !opts.Update {
			return nil, errors.New("give either --check, or --update with the references to move")
		}

		p, err := build.ReadProject(ctx, ws, ws.Options)
		if err != nil {
			return nil, err
		}

		if opts.Check {
			return p.CheckPins(ctx)
		}
		return p.WritePins(ctx, opts.Update, opts.Refs)
	})
}
