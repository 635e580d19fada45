package oci

import ocispec "github.com/opencontainers/image-spec/specs-go/v1"

// Target is the index or manifest that a reference points at.
type Target struct {
	Descriptor ocispec.Descriptor
	// Blobs reads it, and all that it names.
	Blobs Blobs
}
