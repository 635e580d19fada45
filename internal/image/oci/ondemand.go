package oci

import (
	"path/filepath"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/ondemand"
)

// FetchLocal fetches the archive or the image folder that an absolute PATH or PATH:TAG names. Any other folder arrives empty.
func FetchLocal(source *ondemand.Source, ref string) {
	// Both the path and the tag may have colons of their own, so each colon is tried.
	for i, c := range ref + ":" {
		if c != ':' {
			continue
		}

		path := ref[:i]
		source.File(filepath.Join(path, ocispec.ImageLayoutFile))
		if IsLayout(path) {
			source.Tree(path)
		}
	}
}
