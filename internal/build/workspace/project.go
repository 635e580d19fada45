package workspace

import (
	"cmp"
	"context"

	"github.com/layerproof/layerproof/internal/project"
)

// LoadProject reads the project file that the user named, or else the one in the folder. See project.Loader.
func (e *Environment) LoadProject(ctx context.Context, file string) (*project.Project, error) {
	return e.ProjectLoader().Load(ctx, cmp.Or(e.Dir, "."), e.Path(file))
}

// ProjectLoader gives what reads project files in these surroundings.
func (e *Environment) ProjectLoader() project.Loader {
	loader := project.Loader{Fetch: e.Source.File, InDagger: e.InDagger}
	if e.Variables != nil {
		loader.Variables = e.Variables()
	}
	return loader
}
