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

// trimIfAlone does nothing while another process uses the cache. It ignores failures, since the next run tries again.
func (s *folder) trimIfAlone() {
	alone, _ := s.inUse.TryLock()
	if !alone {
		return
	}

	_, _ = s.trim(s.limit)
	_ = s.inUse.Unlock()
}

func (s *folder) Clear() (int64, error) {
	if err := s.inUse.Unlock(); err != nil {
		return 0, err
	}
	if alone, err := s.inUse.TryLock(); err != nil || !alone {
		return 0, errors.Join(err, errors.New("another run is using the cache; try again when it has ended"))
	}

	s.verified.Clear()
	return s.trim(0)
}

// trim removes the temporary files, and then whatever was used longest ago. It gives the bytes that this freed.
func (s *folder) trim(limit int64) (int64, error) {
	removeErr := os.RemoveAll(filepath.Join(s.dir, temporary))
	if err := errors.Join(removeErr, s.makeFolders()); err != nil {
		return 0, err
	}

	files, err := s.oldestFirst()
	if err != nil {
		return 0, err
	}
	var total int64
	for _, f := range files {
		total += f.info.Size()
	}

	var freed int64
	for _, f := range files {
		if total-freed <= limit {
			break
		}
		if err := os.RemoveAll(f.path); err != nil {
			return freed, err
		}
		freed += f.info.Size()
	}
	return freed, nil
}

type cachedFile struct {
	path string
	info fs.FileInfo
}

// oldestFirst lists the blobs and records by their last use.
func (s *folder) oldestFirst() ([]cachedFile, error) {
	var files []cachedFile
	for _, sub := range []string{blobsDir, recordsDir} {
		entries, err := os.ReadDir(filepath.Join(s.dir, sub))
		if err != nil {
			return nil, err
		}

		for _, e := range entries {
			info, err := e.Info()
			isOurs := digest.SHA256.Validate(e.Name()) == nil
			if err == nil && isOurs {
				files = append(files, cachedFile{path: filepath.Join(s.dir, sub, e.Name()), info: info})
			}
		}
	}

	slices.SortFunc(files, func(a, b cachedFile) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	return files, nil
}
