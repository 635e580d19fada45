package module

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/ondemand"
	"github.com/layerproof/layerproof/internal/project"
)

// ProjectFolder gives the folder of a workspace's project: the workspace's own, or its images/ if only that has a
// project file.
func ProjectFolder(files *ondemand.Source, workspace string) string {
	hasProject := func(dir string) bool {
		file := filepath.Join(dir, project.DefaultFile)
		files.File(file)

		_, err := os.Lstat(file)
		return err == nil
	}

	nested := filepath.Join(workspace, "images")
	if !hasProject(workspace) && isRealFolder(files, nested) && hasProject(nested) {
		return nested
	}
	return workspace
}

// isRealFolder does not follow a symlink, which may well lead out of the source and have nothing to do with the project.
func isRealFolder(files *ondemand.Source, dir string) bool {
	files.Entry(dir)

	info, err := os.Lstat(dir)
	return err == nil && info.IsDir()
}

// FetchImages fetches the IMAGE of each [NAME=]IMAGE that is a path in dir, so that Locate can find it there.
func FetchImages(files *ondemand.Source, dir string, lists ...[]string) {
	for _, text := range slices.Concat(lists...) {
		_, image, isNamed := strings.Cut(text, "=")
		if !isNamed {
			image = text
		}

		if dir != "" && filepath.IsLocal(image) {
			oci.FetchLocal(files, filepath.Join(dir, image))
		}
	}
}
