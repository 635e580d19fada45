package outdir

import (
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
)

// Error is a fault of the output folder. It gives the way out, so that nobody adds advice about another disk.
type Error struct {
	action string
	dir    string
	err    error
}

func (e *Error) Error() string {
	if errors.Is(e.err, syscall.ENOSPC) || errors.Is(e.err, syscall.EDQUOT) {
		return fmt.Sprintf("%s: %v; free some space on the disk that holds %s, or choose another output folder with -o", e.action, e.err, e.dir)
	}
	return fmt.Sprintf("%s: %v; choose another output folder with -o", e.action, e.err)
}

func (e *Error) Unwrap() error { return e.err }

func unusable(dir string, err error) error {
	if _, explained := errors.AsType[*Error](err); err == nil || explained {
		return err
	}
	return &Error{action: "use the output folder " + dir, dir: dir, err: err}
}

// unwritten blames the folder only for what another folder would mend. A file's content can fail to be made too.
func unwritten(dir, name string, err error) error {
	action := "write " + filepath.Join(dir, name)
	for _, fault := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EFBIG} {
		if errors.Is(err, fault) {
			return &Error{action: action, dir: dir, err: fault}
		}
	}
	return fmt.Errorf("%s: %w", action, err)
}
