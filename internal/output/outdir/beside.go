package outdir

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// Beside is a result that stands beside a run's, such as a comparison.
type Beside struct {
	// Reports are the files that give its verdict, and Archives its other files.
	Reports, Archives []string
	// Inputs are the paths that the command reads.
	Inputs []string
}

// Prepare is called before the work on a result begins. It removes the verdict of the last such command, which would
// pass for this one's if it failed, and finds out whether Add will be able to write.
func Prepare(ctx context.Context, dir string, waiting func(), result Beside) error {
	names := slices.Concat(result.Archives, result.Reports)
	if IsUsers(dir) {
		if err := CheckReplaceable(dir, names...); err != nil {
			return err
		}

		// The command may yet refuse this folder, and should then leave no trace in it.
		if !slices.ContainsFunc(names, func(name string) bool { return isFile(filepath.Join(dir, name)) }) {
			return unusable(dir, checkWritable(dir))
		}
	}

	d, err := open(ctx, dir, waiting, result.Inputs)
	if err != nil {
		return err
	}

	err = d.remove(result.Reports)
	if err == nil {
		err = d.Reserve(names...)
	}
	return unusable(dir, errors.Join(err, d.release()))
}

func isFile(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// Add writes the files of a result that stands beside a run's. They appear only once all are written.
func Add(ctx context.Context, dir string, waiting func(), write func(*Dir) error) error {
	d, err := open(ctx, dir, waiting, nil)
	if err != nil {
		return err
	}

	err = write(d)
	if err == nil {
		err = unusable(dir, d.addBeside())
	}
	return errors.Join(err, d.release())
}

func (d *Dir) addBeside() error {
	if len(d.files) == 0 {
		return nil
	}
	if err := d.checkReplaceable(d.files); err != nil {
		return err
	}

	// The last file vouches for the others, so the old one must not stand beside new ones.
	last := d.files[len(d.files)-1]
	if err := d.remove([]string{last}); err != nil {
		return err
	}

	// Unlisted, this report would outlive the start of the next run, and could be taken for that run's.
	if last == runReport {
		if err := d.writeLines(listing, followedBy(d.listed(), d.files)); err != nil {
			return err
		}
	}
	return d.move()
}
