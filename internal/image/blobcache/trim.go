package blobcache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
)

// DefaultLimit is the size that the store is trimmed to, unless another is given.
const DefaultLimit = 10_000_000_000

func (s *folder) close() error {
	err := s.inUse.Unlock()
	s.trimIfAlone()
	return err
}

// trimIfAlone ignores failures, since the next run tries again.
func (s *folder) trimIfAlone() {
	if alone, _ := s.inUse.TryLock(); alone {
		_, _ = s.trim(s.limit)
		_ = s.inUse.Unlock()
	}
}

func (s *folder) Clear() (int64, error) {
	if err := s.inUse.Unlock(); err != nil {
		return 0, err
	}
	if alone, err := s.inUse.TryLock(); err != nil || !alone {
		return 0, errors.Join(err, errors.New("another run is using the cache; try again when it has ended"))
	}
	s.sound.Clear()
	return s.trim(0)
}

// trim removes the temporary files, and then whatever was used longest ago.
func (s *folder) trim(limit int64) (int64, error) {
	if err := errors.Join(os.RemoveAll(filepath.Join(s.dir, temporary)), s.makeFolders()); err != nil {
		return 0, err
	}
	type file struct {
		path string
		fs.FileInfo
	}
	var files []file
	var total, freed int64
	for _, sub := range []string{"blobs/sha256", "records"} {
		entries, err := os.ReadDir(filepath.Join(s.dir, sub))
		if err != nil {
			return 0, err
		}
		for _, e := range entries {
			// Any other name is not ours.
			if info, err := e.Info(); err == nil && digest.SHA256.Validate(e.Name()) == nil {
				files, total = append(files, file{filepath.Join(s.dir, sub, e.Name()), info}), total+info.Size()
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int { return a.ModTime().Compare(b.ModTime()) })
	for _, f := range files {
		if total-freed <= limit {
			break
		}
		if err := os.RemoveAll(f.path); err != nil {
			return freed, err
		}
		freed += f.Size()
	}
	return freed, nil
}
