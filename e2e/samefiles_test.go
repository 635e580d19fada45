package e2e_test

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// layerFile is an entry of a layer, less its time.
type layerFile struct {
	attributes string
	content    string
}

// layerFiles are the entries of a layer, by path.
type layerFiles map[string]layerFile

// lastLayers gives what the last step of each case wrote. It leaves the base's large layers unread.
func lastLayers(p *project, cases []cacheCase) map[string]layerFiles {
	layers := map[string]layerFiles{}
	for _, c := range cases {
		layers[c.name] = lastLayer(p.t, p.archive(c.name))
	}
	return layers
}

func lastLayer(t *testing.T, archive string) layerFiles {
	local, err := oci.OpenLocal(t.Context(), archive, "")
	require.NoError(t, err)
	defer local.Close()
	img, err := local.Select(nil)
	require.NoError(t, err)

	blob, err := img.Blobs(t.Context(), img.Manifest.Layers[len(img.Manifest.Layers)-1])
	require.NoError(t, err)
	defer blob.Close()
	stream, _, err := oci.Decompress(blob)
	require.NoError(t, err)
	defer stream.Close()

	files := layerFiles{}
	entries := tar.NewReader(stream)
	for {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)

		name := path.Join("/", h.Name)
		if h.Typeflag == tar.TypeLink {
			// uv and pnpm link to their caches where they can.
			files[name] = files[path.Join("/", h.Linkname)]
			continue
		}
		sum := sha256.New()
		_, err = io.CopyN(sum, entries, h.Size)
		require.NoError(t, err)
		files[name] = layerFile{
			attributes: fmt.Sprintf("%c %o %d:%d %s", h.Typeflag, h.Mode, h.Uid, h.Gid, h.Linkname),
			content:    fmt.Sprintf("%x", sum.Sum(nil)),
		}
	}
}

// assertSameButForTheCache holds builds with our mounts to a plain one.
func assertSameButForTheCache(t *testing.T, cases []cacheCase, plain map[string]layerFiles, mounted ...map[string]layerFiles) {
	t.Helper()
	for _, c := range cases {
		want, wayToCache := plain[c.name].without(c)
		require.NotEmpty(t, want, c.name)
		if c.cache != "" {
			assert.NotEmpty(t, wayToCache, "%s: a plain build has no cache where the test expects it", c.name)
		}

		for _, build := range mounted {
			got, _ := build[c.name].without(c)
			// The folders on the way to a cache are in a layer only if something in them has changed.
			for dir := range wayToCache {
				delete(want, dir)
				delete(got, dir)
			}
			assert.Equal(t, want, got, c.name)
		}
	}
}

// without drops a case's cache and the content that varies. It also gives the folders that lead to the cache.
func (files layerFiles) without(c cacheCase) (rest layerFiles, wayToCache map[string]bool) {
	cache := regexp.MustCompile(cmp.Or(c.cache, "^$"))
	varies := regexp.MustCompile(cmp.Or(c.varies, "^$"))

	rest, wayToCache = maps.Clone(files), map[string]bool{}
	for name, f := range files {
		switch {
		case cache.MatchString(name):
			delete(rest, name)
			for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
				wayToCache[dir] = true
			}
		case varies.MatchString(name):
			rest[name] = layerFile{attributes: f.attributes}
		}
	}
	return rest, wayToCache
}
