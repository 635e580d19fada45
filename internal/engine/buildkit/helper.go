package buildkit

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/executable"
	"github.com/layerproof/layerproof/internal/plan"
)

// helperFolder gives a folder that holds the helper and nothing else. It is made on the first call.
func (e *Engine) helperFolder(ctx context.Context) (*plan.Folder, error) {
	e.helperMu.Lock()
	defer e.helperMu.Unlock()

	if e.helperDir == "" {
		dir, err := e.writeHelper(ctx)
		if err != nil {
			return nil, err
		}
		e.helperDir = dir
	}
	return &plan.Folder{Dir: e.helperDir}, nil
}

func (e *Engine) writeHelper(ctx context.Context) (dir string, err error) {
	binary, err := executable.For(ctx, e.store, e.platform.Architecture)
	if err != nil {
		return "", err
	}
	dir, err = e.store.TempDir()
	if err != nil {
		return "", err
	}

	path := filepath.Join(dir, helper.Name)
	if err := os.WriteFile(path, binary, 0o600); err != nil {
		return "", err
	}
	// Any user of an image must be able to run it, whatever the umask here.
	return dir, os.Chmod(path, 0o755)
}

// stepHelper gives the folder of the helper, or nil if none of the plan's RUNs needs it.
func (e *Engine) stepHelper(ctx context.Context, p *plan.Plan) (*plan.Folder, error) {
	runs := p.Runs()
	if !slices.ContainsFunc(runs, (*plan.Node).NeedsHelper) {
		return nil, nil
	}

	workers, err := e.client.ListWorkers(ctx)
	if err != nil {
		return nil, e.explain(ctx, err)
	}
	kernelRuns := map[string]bool{}
	for _, worker := range workers {
		for _, platform := range worker.Platforms {
			kernelRuns[platform.Architecture] = true
		}
	}

	// On any other processor, the daemon hands a step's program to an emulator of its own, which cannot run the helper.
	for _, n := range runs {
		if !kernelRuns[n.Op.GetPlatform().GetArchitecture()] {
			n.TrustBundleAlone()
		}
	}
	return e.helperFolder(ctx)
}
