package contract

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// snapshotTypes has the types of Linux, by their bits in a mode.
var snapshotTypes = map[uint32]index.Type{
	0o01: index.FIFO, 0o02: index.CharDevice, 0o04: index.Dir, 0o06: index.BlockDevice,
	0o10: index.Regular, 0o12: index.Symlink, 0o14: index.Socket,
}

// snapshotImage makes an image of one layer from the files of a running container.
func snapshotImage(files []helper.Entry) (*image.Image, error) {
	entries := snapshotEntries(files)

	// The layer is there for the content alone, which is found by an entry's place in it.
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: "content", Size: int64(len(f.Content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.Content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}

	blob := oci.Describe(ocispec.MediaTypeImageLayer, layer.Bytes())
	config, err := json.Marshal(ocispec.Image{
		Platform: ocispec.Platform{OS: "linux"},
		RootFS:   ocispec.RootFS{Type: "layers", DiffIDs: []digest.Digest{blob.Digest}},
	})
	if err != nil {
		return nil, err
	}
	envelope, err := oci.New(config, []ocispec.Descriptor{blob}, nil, func(context.Context, ocispec.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(layer.Bytes())), nil
	})
	if err != nil {
		return nil, err
	}
	return image.New("the container", envelope, [][]index.Entry{entries})
}

func snapshotEntries(files []helper.Entry) []index.Entry {
	// A file with several names counts once in a tree's size. A name must not link to one whose content was not read.
	primary := map[string]int{}
	for i, f := range files {
		if first, seen := primary[f.Inode]; !seen || files[first].Content == nil && f.Content != nil {
			primary[f.Inode] = i
		}
	}

	entries := make([]index.Entry, len(files))
	for i, f := range files {
		entries[i] = index.Entry{
			Path: f.Path, Type: snapshotTypes[f.Mode>>12], Mode: uint16(f.Mode & 0o7777), UID: f.UID, GID: f.GID, Size: f.Size,
			Extra: &index.Extra{Link: f.Link},
		}
		if f.Capability != nil {
			entries[i].Extra.Xattrs = map[string]string{"security.capability": string(f.Capability)}
		}
		if first := primary[f.Inode]; f.Inode != "" && first < i {
			entries[i] = index.Entry{Path: f.Path, Type: index.HardLink, Extra: &index.Extra{Link: files[first].Path}}
		}
	}
	return entries
}
