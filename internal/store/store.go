// Package store is Layerproof's own cache: sealed layers by digest, and records about them. Nothing in it is trusted
// until its checksum holds, so damage costs only the time to make the thing again.
package store

import (
	"bufio"
	"bytes"
	"context"
	_ "crypto/sha256" // go-digest needs its algorithm linked in
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Store is a cache folder, which several processes may use at once.
type Store struct {
	dir   string
	limit int64
	inUse *flock.Flock // held shared, so that nothing is evicted under a run
	sound sync.Map     // the digests that this process has verified
}

// format changes whenever a record's meaning does, which orphans the old records.
const format = "1"

// temporary is emptied by every trim, so it has a name that no folder of the user's has, wherever the store is put.
const temporary = "store.tmp"

// A CRC is enough against damage, and some ten times quicker to verify than the digest.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// DefaultDir is LAYERPROOF_CACHE, or else a folder in the user's cache folder.
func DefaultDir() (string, error) {
	if dir := os.Getenv("LAYERPROOF_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w; set LAYERPROOF_CACHE", err)
	}
	return filepath.Join(dir, "layerproof"), nil
}

// Open opens the store in dir, or in DefaultDir if that is empty. Close trims it to limit bytes.
func Open(dir string, limit int64) (*Store, error) {
	if dir == "" {
		var err error
		if dir, err = DefaultDir(); err != nil {
			return nil, err
		}
	}
	s := &Store{dir: dir, limit: limit, inUse: flock.New(filepath.Join(dir, "store.lock"))}
	err := s.makeFolders()
	if err == nil {
		s.trimIfAlone() // frees what a killed run left, which may be what filled the disk
		err = s.inUse.RLock()
	}
	if err != nil {
		return nil, fmt.Errorf("open the cache %s: %w; set LAYERPROOF_CACHE to a folder that you can write to", dir, err)
	}
	return s, nil
}

func (s *Store) makeFolders() error {
	for _, sub := range []string{"blobs/sha256", "records", temporary} {
		if err := os.MkdirAll(filepath.Join(s.dir, sub), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// Dir is the store's folder, which is also an OCI content store.
func (s *Store) Dir() string { return s.dir }

// TempDir makes a folder that the next lone run removes if this one cannot.
func (s *Store) TempDir() (string, error) { return os.MkdirTemp(filepath.Join(s.dir, temporary), "") }

func (s *Store) blobPath(d digest.Digest) string {
	return filepath.Join(s.dir, "blobs", d.Algorithm().String(), d.Encoded())
}

// Put stores what write writes, and gives its digest and size.
func (s *Store) Put(write func(io.Writer) error) (ocispec.Descriptor, error) {
	hash, crc := digest.SHA256.Digester(), crc32.New(castagnoli)
	var desc ocispec.Descriptor
	err := s.create(func(f *os.File) (string, error) {
		w := bufio.NewWriterSize(io.MultiWriter(f, hash.Hash(), crc), 256<<10)
		if err := write(w); err != nil {
			return "", err
		}
		if err := w.Flush(); err != nil {
			return "", err
		}
		size, err := f.Seek(0, io.SeekCurrent)
		desc = ocispec.Descriptor{Digest: hash.Digest(), Size: size}
		return s.blobPath(desc.Digest), err
	})
	if err != nil {
		return desc, err
	}
	s.sound.Store(desc.Digest, true)
	return desc, s.Save("crc "+desc.Digest.String(), crc.Sum32())
}

// PutBytes stores a small blob.
func (s *Store) PutBytes(data []byte) error {
	_, err := s.Put(func(w io.Writer) error { _, err := w.Write(data); return err })
	return err
}

// create makes a file appear whole or not at all, at the path that fill gives.
func (s *Store) create(fill func(*os.File) (string, error)) error {
	f, err := os.CreateTemp(filepath.Join(s.dir, temporary), "")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	path, err := fill(f)
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // damage that a rename cannot replace, and reports if it stays
	}
	return os.Rename(f.Name(), path)
}

// Has reports whether the store holds the blob, undamaged.
func (s *Store) Has(d digest.Digest) bool {
	if _, ok := s.sound.Load(d); ok {
		return true
	}
	var want uint32
	if d.Validate() != nil || !s.Load("crc "+d.String(), &want) {
		return false
	}
	f, err := os.Open(s.blobPath(d))
	if err != nil {
		return false
	}
	defer f.Close()
	crc := crc32.New(castagnoli)
	if _, err := io.CopyBuffer(crc, struct{ io.Reader }{f}, make([]byte, 256<<10)); err != nil || crc.Sum32() != want {
		return false
	}
	touch(f.Name())
	s.sound.Store(d, true)
	return true
}

// Remove discards a blob.
func (s *Store) Remove(d digest.Digest) error {
	s.sound.Delete(d)
	return os.RemoveAll(s.blobPath(d))
}

// Blobs opens a blob that Put stored or Has confirmed.
func (s *Store) Blobs(_ context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
	return os.Open(s.blobPath(desc.Digest))
}

func (s *Store) recordPath(key string) string {
	return filepath.Join(s.dir, "records", digest.FromString(format+" "+key).Encoded())
}

// Save keeps a value under a key.
func (s *Store) Save(key string, value any) error {
	var buf bytes.Buffer
	if err := gob.NewEncoder(&buf).Encode(value); err != nil {
		return err
	}
	return s.create(func(f *os.File) (string, error) {
		_, err := f.Write(binary.BigEndian.AppendUint32(buf.Bytes(), crc32.Checksum(buf.Bytes(), castagnoli)))
		return s.recordPath(key), err
	})
}

// Load reports whether there is an undamaged value under the key, and decodes it.
func (s *Store) Load(key string, value any) bool {
	data, err := os.ReadFile(s.recordPath(key))
	if err != nil || len(data) < 4 {
		return false
	}
	body, sum := data[:len(data)-4], data[len(data)-4:]
	if crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(sum) {
		return false
	}
	touch(s.recordPath(key))
	return gob.NewDecoder(bytes.NewReader(body)).Decode(value) == nil
}

// touch records a use for eviction. If it fails, the file is only evicted sooner.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }
