// Package scaffold drafts a project file and a contract for a newcomer to edit.
//
// Project looks through a repository, imports its Compose and bake files, and lists the Dockerfiles that those leave
// over. It then plans each image, on empty bases, and marks each line at which only the user can tell what is meant.
package scaffold

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
)

// Options say how to draft a project file.
type Options struct {
	// File is the path that it will have. The images are looked for beneath its folder.
	File string
	// Name is that of the project. The default is its folder's.
	Name string
	// Contract, if set, is the contract of each image that has no contract.yaml beside its Dockerfile.
	Contract string
	// Loader reads the Compose and bake files.
	Loader project.Loader
}

// Draft is a project file.
type Draft struct {
	Text []byte
	// UsesContract is set if an image has the contract of the options.
	UsesContract bool
	// Decisions are the lines at which the user has to decide something.
	Decisions problem.List
}

// drafter has what is known of a project while its file is drafted. Its paths are relative to dir, with slashes.
type drafter struct {
	opts Options
	dir  string

	tree    tree
	imports []*draftImport
	images  []*draftImage
	links   []link
}

// draftImage is an image of the project file that is being drafted.
type draftImage struct {
	spec *project.Image
	// uses are the references that its Dockerfile names, less its named contexts.
	uses      []string
	decisions []string
}

// Project drafts the project file for a repository.
func Project(ctx context.Context, opts Options) (*Draft, error) {
	var err error
	opts.File, err = filepath.Abs(opts.File)
	if err != nil {
		return nil, err
	}

	d := &drafter{opts: opts, dir: filepath.Dir(opts.File)}
	d.opts.Name = cmp.Or(opts.Name, filepath.Base(d.dir))
	d.tree, err = readTree(d.dir)
	if err != nil {
		return nil, err
	}

	d.addImports(ctx)
	d.addDockerfiles(ctx)
	for _, img := range d.images {
		d.examine(ctx, img)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(d.images) == 0 {
		return nil, d.errNothingFound()
	}

	d.nameImages()
	d.findLinks()
	return d.write(), nil
}

// addDockerfiles adds an image for each Dockerfile that no import builds.
func (d *drafter) addDockerfiles(ctx context.Context) {
	for _, file := range d.tree.dockerfiles {
		if d.builds(file) {
			continue
		}

		img := &draftImage{spec: &project.Image{Dockerfile: project.Path{Value: file}}}
		d.chooseContext(ctx, img)
		d.images = append(d.images, img)
	}
}

// builds reports whether one of the images so far has a Dockerfile.
func (d *drafter) builds(dockerfile string) bool {
	return slices.ContainsFunc(d.images, func(img *draftImage) bool { return img.spec.Dockerfile.Value == dockerfile })
}

func (d *drafter) errNothingFound() error {
	message := "there is no Dockerfile beneath this folder, and no Compose or bake file with a build; run init in the folder that has them"
	for _, note := range d.tree.passedOver {
		message += "\n" + note
	}
	for _, entry := range d.imports {
		message += "\n" + entry.failure
	}
	return problem.List{{Message: message}}
}

func (d *drafter) abs(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.dir, filepath.FromSlash(name))
}
