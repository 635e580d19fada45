package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/layerproof/layerproof/internal/output/outdir"
)

// ReplaceFile makes a file appear whole or not at all.
func ReplaceFile(name string, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(name), ".layerproof-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())

	if err := errors.Join(write(f), f.Chmod(0o644), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

// WriteDraft writes a file for `init`, and never overwrites one.
func WriteDraft(name string, draft func() ([]byte, error)) error {
	// Drafting may take a while, so the name is looked at before it too.
	errTaken := fmt.Errorf("%s exists, and init never overwrites a file; move it away, or name another", name)
	if _, err := os.Lstat(name); err == nil {
		return errTaken
	}

	text, err := draft()
	if err != nil {
		return err
	}

	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return errTaken
	}
	if err != nil {
		return err
	}

	_, err = f.Write(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

// ExplainFullDisk gives a full disk its way out. Clearing the cache is one only if the cache is what could not be written.
func (w *Workspace) ExplainFullDisk(err error) error {
	if !isUnexplainedFullDisk(err) {
		return err
	}

	failure, hasPath := errors.AsType[*fs.PathError](err)
	if !hasPath || w.Cache != nil && strings.HasPrefix(failure.Path, w.Cache.Dir()+"/") {
		return ExplainFullCache(err)
	}
	return fmt.Errorf("%w; free some space on the disk that holds %s", err, filepath.Dir(failure.Path))
}

// ExplainFullCache is ExplainFullDisk for work that writes only to the cache and to the output folder.
func ExplainFullCache(err error) error {
	if !isUnexplainedFullDisk(err) {
		return err
	}
	return fmt.Errorf("%w; free some space, for example with `layerproof cache clear`", err)
}

// isUnexplainedFullDisk is false for the output folder's errors, which explain themselves.
func isUnexplainedFullDisk(err error) bool {
	_, explained := errors.AsType[*outdir.Error](err)
	return errors.Is(err, syscall.ENOSPC) && !explained
}
