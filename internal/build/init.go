package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/internal/image/index"
	spec "github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/scaffold"
)

// Init writes a project file for the Dockerfiles beneath its folder, and gives its path. It never overwrites a file.
func Init(ctx context.Context, opts Options) (string, error) {
	file := opts.File
	if info, err := os.Stat(file); file == "" || err == nil && info.IsDir() {
		file = filepath.Join(file, spec.DefaultFile)
	}
	return file, writeNew(file, func() ([]byte, error) { return scaffold.Project(ctx, filepath.Dir(file)) })
}

// DraftContract writes a short contract that an IMAGE meets today. It never overwrites a file.
func DraftContract(ctx context.Context, ref, file string, opts Options) error {
	return writeNew(file, func() ([]byte, error) {
		return within(ctx, opts, func(w *workspace) ([]byte, error) {
			s, err := w.openGiven(ctx, ref)
			if err != nil {
				return nil, err
			}
			img, err := w.scan(ctx, s, index.Options{})
			if err != nil {
				return nil, err
			}
			return scaffold.Contract(ctx, img)
		})
	})
}

func writeNew(name string, draft func() ([]byte, error)) error {
	taken := fmt.Errorf("%s exists, and init never overwrites a file; move it away, or name another", name)
	if _, err := os.Lstat(name); err == nil {
		return taken
	}
	text, err := draft()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return taken
	} else if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
