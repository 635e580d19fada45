// Package buildfile reads the builds that a Compose file or a bake file defines.
//
// It has no parser of its own. Compose files go through compose-go, and bake files through `docker buildx bake --print`,
// unless they are JSON with nothing left to work out. Both come out as a target in bake's terms, which becomes a Build.
package buildfile

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"

	"github.com/layerproof/layerproof/internal/problem"
)

// Source is what one command of Docker would be given.
type Source struct {
	// Files are absolute paths. A later file overrides an earlier one, as with several -f.
	Files []string
	// Dir is the absolute folder that the paths in the files start from.
	Dir string
	// Targets are the services, targets or groups to build. The default is what Docker builds when it is given none.
	Targets []string
}

// Reader reads sources for one project.
type Reader struct {
	// Root is the project's folder. Messages name files from there.
	Root string
	// FolderName stands for the name of Root, where that is a copy.
	FolderName string
	// Variables are the environment, as NAME=VALUE.
	Variables []string
	// Fetch is called before a file is opened.
	Fetch func(path string)
	// InDagger is set in the Dagger module, where the user's programs cannot be run.
	InDagger bool
}

// Result is what a source defines.
type Result struct {
	// Builds are in the order of their names.
	Builds []Build
	// Notes say what the user may not expect, such as a variable that is not set.
	Notes []string
}

// Read gives the builds of a source. It gives those that it could read along with the mistakes.
func (r Reader) Read(ctx context.Context, source Source) (Result, error) {
	for _, file := range source.Files {
		r.Fetch(file)
	}

	if slices.ContainsFunc(source.Files, IsBake) {
		return r.readBake(ctx, source)
	}
	return r.readCompose(ctx, source)
}

// IsBake tells a bake file from a Compose file, by its name. Compose takes JSON too, so there the name must say so.
func IsBake(file string) bool {
	name := strings.ToLower(filepath.Base(file))
	switch filepath.Ext(name) {
	case ".hcl":
		return true
	case ".json":
		return !strings.Contains(name, "compose") || strings.Contains(name, "bake")
	}
	return false
}

var (
	bakeNames         = []string{"docker-bake.json", "docker-bake.hcl"}
	bakeOverrideNames = []string{"docker-bake.override.json", "docker-bake.override.hcl"}
)

// UsualNames lists the names under which Docker looks for a Compose file and for a bake file, in its order.
func UsualNames() (compose, bake []string) { return cli.DefaultFileNames, bakeNames }

// HasUsualName reports whether Docker finds the file without -f.
func HasUsualName(file string) bool {
	return slices.Contains(slices.Concat(UsualNames()), filepath.Base(file))
}

// Overrides lists the files that Docker adds to a file when it finds that without -f. It fetches each before it looks.
func Overrides(file string, fetch func(path string)) []string {
	if !HasUsualName(file) {
		return nil
	}

	names := cli.DefaultOverrideFileNames
	if IsBake(file) {
		names = bakeOverrideNames
	}

	var found []string
	for _, name := range names {
		path := filepath.Join(filepath.Dir(file), name)
		fetch(path)
		if _, err := os.Lstat(path); err == nil {
			found = append(found, path)
		}
	}

	// Compose takes the first, and bake takes all.
	if !IsBake(file) && len(found) > 1 {
		return found[:1]
	}
	return found
}

// Relative names a path as the project file would.
func (r Reader) Relative(path string) string {
	name, err := filepath.Rel(r.Root, path)
	if err != nil {
		return path
	}
	return filepath.ToSlash(name)
}

// failure gives the error of Compose or buildx as a mistake in the source's first file.
func (r Reader) failure(source Source, message string) error {
	message = strings.ReplaceAll(message, r.Root+string(filepath.Separator), "")
	return problem.At(r.Relative(source.Files[0]), 0, "%s", strings.TrimSpace(message))
}

func (r Reader) hasVariable(name string) bool {
	return slices.ContainsFunc(r.Variables, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}
