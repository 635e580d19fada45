package oci

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/limits"
)

const (
	dockerConfig   = "application/vnd.docker.container.image.v1+json"
	dockerIndex    = "application/vnd.docker.distribution.manifest.list.v2+json"
	containerdName = "io.containerd.image.name"
)

// HostPlatform is Linux on this machine's architecture, on macOS too.
func HostPlatform() ocispec.Platform {
	return ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH}
}

var architectures = []string{"386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle", "ppc64", "ppc64le", "riscv64", "s390x"}

// ParsePlatform takes "linux/arm64", or just "arm64".
func ParsePlatform(text string) (ocispec.Platform, error) {
	p, err := platforms.Parse(text)
	if err == nil && p.OS == runtime.GOOS {
		p.OS = "linux"
	}
	// A mistyped architecture would match no image, and so switch off the checks that are limited to it.
	if err != nil || p.OS != "linux" || text == "linux" || !slices.Contains(architectures, platforms.Normalize(p).Architecture) {
		return p, fmt.Errorf("%q is not a Linux platform; write it like linux/amd64 or linux/arm64", text)
	}
	return platforms.Normalize(p), nil
}

// FormatPlatform gives one spelling for each platform, so linux/arm64/v8 is linux/arm64.
func FormatPlatform(p ocispec.Platform) string { return platforms.Format(platforms.Normalize(p)) }

// SamePlatform ignores the differences of spelling, and nothing else.
func SamePlatform(a, b ocispec.Platform) bool { return FormatPlatform(a) == FormatPlatform(b) }

// IsIndex reports whether a media type is that of a list of manifests.
func IsIndex(mediaType string) bool {
	return mediaType == ocispec.MediaTypeImageIndex || mediaType == dockerIndex
}

// IsAttestation reports whether an index's entry is about an image, instead of being one.
func IsAttestation(d ocispec.Descriptor) bool {
	return d.Annotations["vnd.docker.reference.type"] == "attestation-manifest" ||
		d.Platform != nil && d.Platform.OS == "unknown" ||
		d.ArtifactType != "" && d.ArtifactType != ocispec.MediaTypeImageConfig && d.ArtifactType != dockerConfig
}

// Manifests lists the manifests beneath desc, through any nested indexes. It reads only verified bytes.
func Manifests(ctx context.Context, blobs Blobs, desc ocispec.Descriptor) ([]ocispec.Descriptor, error) {
	var all []ocispec.Descriptor
	err := walkIndex(ctx, blobs, []ocispec.Descriptor{desc}, map[digest.Digest]bool{}, 0, func(d ocispec.Descriptor) error {
		all = append(all, d)
		return nil
	})
	return all, err
}

func walkIndex(ctx context.Context, blobs Blobs, descs []ocispec.Descriptor, seen map[digest.Digest]bool, depth int, visit func(ocispec.Descriptor) error) error {
	if depth > limits.IndexDepth {
		return fmt.Errorf("its indexes are nested deeper than the limit of %d", limits.IndexDepth)
	}
	for _, d := range descs {
		if seen[d.Digest] {
			continue
		}
		seen[d.Digest] = true
		var err error
		if IsIndex(d.MediaType) {
			var index ocispec.Index
			if _, err = ReadJSON(ctx, blobs, d, &index); err == nil {
				err = walkIndex(ctx, blobs, index.Manifests, seen, depth+1, visit)
			}
		} else {
			err = visit(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
