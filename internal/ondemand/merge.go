package ondemand

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// merge moves the entries of one folder into another, whose time stays as it was. A file that is there already stays
// too, so that what has been read does not change.
func merge(from, to string) error {
	before, err := os.Lstat(to)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}

	// The user's folders may be read-only.
	if err := errors.Join(os.Chmod(from, 0o700), os.Chmod(to, 0o700)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := mergeEntry(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return setModeAndTime(to, before)
}

func mergeEntry(from, to string) error {
	existing, err := os.Lstat(to)
	if errors.Is(err, fs.ErrNotExist) {
		return os.Rename(from, to)
	}
	if err != nil {
		return err
	}

	arrived, err := os.Lstat(from)
	if err != nil || !arrived.IsDir() || !existing.IsDir() {
		return err
	}
	if err := merge(from, to); err != nil {
		return err
	}

	// A folder that was made only on the way to something else has the time at which that happened.
	if existing.ModTime().After(arrived.ModTime()) {
		return setModeAndTime(to, arrived)
	}
	return nil
}

// setModeAndTime is for folders, whose modes and times end up in the image.
func setModeAndTime(dir string, info fs.FileInfo) error {
	return errors.Join(os.Chmod(dir, info.Mode()), os.Chtimes(dir, time.Time{}, info.ModTime()))
}
