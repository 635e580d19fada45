package pipeline

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/scaffold"
)

// Init writes a project file for the Dockerfiles beneath its folder, and gives its path. It never overwrites a file.
func Init(ctx context.Context, opts Options) (string, error) {
	file := opts.environment().Path(cmp.Or(opts.File, "."))
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		file = filepath.Join(file, project.DefaultFile)
	}

	return file, workspace.WriteDraft(file, func() ([]byte, error) {
		return scaffold.Project(ctx, filepath.Dir(file))
	})
}

// DraftContract writes a short contract that an IMAGE meets today. It never overwrites a file.
func DraftContract(ctx context.Context, ref, file string, opts Options) error {
	return workspace.WriteDraft(opts.environment().Path(file), func() ([]byte, error) {
		return withWorkspace(ctx, opts, func(ws *workspace.Workspace) ([]byte, error) {
			img, err := scanImage(ctx, ws, ref)
			if err != nil {
				return nil, err
			}
			return scaffold.Contract(ctx, img)
		})
	})
}
