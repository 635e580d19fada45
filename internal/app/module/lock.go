package module

import (
	"bytes"
	"context"
	"os"

	"github.com/layerproof/layerproof/internal/project/lockfile"
	"github.com/layerproof/layerproof/pipeline"
)

// Lock is a project's lock file, as it stands in the module's copy of the source.
type Lock struct {
	Path   string
	Exists bool
	// Text is that of a lock without pins if the file does not exist.
	Text string

	pins *lockfile.Lock
}

// ReadLock reads the lock file of the project that the options name.
func ReadLock(ctx context.Context, opts pipeline.Options) (Lock, error) {
	spec, err := opts.Environment.LoadProject(ctx, opts.File)
	if err != nil {
		return Lock{}, err
	}

	path := spec.Abs(lockfile.File)
	opts.Environment.Source.File(path)
	if err := opts.Environment.Source.Err(); err != nil {
		return Lock{}, err
	}

	pins, err := lockfile.Read(path)
	if err != nil {
		return Lock{}, err
	}
	if pins == nil {
		pins = &lockfile.Lock{}
		return Lock{Path: path, Text: string(pins.Text()), pins: pins}, nil
	}

	text, err := os.ReadFile(path)
	return Lock{Path: path, Exists: true, Text: string(text), pins: pins}, err
}

// Differs reports whether two lock files have different pins. Comments and line endings do not count, so that they
// cannot fail `dagger check`.
func (l Lock) Differs(other Lock) bool { return !bytes.Equal(l.pins.Text(), other.pins.Text()) }
