// Package limits states how large an input may be. Each limit is far above real use, and exists so that a damaged or
// hostile input is refused before it exhausts the machine. docs/limits.md lists them for users.
package limits

import (
	"fmt"
	"io"
	"os"
)

// The limits on files that people write.
const (
	TextFile      = 8 << 20 // bytes in a project file, contract, lock file or Dockerfile
	YAMLDepth     = 64
	YAMLNodes     = 1_000_000 // values in a document, once its aliases are expanded
	IncludeDepth  = 16
	Images        = 1000
	GlobSpellings = 10_000 // combinations of the braces in a glob, each of which is matched by itself
)

// The limits on images.
const (
	Document     = 16 << 20 // bytes in a manifest, index or config
	IndexDepth   = 8
	Entries      = 10_000_000 // in all of an image's layers
	Text         = 1 << 30    // bytes in those entries' names, attributes and package records
	PathLength   = 4096
	LayerBytes   = 256 << 30 // of one layer, or one archive, decompressed
	LayerPadding = 16 << 20  // bytes after the end of a layer's tar stream
	Content      = 64 << 20  // bytes in a file whose content a check compares
	// ImpliedFolders are those that a path runs through and no entry describes. An image may have one for each of its
	// entries, and this many more. They cost an archive almost nothing, and us as much memory as a file.
	ImpliedFolders = 250_000
)

// StageLayers is how many layers a stage may have, with those of its base. An engine mounts them by naming them all in
// one page of the kernel's memory, which is full at 450 or so.
const StageLayers = 400

// StableLayers is how many layers an image may have once it is regrouped, with those of its base. Docker stops near 128,
// and the images that others build on it add their own.
const StableLayers = 64

// ReadAll reads r whole, and fails if it holds more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB", limit>>20)
	}
	return data, nil
}

// ReadFile reads a file that a person wrote.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	return ReadAll(f, TextFile)
}
