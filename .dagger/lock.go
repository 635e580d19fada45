package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// Pin gives layerproof.lock, which ties each outside image to its digests.
//
// Export it beside the project file, or let `lock` put it there.
// +cache="never"
func (m *Layerproof) Pin(
	ctx context.Context,
	// Move pins to what their tags mean today.
	// +optional
	update bool,
	// The pins to move. The default is all.
	// +optional
	refs []string,
	// Change nothing, and fail if the lock file does not match the Dockerfiles.
	// +optional
	check bool,
) (*dagger.File, error) {
	c := m.beginProject(ctx, nil)
	lock, err := c.pin(pipeline.PinOptions{Options: c.opts, Update: update, Refs: refs, Check: check})
	if err != nil {
		return nil, err
	}
	return dag.File(lockfile.File, lock.Text), nil
}

// Lock brings layerproof.lock up to date with the Dockerfiles, as a change to apply.
//
// A project without a lock file gets none unless --create is given. `dagger check` fails on a generator that has changes,
// and would otherwise fail on every project that does not pin.
// +generate
// +cache="session"
func (m *Layerproof) Lock(
	ctx context.Context,
	// Write a lock file even if the project has none yet.
	// +optional
	create bool,
	// Move pins to what their tags mean today.
	// +optional
	update bool,
	// The pins to move. The default is all.
	// +optional
	refs []string,
) (*dagger.Changeset, error) {
	if len(m.Images) > 0 {
		return nil, errors.New("the images of with-image have no lock file; pin a base in its FROM, with its @sha256 digest")
	}

	c := m.beginProject(ctx, nil)
	old, err := runPipeline(c, func() (module.Lock, error) { return module.ReadLock(ctx, c.opts) })
	if err != nil {
		return nil, err
	}

	before := dag.Directory()
	if !old.Exists && !create {
		fmt.Println("The project has no lock file. `dagger call lock --create` writes one.")
		return before.Changes(before), nil
	}

	fresh, err := c.pin(pipeline.PinOptions{Options: c.opts, Update: update, Refs: refs})
	if err != nil {
		return nil, err
	}
	path, err := filepath.Rel(c.userDir, fresh.Path)
	if err != nil {
		return nil, err
	}

	if old.Exists {
		before = before.WithNewFile(path, old.Text)
	}
	if old.Exists && !fresh.Differs(old) {
		return before.Changes(before), nil
	}
	return before.WithNewFile(path, fresh.Text).Changes(before), nil
}

// pin runs the command, and gives the lock file as it leaves it.
func (c *call) pin(opts pipeline.PinOptions) (module.Lock, error) {
	_, err := runAndRender(c, "text", false, func() (*report.Pins, error) { return pipeline.Pin(c.ctx, opts) })
	if err != nil {
		return module.Lock{}, err
	}
	return module.ReadLock(c.ctx, opts.Options)
}
