package module

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/ondemand"
)

// Place says where a project is, for the sake of its cache volumes. Dagger keeps those apart by module, and not by
// project, and tells a module nothing of where a Directory came from. It does give the address of the caller's workspace.
type Place struct {
	// Dir is the local copy of the source, or of the workspace if there is no source.
	Dir   string
	Files *ondemand.Source
	// Address gives the address of the workspace, or "" if there is none.
	Address func() string
	// Workspace gives the workspace's files if there is both a source and a workspace, and is nil otherwise.
	Workspace ondemand.Origin
}

// Identify implements workspace.Environment.Identify.
//
// A project in the workspace is known by its address, which outlasts any edit. So is a source that has the workspace's
// own files, as `--source .` has. Any other is known by those files: a cache that starts empty after an edit is better
// than one that two projects share.
func (p Place) Identify(dir string, files []string) string {
	if address, ok := p.addressOf(dir, files); ok {
		return address
	}

	contents := digest.SHA256.Digester()
	for _, name := range files {
		fmt.Fprintf(contents.Hash(), "%q %q\n", name, p.read(filepath.Join(dir, name)))
	}
	return p.Address() + " " + contents.Digest().String()
}

// ProjectName implements workspace.Environment.ProjectName. The folder's files must have been fetched.
func (p Place) ProjectName(dir string) string {
	var dockerfiles []string
	for _, pattern := range []string{"*[Dd]ockerfile*", "*/*[Dd]ockerfile*"} {
		matches, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are sound
		dockerfiles = append(dockerfiles, matches...)
	}

	if address, ok := p.addressOf(dir, dockerfiles); ok {
		return strings.TrimSuffix(path.Base(address), ".git")
	}
	return "project-" + digest.FromString(p.Identify(dir, dockerfiles)).Encoded()[:8]
}

// addressOf reports false unless a folder with these files is in the workspace.
func (p Place) addressOf(dir string, files []string) (string, bool) {
	within, err := filepath.Rel(p.Dir, dir)
	if err != nil || p.Address() == "" {
		return "", false
	}
	if p.Workspace != nil && !p.workspaceHas(within, files) {
		return "", false
	}
	return path.Join(withoutVersion(p.Address()), within), true
}

// workspaceHas reports whether the workspace has the same files as the source, within a folder.
func (p Place) workspaceHas(folder string, files []string) bool {
	var names []string
	for _, name := range files {
		if name := filepath.Join(folder, name); filepath.IsLocal(name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return false
	}

	scratch, err := os.MkdirTemp("", "workspace")
	if err != nil {
		return false
	}
	defer os.RemoveAll(scratch)

	// A workspace that cannot be read is simply not the source, so these failures are kept apart from the call's.
	theirs, root := &ondemand.Source{}, filepath.Join(scratch, "copy")
	if theirs.Add(root, p.Workspace) != nil {
		return false
	}
	theirs.Paths(root, names, nil)

	return !slices.ContainsFunc(names, func(name string) bool {
		content, err := os.ReadFile(filepath.Join(root, name))
		return err != nil || !bytes.Equal(content, p.read(filepath.Join(p.Dir, name)))
	})
}

// read gives nothing for a file that cannot be read, which the project's own reader reports.
func (p Place) read(file string) []byte {
	p.Files.File(file)
	content, _ := os.ReadFile(file)
	return content
}

// withoutVersion makes the branches of a remote workspace one project, as they are in a checkout.
func withoutVersion(address string) string {
	if strings.HasPrefix(address, "file:") {
		return address
	}

	// An @ before the path belongs to the user, as in git@host.
	start := 0
	if i := strings.Index(address, "://"); i >= 0 {
		start = i + len("://")
	}
	start += max(0, strings.Index(address[start:], "/"))

	repository, _, _ := strings.Cut(address[start:], "@")
	return address[:start] + repository
}
