package oci

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// SplitLocal reports whether ref names something on disk, and splits off the tag of "PATH:TAG".
func SplitLocal(ref string) (name, tag string, ok bool) {
	if _, err := os.Stat(ref); err == nil || ref == "-" {
		return ref, "", true
	}

	// Both the path and the tag may have colons of their own, so each colon is tried.
	for i, c := range ref {
		if c == ':' && mayHoldImages(ref[:i]) {
			return ref[:i], ref[i+1:], true
		}
	}
	return ref, "", LooksLikePath(ref)
}

// mayHoldImages asks more than that the path exists: a folder that is named debian must not capture "debian:trixie".
func mayHoldImages(name string) bool {
	info, err := os.Stat(name)
	if err != nil {
		return false
	}
	if info.IsDir() {
		return IsLayout(name)
	}
	return LooksLikePath(name)
}

// LooksLikePath tells a mistyped path from a registry reference, so that the mistake is not sent to a registry.
func LooksLikePath(ref string) bool {
	return strings.HasPrefix(ref, "/") || strings.HasPrefix(ref, ".") ||
		slices.Contains([]string{".tar", ".tgz", ".gz", ".zst", ".xz", ".txz", ".bz2", ".tbz", ".tbz2", ".oci"}, filepath.Ext(ref))
}

// IsLayout tells a folder that holds an image from any other.
func IsLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ocispec.ImageLayoutFile))
	return err == nil
}

// hasTag reports whether one of an image's names is the tag, or ends in it. The empty tag matches every image.
func hasTag(names []string, tag string) bool {
	if tag == "" {
		return true
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == tag || strings.HasSuffix(name, ":"+tag) || strings.HasSuffix(name, "/"+tag)
	})
}

// namesOf gives the names of an entry of index.json, which are empty where it has none.
func namesOf(entry ocispec.Descriptor) []string {
	return []string{entry.Annotations[ocispec.AnnotationRefName], entry.Annotations[containerdName]}
}
