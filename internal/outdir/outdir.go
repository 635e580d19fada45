// Package outdir replaces the content of an output folder so that it is never half of one run and half of another.
//
// While a run is under way the folder has no report, and the last whole output is under previous/. New files appear
// only once all are written, and the report comes last. No file is removed unless an earlier run listed it as its own.
package outdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Previous holds the last whole output while a run is under way, and after one that could not do its job.
const Previous = "previous"

const (
	own     = ".layerproof"
	staging = own + "/new"
	scratch = own + "/old"
	listing = own + "/files"

	runReport = "report.json"
)

// Add writes the files of a result that stands beside a run's, such as a comparison. They appear only once all are written.
func Add(ctx context.Context, dir string, waiting func(), write func(*Dir) error) error {
	d, err := open(ctx, dir, waiting, func(*Dir) error { return nil })
	if err != nil {
		return err
	}
	if err = write(d); err == nil {
		err = d.addBeside()
	}
	return errors.Join(err, d.release())
}

func (d *Dir) addBeside() error {
	if len(d.files) == 0 {
		return nil
	}
	// The last file vouches for the others, so the old one must not stand beside new ones.
	last := d.files[len(d.files)-1]
	if err := d.root.Remove(last); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Unlisted, this report would outlive the start of the next run, and could be taken for that run's.
	if last == runReport {
		others := slices.DeleteFunc(d.listed(), func(name string) bool { return slices.Contains(d.files, name) })
		slices.Reverse(others)
		if err := d.list(append(others, d.files...)); err != nil {
			return err
		}
	}
	return d.move()
}

// Dir is an output folder, held by one run at a time.
type Dir struct {
	root *os.Root // so that no symlink in the folder leads a write out of it
	lock *flock.Flock

	mu    sync.Mutex
	files []string
}

// Open takes the folder over. It calls waiting if another run has it.
func Open(ctx context.Context, dir string, waiting func()) (*Dir, error) {
	return open(ctx, dir, waiting, func(d *Dir) error {
		if err := d.keepPrevious(); err != nil {
			return err
		}
		// The archives stay, since they may be this run's input.
		return d.remove(func(name string) bool { return path.Ext(name) != ".tar" })
	})
}

func open(ctx context.Context, dir string, waiting func(), prepare func(*Dir) error) (*Dir, error) {
	d := &Dir{}
	err := d.acquire(ctx, dir, waiting)
	if err == nil {
		err = prepare(d)
	}
	if err != nil {
		if d.lock != nil {
			err = errors.Join(err, d.lock.Unlock(), d.root.Close())
		}
		return nil, fmt.Errorf("use the output folder %s: %w; choose another with -o", dir, err)
	}
	return d, nil
}

func (d *Dir) acquire(ctx context.Context, dir string, waiting func()) (err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if d.root, err = os.OpenRoot(dir); err != nil {
		return err
	}
	d.lock = flock.New(filepath.Join(dir, own, "lock"))
	if err := errors.Join(d.root.MkdirAll(own, 0o755), d.touch(own+"/lock")); err != nil {
		return err
	}
	if locked, _ := d.lock.TryLock(); !locked {
		waiting()
		if _, err := d.lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.Join(d.root.RemoveAll(staging), d.root.RemoveAll(scratch))
}

func (d *Dir) touch(name string) error {
	f, err := d.root.OpenFile(name, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return err
	}
	return f.Close()
}

// listed gives the files that the last run wrote, with the report first.
func (d *Dir) listed() []string {
	text, _ := d.root.ReadFile(listing) // a new folder has none
	names := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	slices.Reverse(names)
	return names
}

func (d *Dir) list(names []string) error {
	// The staging folder is made anew, so no symlink there can turn the write to a file of the user's.
	const draft = staging + "/.files"
	if err := errors.Join(d.root.MkdirAll(staging, 0o755), d.root.WriteFile(draft, []byte(strings.Join(names, "\n")+"\n"), 0o644)); err != nil {
		return err
	}
	return d.root.Rename(draft, listing)
}

func (d *Dir) exists(name string) bool {
	_, err := d.root.Lstat(name)
	return err == nil
}

func (d *Dir) keepPrevious() error {
	names := d.listed()
	switch {
	case d.exists(path.Join(Previous, listing)), len(names) == 0 || !d.exists(names[0]):
		return nil // the last run did not end well, so what it left is not worth keeping
	case d.exists(Previous):
		return fmt.Errorf("it has a %s that Layerproof did not write", Previous)
	}
	for _, name := range append(names, listing) {
		kept := path.Join(scratch, name)
		if err := d.root.MkdirAll(path.Dir(kept), 0o755); err != nil {
			return err
		}
		// Not every file system has hard links.
		if d.exists(name) && d.root.Link(name, kept) != nil {
			if err := d.root.Rename(name, kept); err != nil {
				return err
			}
		}
	}
	return d.root.Rename(scratch, Previous)
}

func (d *Dir) remove(which func(name string) bool) error {
	for _, name := range d.listed() {
		if !which(name) {
			continue
		}
		if err := d.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if dir := path.Dir(name); dir != "." {
			_ = d.root.Remove(dir) // if it is empty
		}
	}
	return nil
}

// Create has fill make a file at the path that it is given. Commit then moves it to its name.
func (d *Dir) Create(name string, fill func(path string) error) error {
	if !fs.ValidPath(name) || strings.Contains(name, "\n") {
		return fmt.Errorf("%q is not a name within the output folder", name)
	}
	staged := path.Join(staging, name)
	err := d.root.MkdirAll(path.Dir(staged), 0o755)
	if err == nil {
		err = fill(filepath.Join(d.root.Name(), staged))
	}
	if err != nil {
		_ = d.root.Remove(staged) // on a full disk, this makes room for the report
		return fmt.Errorf("write %s: %w", filepath.Join(d.root.Name(), name), err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Contains(d.files, name) {
		d.files = append(d.files, name)
	}
	return nil
}

// Write is Create for a stream.
func (d *Dir) Write(name string, write func(io.Writer) error) error {
	return d.Create(name, func(path string) error {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	})
}

// Commit moves the files to their names, in the order in which they were written. Unless the run did its job, the
// previous output is kept.
func (d *Dir) Commit(done bool) error {
	if err := d.remove(func(string) bool { return true }); err != nil {
		return err
	}
	// The list comes first, so that the next run can clean up after a commit that was cut short.
	if err := d.list(d.files); err != nil {
		return err
	}
	if err := d.move(); err != nil || !done || !d.exists(path.Join(Previous, listing)) {
		return err
	}
	return d.root.Rename(Previous, scratch)
}

func (d *Dir) move() error {
	for _, name := range d.files {
		if err := errors.Join(d.root.MkdirAll(path.Dir(name), 0o755), d.root.Rename(path.Join(staging, name), name)); err != nil {
			return fmt.Errorf("write %s: %w", filepath.Join(d.root.Name(), name), err)
		}
	}
	return nil
}

// Close discards what was not committed, and frees the folder.
func (d *Dir) Close() error {
	var err error
	if names := d.listed(); len(names) > 0 && !d.exists(names[0]) {
		err = d.remove(func(string) bool { return true })
	}
	return errors.Join(err, d.release())
}

func (d *Dir) release() error {
	return errors.Join(d.root.RemoveAll(staging), d.root.RemoveAll(scratch), d.lock.Unlock(), d.root.Close())
}
