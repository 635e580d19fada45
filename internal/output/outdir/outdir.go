// Package outdir replaces the content of an output folder so that it is never half of one run and half of another.
//
// While a run is under way the folder has no report, and the last whole output is under previous/. New files appear
// only once all are written, and the report comes last. A file that Layerproof did not write, or that the command
// reads, is never removed or replaced.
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
	"golang.org/x/sys/unix"
)

// Records is the folder, within an output folder, in which Layerproof keeps track of it.
const Records = ".layerproof"

const (
	lockFile = Records + "/lock"
	staging  = Records + "/new"      // files that are written, and wait for the commit
	scratch  = Records + "/old"      // previous/, while it is being made or removed
	listing  = Records + "/files"    // the last run's files, in the order in which they were written
	receipts = Records + "/receipts" // a hash of each file that any command wrote; see receipt

	runReport = "report.json"
)

// Dir is an output folder, held by one command at a time.
type Dir struct {
	root *os.Root // so that no symlink in the folder leads a write out of it
	lock *flock.Flock

	inputs []string // the files here that the command reads
	spared []string // others that outlast the commit

	mu    sync.Mutex
	files []string // those in staging, in the order in which they were written
}

// Open takes the folder over for a run that reads the paths in inputs. It calls waiting if another run has it.
func Open(ctx context.Context, dir string, waiting func(), inputs ...string) (*Dir, error) {
	d, err := open(ctx, dir, waiting, inputs)
	if err != nil {
		return nil, err
	}

	if err := d.setAside(); err != nil {
		return nil, unusable(dir, errors.Join(err, d.release()))
	}
	return d, nil
}

func open(ctx context.Context, dir string, waiting func(), inputs []string) (*Dir, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, unusable(dir, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, unusable(dir, err)
	}

	d := &Dir{root: root, lock: flock.New(filepath.Join(dir, lockFile)), inputs: namesWithin(dir, inputs)}
	if err := d.acquire(ctx, waiting); err != nil {
		return nil, unusable(dir, errors.Join(err, d.lock.Unlock(), root.Close()))
	}
	return d, nil
}

// namesWithin gives the names of those paths that lead into dir.
func namesWithin(dir string, paths []string) []string {
	var names []string
	for _, p := range paths {
		if name, err := filepath.Rel(Resolve(dir), Resolve(p)); err == nil && filepath.IsLocal(name) {
			names = append(names, filepath.ToSlash(name))
		}
	}
	return names
}

// Resolve gives a path in full and, if it exists, without symlinks.
func Resolve(name string) string {
	if full, err := filepath.Abs(name); err == nil {
		name = full
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

func (d *Dir) acquire(ctx context.Context, waiting func()) error {
	if err := d.root.MkdirAll(Records, 0o755); err != nil {
		return err
	}
	if err := d.touch(lockFile); err != nil {
		return err
	}

	if locked, _ := d.lock.TryLock(); !locked {
		waiting()
		if _, err := d.lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}

	if err := errors.Join(d.root.RemoveAll(staging), d.root.RemoveAll(scratch)); err != nil {
		return err
	}
	return d.adopt()
}

func (d *Dir) touch(name string) error {
	f, err := d.root.OpenFile(name, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return err
	}
	return f.Close()
}

// adopt records the files of a run that Dagger exported or the first release wrote, while its report still vouches for them.
func (d *Dir) adopt() error {
	v := readInventory(d.root)
	if v.hasReceipt(runReport) || v.run() == nil {
		return nil
	}

	names := followedBy(d.listed(), v.reported())
	names = slices.DeleteFunc(names, func(name string) bool { return !v.wrote(name) })
	if err := d.addReceipts(".", names); err != nil {
		return err
	}
	return d.writeLines(listing, names)
}

// followedBy joins two lists. A name that is there twice keeps its last place.
func followedBy(first, last []string) []string {
	var names []string
	for _, name := range slices.Backward(slices.Concat(first, last)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}

	slices.Reverse(names)
	return names
}

// listed gives the files that the last run wrote, with the report last.
func (d *Dir) listed() []string { return readLines(d.root, listing) }

// isCommitted reports whether the last run came as far as its report.
func (d *Dir) isCommitted() bool {
	names := d.listed()
	return len(names) > 0 && d.exists(names[len(names)-1])
}

func (d *Dir) writeLines(name string, lines []string) error {
	// The staging folder is made anew, so no symlink there can turn the write to a file of the user's.
	const draft = staging + "/.lines"
	if err := d.root.MkdirAll(staging, 0o755); err != nil {
		return err
	}
	if err := d.root.WriteFile(draft, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
		return err
	}
	return d.root.Rename(draft, name)
}

// addReceipts records some files that are now in the folder from. It drops the receipts that no longer hold.
func (d *Dir) addReceipts(from string, names []string) error {
	lines := slices.DeleteFunc(readLines(d.root, receipts), func(line string) bool {
		return receipt(d.root, receiptName(line), receiptName(line)) != line
	})

	for _, name := range names {
		lines = append(lines, receipt(d.root, path.Join(from, name), name))
	}
	return d.writeLines(receipts, lines)
}

func (d *Dir) exists(name string) bool {
	_, err := d.root.Lstat(name)
	return err == nil
}

func (d *Dir) isKept(name string) bool {
	return slices.Contains(d.inputs, name) || slices.Contains(d.spared, name)
}

// remove removes those of the files that are Layerproof's to remove. The last goes first, since it vouches for the rest.
func (d *Dir) remove(names []string) error {
	v := readInventory(d.root)
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return d.isKept(name) || !v.wrote(name) })

	for _, name := range slices.Backward(names) {
		if err := d.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if dir := path.Dir(name); dir != "." {
			_ = d.root.Remove(dir) // if it is empty
		}
	}
	return nil
}

