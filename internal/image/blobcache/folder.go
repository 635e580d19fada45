package blobcache

import (
	"bufio"
	"bytes"
	"context"
	_ "crypto/sha256" // go-digest needs its algorithm linked in
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// folder is a Storage on this machine, which several processes may use at once.
type folder struct {
	dir   string
	limit int64
	// inUse is held shared by each process, and alone by one that trims, so that nothing is evicted under a run.
	inUse *flock.Flock
	// verified has the digests of the blobs that this process wrote or checked.
	verified sync.Map
}

// The folders within a cache.
const (
	blobsDir   = "blobs/sha256"
	recordsDir = "records"
	// temporary is emptied by every trim, so it has a name that no folder of the user's has, wherever the cache is put.
	temporary = "store.tmp"
)

const bufferSize = 256 << 10

// A CRC is enough against damage, and some ten times quicker to verify than the digest.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func openFolder(dir string, limit int64) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}

	s := &folder{dir: dir, limit: limit, inUse: flock.New(filepath.Join(dir, "store.lock"))}
	s.trimIfAlone() // frees what a killed run left, which may be what filled the disk
	if err := s.inUse.RLock(); err != nil {
		return nil, err
	}

	// Only under the lock, since a trim removes one of these folders.
	if err := s.makeFolders(); err != nil {
		return nil, errors.Join(err, s.inUse.Unlock())
	}
	return s, nil
}

func (s *folder) makeFolders() error {
	for _, sub := range []string{blobsDir, recordsDir, temporary} {
		if err := os.MkdirAll(filepath.Join(s.dir, sub), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (s *folder) blobPath(d digest.Digest) string {
	return filepath.Join(s.dir, "blobs", d.Algorithm().String(), d.Encoded())
}

// checksumOf names the record that holds a blob's CRC.
func checksumOf(blob digest.Digest) digest.Digest { return recordName("checksum " + blob.String()) }

func (s *folder) Put(write func(io.Writer) error) (ocispec.Descriptor, error) {
	digester := digest.SHA256.Digester()
	crc := crc32.New(castagnoli)

	var desc ocispec.Descriptor
	err := s.create(func(f *os.File) (string, error) {
		w := bufio.NewWriterSize(io.MultiWriter(f, digester.Hash(), crc), bufferSize)
		if err := write(w); err != nil {
			return "", err
		}
		if err := w.Flush(); err != nil {
			return "", err
		}

		size, err := f.Seek(0, io.SeekCurrent)
		desc = ocispec.Descriptor{Digest: digester.Digest(), Size: size}
		return s.blobPath(desc.Digest), err
	})
	if err != nil {
		return desc, err
	}

	s.verified.Store(desc.Digest, true)
	return desc, s.PutRecord(checksumOf(desc.Digest), crc.Sum(nil))
}

// create makes a file appear whole or not at all, at the path that fill gives.
func (s *folder) create(fill func(*os.File) (string, error)) error {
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

	// A rename cannot replace a folder, which only damage puts here. If it stays, the rename reports that.
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path)
	}
	return os.Rename(f.Name(), path)
}

func (s *folder) Has(d digest.Digest) bool {
	if _, ok := s.verified.Load(d); ok {
		return true
	}

	want, ok := s.Record(checksumOf(d))
	if !ok || d.Validate() != nil {
		return false
	}
	got, err := fileChecksum(s.blobPath(d))
	if err != nil || !bytes.Equal(got, want) {
		return false
	}

	touch(s.blobPath(d))
	s.verified.Store(d, true)
	return true
}

func fileChecksum(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	// The struct hides the file's WriteTo method, which would copy with a small buffer of its own.
	crc := crc32.New(castagnoli)
	_, err = io.CopyBuffer(crc, struct{ io.Reader }{f}, make([]byte, bufferSize))
	return crc.Sum(nil), err
}

func (s *folder) Remove(d digest.Digest) error {
	s.verified.Delete(d)
	return os.RemoveAll(s.blobPath(d))
}

func (s *folder) Blobs(_ context.Context, desc ocispec.Descriptor) (io.ReadCloser, error) {
	return os.Open(s.blobPath(desc.Digest))
}

func (s *folder) recordPath(name digest.Digest) string {
	return filepath.Join(s.dir, recordsDir, name.Encoded())
}

// recordChecksum covers the name too, so that a record which was copied over another counts as damaged.
func recordChecksum(name digest.Digest, data []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(name), castagnoli), castagnoli, data)
}

// PutRecord writes the data, followed by its checksum.
func (s *folder) PutRecord(name digest.Digest, data []byte) error {
	content := binary.BigEndian.AppendUint32(slices.Clip(data), recordChecksum(name, data))

	return s.create(func(f *os.File) (string, error) {
		_, err := f.Write(content)
		return s.recordPath(name), err
	})
}

func (s *folder) Record(name digest.Digest) ([]byte, bool) {
	content, err := os.ReadFile(s.recordPath(name))
	if err != nil || len(content) < crc32.Size {
		return nil, false
	}

	end := len(content) - crc32.Size
	data := content[:end]
	if recordChecksum(name, data) != binary.BigEndian.Uint32(content[end:]) {
		return nil, false
	}

	touch(s.recordPath(name))
	return data, true
}

// touch records a use for eviction. If it fails, the file is only evicted sooner.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }
