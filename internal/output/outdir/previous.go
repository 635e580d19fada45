package outdir

import (
	"errors"
	"fmt"
	"path"
	"slices"
)

// Previous holds the last whole output while a run is under way, and after one that could not do its job.
const Previous = "previous"

func (d *Dir) hasPrevious() bool { return d.exists(path.Join(Previous, listing)) }

// setAside takes the last run's verdict out of the folder, and keeps its whole output under Previous.
func (d *Dir) setAside() error {
	// If the last run did not end well, what it left is not worth keeping.
	worthKeeping := d.isCommitted() && !d.hasPrevious()
	if worthKeeping && d.exists(Previous) {
		return fmt.Errorf("it has a %s that Layerproof did not write", Previous)
	}

	// Even where no copy can be made, the verdict must not pass for this run's.
	var err error
	if worthKeeping {
		err = d.keepPrevious()
	}

	// The archives stay until the commit, since another command may be reading them.
	return errors.Join(err, d.remove(slices.DeleteFunc(d.listed(), isArchiveName)))
}

func isArchiveName(name string) bool { return path.Ext(name) == ".tar" }

func (d *Dir) keepPrevious() error {
	v := readInventory(d.root)
	names := slices.DeleteFunc(d.listed(), func(name string) bool { return !v.wrote(name) })

	for _, name := range names {
		kept := path.Join(scratch, name)
		if err := d.root.MkdirAll(path.Dir(kept), 0o755); err != nil {
			return err
		}

		// Not every file system has hard links.
		if d.root.Link(name, kept) == nil || d.isKept(name) {
			continue
		}
		if err := d.root.Rename(name, kept); err != nil {
			return err
		}
	}

	// The list marks the folder as ours. A link takes no room on a disk that is full.
	keptListing := path.Join(scratch, listing)
	if err := d.root.MkdirAll(path.Dir(keptListing), 0o755); err != nil {
		return err
	}
	if d.root.Link(listing, keptListing) != nil {
		if err := d.writeLines(keptListing, names); err != nil {
			return err
		}
	}
	return d.root.Rename(scratch, Previous)
}
