package blobcache

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func open(t *testing.T, dir string, limit int64) *Store {
	s, err := Open(dir, limit)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func put(t *testing.T, s *Store, text string) digest.Digest {
	require.NoError(t, s.PutBytes([]byte(text)))
	return digest.FromString(text)
}

func TestDamageCostsOnlyTime(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"deleted": os.Remove, "emptied": func(p string) error { return os.Truncate(p, 0) }, "truncated": func(p string) error { return os.Truncate(p, 5) },
		"zeroed":   func(p string) error { return os.WriteFile(p, make([]byte, 4), 0o600) },
		"altered":  func(p string) error { return os.WriteFile(p, []byte("a lawyer"), 0o600) },
		"a folder": func(p string) error { return errors.Join(os.Remove(p), os.MkdirAll(p+"/x", 0o700)) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir, DefaultLimit)
			d, unvouched := put(t, s, "a layer!"), put(t, s, "another")
			require.NoError(t, s.Save("key", "value"))
			require.NoError(t, errors.Join(damage(s.local.blobPath(d)), damage(s.local.recordPath(recordName("key"))), damage(s.local.recordPath(checksumOf(unvouched)))))

			s, value := open(t, dir, DefaultLimit), ""
			assert.Equal(t, []bool{false, false, false}, []bool{s.Has(d), s.Has(unvouched), s.Load("key", &value)})
			put(t, s, "a layer!")
			require.NoError(t, s.Save("key", "value"))

			s = open(t, dir, DefaultLimit)
			assert.Equal(t, []any{true, true, "value"}, []any{s.Has(d), s.Load("key", &value), value})
			r, err := s.Blobs(t.Context(), ocispec.Descriptor{Digest: d})
			require.NoError(t, err)
			data, err := io.ReadAll(r)
			require.NoError(t, errors.Join(err, r.Close()))
			assert.Equal(t, "a layer!", string(data))
		})
	}
}

func TestARecordIsBoundToItsName(t *testing.T) {
	s := open(t, t.TempDir(), DefaultLimit)
	require.NoError(t, s.Save("first", "one build's layer"))
	require.NoError(t, s.Save("second", "another's"))

	data, err := os.ReadFile(s.local.recordPath(recordName("first")))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.local.recordPath(recordName("second")), data, 0o600))

	var value string
	assert.False(t, s.Load("second", &value))
	assert.True(t, s.Load("first", &value))
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	s := open(t, t.TempDir(), DefaultLimit)
	_, err := s.Put(func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		return errors.Join(err, io.ErrUnexpectedEOF)
	})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	for _, sub := range []string{temporary, "blobs/sha256"} {
		entries, err := os.ReadDir(filepath.Join(s.Dir(), sub))
		require.NoError(t, err)
		assert.Empty(t, entries)
	}
	assert.False(t, s.Has("sha256:../../store.lock"))
}

func TestTrimmingWaitsForTheLastUserAndTakesTheLeastUsed(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, 2500)
	var blobs []digest.Digest
	for i, letter := range []string{"a", "b", "c"} {
		blobs = append(blobs, put(t, first, strings.Repeat(letter, 1000)))
		require.NoError(t, os.Chtimes(first.local.blobPath(blobs[i]), time.Time{}, time.Unix(int64(1000+i), 0)))
	}
	left, err := first.TempDir()
	require.NoError(t, err)
	second := open(t, dir, 2500)
	require.NoError(t, first.Close())
	assert.DirExists(t, left)
	assert.True(t, second.Has(blobs[0]))
	require.NoError(t, second.Close())

	s := open(t, dir, 2500)
	assert.Equal(t, []bool{true, false, true}, []bool{s.Has(blobs[0]), s.Has(blobs[1]), s.Has(blobs[2])})
	assert.NoDirExists(t, left)
}

func TestClear(t *testing.T) {
	dir := t.TempDir()
	s, other := open(t, dir, DefaultLimit), open(t, dir, DefaultLimit)
	d := put(t, s, strings.Repeat("a", 1000))
	_, err := s.Clear()
	require.ErrorContains(t, err, "another run is using the cache")
	require.NoError(t, other.Close())
	freed, err := s.Clear()
	require.NoError(t, err)
	assert.GreaterOrEqual(t, freed, int64(1000))
	assert.False(t, s.Has(d))
}

func TestAStoreInAFolderOfTheUsersLeavesTheirFiles(t *testing.T) {
	home := t.TempDir()
	theirs := []string{filepath.Join(home, "tmp", "notes"), filepath.Join(home, "records", "2026.csv")}
	for _, name := range theirs {
		require.NoError(t, errors.Join(os.Mkdir(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("mine"), 0o600)))
	}
	s := open(t, home, 0)
	assert.Equal(t, home, s.Dir())
	_, err := s.Clear()
	require.NoError(t, err)
	for _, name := range theirs {
		assert.FileExists(t, name)
	}
}

func TestSeveralUsersAtOnce(t *testing.T) {
	dir, text := t.TempDir(), strings.Repeat("a", 300_000)
	var users errgroup.Group
	users.SetLimit(4)
	for range 40 {
		users.Go(func() error {
			s, err := Open(dir, 0)
			if err != nil {
				return err
			}
			errPut := s.PutBytes([]byte(text))
			data, err := os.ReadFile(s.local.blobPath(digest.FromString(text)))
			assert.Len(t, data, len(text))
			return errors.Join(errPut, err, s.Close())
		})
	}
	require.NoError(t, users.Wait())
}
