package update

import (
	"context"
	"crypto/sha256"
	"io"
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

type checksum = [sha256.Size]byte

// markUnchanged finds the parts whose content the old image has: in a layer that the update replaces, or in a layer
// that stays, at the same path. It gives a failure to read the old image apart from a failure to read the new.
func markUnchanged(ctx context.Context, img *image.Image, old *oci.Image, parts []part) (unread, err error) {
	// A layer that was only compressed in another way needs no reading.
	oldHas := make([]bool, len(img.Layers()))
	for i, diffID := range img.OCI().Config.RootFS.DiffIDs {
		oldHas[i] = slices.Contains(old.Config.RootFS.DiffIDs, diffID)
	}

	var files, overwritten []index.Pos
	sizes := map[int64]bool{}
	for i, p := range parts {
		if oldHas[p.layer] {
			parts[i].unchanged = true
			continue
		}
		if p.file == nil {
			continue
		}

		files = append(files, p.file.Content)
		sizes[p.file.Size] = true
		for before := p.file.Previous; before != nil; before = before.Previous {
			if before.Size == p.file.Size && oldHas[before.Content.Layer] {
				overwritten = append(overwritten, before.Content)
			}
		}
	}
	if len(files) == 0 {
		return nil, nil
	}

	var had map[checksum]bool
	var reading sync.WaitGroup
	reading.Go(func() { had, unread = replacedContents(ctx, old, img.OCI(), sizes) })
	sums, err := checksums(ctx, img, slices.Concat(files, overwritten))
	reading.Wait()
	if err != nil || unread != nil {
		return unread, err
	}

	for _, at := range overwritten {
		had[sums[at]] = true
	}
	for i, p := range parts {
		if p.file != nil && !p.unchanged {
			parts[i].unchanged = had[sums[p.file.Content]]
		}
	}
	return nil, nil
}

func checksums(ctx context.Context, img *image.Image, files []index.Pos) (map[index.Pos]checksum, error) {
	var mu sync.Mutex
	sums := make(map[index.Pos]checksum, len(files))

	err := img.Read(ctx, files, func(at index.Pos, content io.Reader) error {
		sum, err := checksumOf(content)
		mu.Lock()
		defer mu.Unlock()
		sums[at] = sum
		return err
	})
	return sums, err
}

// replacedContents reads the layers of old that img does not have. It hashes only the files of the given sizes, since
// no other can match.
func replacedContents(ctx context.Context, old, img *oci.Image, sizes map[int64]bool) (map[checksum]bool, error) {
	var mu sync.Mutex
	contents := map[checksum]bool{}

	visit := func(_ int, e *index.Entry, content io.Reader) error {
		if e.Type != index.Regular || !sizes[e.Size] {
			return nil
		}

		sum, err := checksumOf(content)
		mu.Lock()
		defer mu.Unlock()
		contents[sum] = true
		return err
	}

	isReplaced := func(i int) bool { return !slices.Contains(img.Config.RootFS.DiffIDs, old.Config.RootFS.DiffIDs[i]) }
	err := image.EachLayer(ctx, old, isReplaced, func(ctx context.Context, i int) error {
		return old.ReadLayer(ctx, i, func(tar io.Reader) error { return index.Walk(tar, visit) })
	})
	return contents, err
}

// buffers spares each of an image's many small files a buffer of its own.
var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func checksumOf(content io.Reader) (checksum, error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)

	hash := sha256.New()
	_, err := io.CopyBuffer(hash, content, buffer[:])
	return checksum(hash.Sum(nil)), err
}
