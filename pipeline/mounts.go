package pipeline

import (
	"context"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
)

// SaveMounts writes what the project's cache mounts hold into a folder, and gives the bytes. It removes the mounts that
// an earlier save left there and the project no longer has.
func SaveMounts(ctx context.Context, dir string, opts Options) (int64, error) {
	return withMounts(ctx, opts, func(mounts *build.Mounts) (int64, error) { return mounts.Save(ctx, dir) })
}

// RestoreMounts fills the project's cache mounts from a folder that SaveMounts wrote, and gives the bytes that it read.
// A folder that is missing or damaged costs only time, as on a CI job's first run.
func RestoreMounts(ctx context.Context, dir string, opts Options) (int64, error) {
	return withMounts(ctx, opts, func(mounts *build.Mounts) (int64, error) { return mounts.Restore(ctx, dir) })
}

// DiscardMounts empties the project's cache mounts, and gives the bytes that they held.
func DiscardMounts(ctx context.Context, opts Options) (int64, error) {
	return withMounts(ctx, opts, func(mounts *build.Mounts) (int64, error) { return mounts.Discard(ctx) })
}

// withMounts plans a project to learn its cache mounts.
func withMounts(ctx context.Context, opts Options, work func(*build.Mounts) (int64, error)) (int64, error) {
	return withWorkspace(ctx, opts, func(ws *workspace.Workspace) (int64, error) {
		p, err := build.LoadProject(ctx, ws, ws.Options)
		if err != nil {
			return 0, err
		}

		mounts, err := p.Mounts(ctx)
		if err != nil {
			return 0, err
		}
		return work(mounts)
	})
}

// ClearCache empties Layerproof's own cache and that of its private daemon, and gives the bytes of the former.
func ClearCache(ctx context.Context, opts Options) (int64, error) {
	return withWorkspace(ctx, opts, func(ws *workspace.Workspace) (int64, error) { return ws.ClearCache(ctx) })
}
