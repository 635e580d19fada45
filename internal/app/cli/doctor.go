package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/app/doctor"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/report"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine has, and what to do about each gap; exit 1 if run could not start",
		Args:  argCount(0, 0),
	}
	a.addEngineFlags(cmd)

	setWork(a, cmd, func(ctx context.Context, _ []string) (*report.Doctor, error) {
		return workspace.Use(ctx, workspace.Options(a.opts), func(ws *workspace.Workspace) (*report.Doctor, error) {
			return doctor.Examine(ctx, ws), context.Cause(ctx)
		})
	})
	return cmd
}