// Reserve finds out, before the work that makes them, whether some files can be written.
func (d *Dir) Reserve(names ...string) error {
	return unusable(d.root.Name(), d.reserve(names))
}

func (d *Dir) reserve(names []string) error {
	if err := d.checkReplaceable(names); err != nil {
		return err
	}

	for _, name := range names {
		dir := path.Dir(name)
		if !d.exists(dir) {
			dir = "."
		}

		if err := checkWritable(filepath.Join(d.root.Name(), dir)); err != nil {
			return err
		}
	}

	// Only a write shows that the disk is not full.
	return d.writeLines(staging+"/.trial", names)
}

func checkWritable(dir string) error {
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("%s cannot be written to: %w", dir, err)
	}
	return nil
}

func (d *Dir) checkReplaceable(names []string) error {
	v := readInventory(d.root)
	for _, name := range names {
		if slices.Contains(d.inputs, name) {
			return fmt.Errorf("its %s is an input of this command, which would replace it", name)
		}
		if err := v.checkReplaceable(name); err != nil {
			return err
		}
	}
	return nil
}

// CheckInputs refuses a run that reads from previous/, which it would remove once it has done its job.
func (d *Dir) CheckInputs() error {
	for _, name := range d.inputs {
		if d.hasPrevious() && strings.HasPrefix(name+"/", Previous+"/") {
			return unusable(d.root.Name(), fmt.Errorf("its %s is an input of this run, which would remove it", name))
		}
	}
	return nil
}

// SpareArchives keeps the last run's archives in place, for a command that writes none.
func (d *Dir) SpareArchives() {
	d.spared = slices.DeleteFunc(d.listed(), func(name string) bool { return !isArchiveName(name) })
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
		return unwritten(d.root.Name(), name, err)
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
	if err := d.commit(); err != nil {
		return unusable(d.root.Name(), err)
	}

	if done && d.hasPrevious() {
		return unusable(d.root.Name(), d.root.Rename(Previous, scratch))
	}
	return nil
}

func (d *Dir) commit() error {
	// The user may have put a file in the way while the run was under way.
	if err := d.checkReplaceable(d.files); err != nil {
		return err
	}
	if err := d.remove(d.listed()); err != nil {
		return err
	}

	// The list comes first, so that the next run can clean up after a commit that was cut short.
	kept := slices.DeleteFunc(d.listed(), func(name string) bool { return !d.isKept(name) })
	if err := d.writeLines(listing, followedBy(kept, d.files)); err != nil {
		return err
	}
	return d.move()
}

func (d *Dir) move() error {
	if err := d.addReceipts(staging, d.files); err != nil {
		return err
	}

	for _, name := range d.files {
		if err := d.root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := d.root.Rename(path.Join(staging, name), name); err != nil {
			return err
		}
	}
	return nil
}

// Close discards what was not committed, and frees the folder.
func (d *Dir) Close() error {
	var err error
	if !d.isCommitted() {
		err = d.remove(d.listed())
	}
	return errors.Join(err, d.release())
}

func (d *Dir) release() error {
	return errors.Join(d.root.RemoveAll(staging), d.root.RemoveAll(scratch), d.lock.Unlock(), d.root.Close())
}
