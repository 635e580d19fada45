package project

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/layerproof/layerproof/internal/problem"
)

// loadFolder reads the project file in a folder. Without one, the folder's Dockerfile is a project of one image.
func (l Loader) loadFolder(ctx context.Context, dir string) (*Project, error) {
	for _, name := range []string{DefaultFile, "layerproof.yml"} {
		if info, err := l.stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return l.loadFile(ctx, filepath.Join(dir, name))
		}
	}
	if err := refuseMisnamedFile(dir); err != nil {
		return nil, err
	}

	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := l.stat(filepath.Join(abs, "Dockerfile")); err != nil {
		return nil, fmt.Errorf("there is neither a %s nor a Dockerfile in %s; name the project file with -f, or write one with `layerproof init`", DefaultFile, dir)
	}
	return &Project{Dir: abs, Images: images{{Name: "app", Dockerfile: Path{Value: "Dockerfile"}}}}, nil
}

// misnamed matches what becomes of the project file's name by a slip: another letter case, a dot or a dash too many, a
// browser's "(1)", an editor's ".txt", or a space at either end.
var misnamed = regexp.MustCompile(`(?i)^\s*\.?layer[-_ ]?proof( ?\(\d+\))?(\.ya?ml)+(\.te?xt)?\s*$`)

// refuseMisnamedFile fails if the folder has what was surely meant as its project file. To pass over that file would
// build the Dockerfile without its contract.
func refuseMisnamedFile(dir string) error {
	entries, err := os.ReadDir(filepath.Clean(dir))
	if err != nil {
		return problem.At(dir, 0, "cannot be read: %v; name the project file with -f", problem.Cause(err))
	}

	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || !misnamed.MatchString(name) {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return problem.At(name, 0, "cannot be read: %v; mend the link, or remove it", problem.Cause(err))
		}
		return problem.At(name, 0, "is not read under the name %q; rename it to %s, or name it with -f", name, DefaultFile)
	}
	return nil
}
