package main

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/ondemand"
)

// sourceFolder is where the source or the workspace is, within a call's folder.
const sourceFolder = "source"

// openSource gives a call its project, whose files are then fetched as they are needed. Without a source it looks in
// the caller's workspace and never in this module's, so that nobody gets a verdict on images that are not theirs.
func (m *Layerproof) openSource(c *call) {
	ws := m.workspace()
	place := module.Place{Files: c.files, Address: sync.OnceValue(func() string { return addressOf(c.ctx, ws) })}

	switch {
	case c.err != nil:
		return
	case m.Source != nil:
		c.userDir = c.side(sourceFolder, m.Source)
		c.sourceDir = c.userDir
		if ws != nil {
			place.Workspace = c.workspaceOrigin(ws, ".")
		}
	case ws != nil:
		c.openWorkspace(ws)
		c.sourceDir = c.userDir
		if c.err == nil && m.Settings.File == "" {
			c.sourceDir = module.ProjectFolder(c.files, c.userDir)
		}
	default:
		c.fail(errors.New("no project was given; name its folder with --source"))
		return
	}

	place.Dir = c.userDir
	c.opts.Environment.Identify = place.Identify
	c.opts.Environment.ProjectName = place.ProjectName
}

// openWorkspace makes the whole repository reachable, since a project may name files above its own folder.
func (c *call) openWorkspace(ws *dagger.Workspace) {
	root := filepath.Join(c.dir, sourceFolder)
	c.fail(c.files.Add(root, c.workspaceOrigin(ws, "/")))

	within, err := ws.Path(c.ctx)
	c.fail(err)
	c.userDir = filepath.Join(root, within)
	c.fail(os.MkdirAll(c.userDir, 0o755))
}

// addressOf gives "" for a workspace that cannot be asked, such as that of a module's caller.
func addressOf(ctx context.Context, ws *dagger.Workspace) string {
	if ws == nil {
		return ""
	}

	address, _ := ws.Address(ctx)
	return address
}

// workspaceOrigin has the caller's machine do the filtering, so that what is not needed never reaches the engine.
func (c *call) workspaceOrigin(ws *dagger.Workspace, root string) ondemand.Origin {
	return func(folder string, filter ondemand.Filter, dest string) error {
		opts := dagger.WorkspaceDirectoryOpts{Include: filter.Include, Exclude: filter.Exclude}
		return c.engine.SaveFolder(c.ctx, ws.Directory(path.Join(root, folder), opts), dest)
	}
}

// side is folder for a Directory whose files are fetched as they are needed.
func (c *call) side(name string, d *dagger.Directory) string {
	if d == nil || c.err != nil {
		return ""
	}

	root := filepath.Join(c.dir, name)
	c.err = c.files.Add(root, func(folder string, filter ondemand.Filter, dest string) error {
		within := d
		if folder != "." {
			within = d.Directory(folder)
		}

		opts := dagger.DirectoryFilterOpts{Include: filter.Include, Exclude: filter.Exclude}
		return c.engine.SaveFolder(c.ctx, within.Filter(opts), dest)
	})
	return root
}
