// Package blobcache is Layerproof's own cache. It holds blobs, such as compressed layers, under their digests, and
// records, which are small values about them, under keys.
//
// Nothing in it is trusted until its checksum holds, so damage costs only the time to make the thing again.
package blobcache

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Storage is where a Store keeps its blobs and records.
type Storage interface {
	// Put stores what write writes, and gives its digest and size.
	Put(write func(io.Writer) error) (ocispec.Descriptor, error)
	// Has reports whether a blob is there, undamaged.
	Has(blob digest.Digest) bool
	// Blobs opens a blob that Put stored or Has confirmed.
	Blobs(ctx context.Context, desc ocispec.Descriptor) (io.ReadCloser, error)
	// Remove deletes a blob, if it is there.
	Remove(blob digest.Digest) error

	// PutRecord stores a record, in place of any other of that name.
	PutRecord(name digest.Digest, data []byte) error
	// Record reports false unless there is an undamaged one.
	Record(name digest.Digest) ([]byte, bool)

	// Clear removes everything, and gives the bytes that it freed.
	Clear() (int64, error)
}

// Store is an open cache.
type Store struct {
	// Storage is the cache folder at first. The Dagger module puts a service in its place, because a module's own
	// folders do not outlive a call.
	Storage

	local *folder
}

// DefaultDir is a folder in the user's cache folder.
func DefaultDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w; set LAYERPROOF_CACHE", err)
	}
	return filepath.Join(dir, "layerproof"), nil
}

// Open opens the store in dir, or in DefaultDir if that is empty. It is trimmed to limit bytes now and by Close.
func Open(dir string, limit int64) (*Store, error) {
	if dir == "" {
		var err error
		dir, err = DefaultDir()
		if err != nil {
			return nil, err
		}
	}

	// A daemon is given paths within it.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}

	local, err := openFolder(dir, limit)
	if err != nil {
		return nil, fmt.Errorf("open the cache %s: %w; set LAYERPROOF_CACHE to a folder that you can write to", dir, err)
	}
	return &Store{Storage: local, local: local}, nil
}

// Close ends this process's use of the folder, and trims it unless another process is using it.
func (s *Store) Close() error { return s.local.close() }

// Dir is the store's folder, which is also an OCI content store.
func (s *Store) Dir() string { return s.local.dir }

// TempDir makes a temporary folder. If this run leaves it behind, the next that has the cache to itself removes it.
func (s *Store) TempDir() (string, error) {
	return os.MkdirTemp(filepath.Join(s.Dir(), temporary), "")
}

// PutBytes stores a small blob.
func (s *Store) PutBytes(data []byte) error {
	_, err := s.Put(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	return err
}

// format is part of each record's name. Change it whenever a record's meaning does, so that old ones are not found.
const format = "1"

func recordName(key string) digest.Digest { return digest.FromString(format + " " + key) }

// Save keeps a value under a key.
func (s *Store) Save(key string, value any) error {
	var buf bytes.Buffer
	if err := gob.NewEncoder(&buf).Encode(value); err != nil {
		return err
	}
	return s.PutRecord(recordName(key), buf.Bytes())
}

// Load reports whether there is an undamaged value under the key, and decodes it.
func (s *Store) Load(key string, value any) bool {
	data, ok := s.Record(recordName(key))
	return ok && gob.NewDecoder(bytes.NewReader(data)).Decode(value) == nil
}
