package workspace

import (
	"cmp"
	"fmt"
	"io"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/seal"
)

// Options are those of package pipeline, which describes them. It converts the one type to the other, so the compiler
// keeps their fields the same.
type Options struct {
	File      string
	Out       string
	Images    []string
	Platforms []string

	Replace   []string
	BuildArgs []string
	Labels    []string
	Tags      []string
	Since     []string
	Vars      []string
	Secrets   []string

	NoCaches    bool
	Locked      bool
	Rebuild     bool
	KeepFailed  bool
	Load        bool
	Compression string
	CABundle    string
	Baseline    string

	Annotations       []string
	SourceAnnotations bool

	VerifyKey, VerifyIdentity, VerifyIssuer string
	NoTransparencyLog                       bool

	BuildKitConfig                 string
	Engine                         string
	BuildKit                       string
	TLSDir                         string
	Allow, SSH, CacheFrom, CacheTo []string

	CacheDir   string
	CacheLimit string

	Progress    io.Writer
	Environment *Environment
}

// ParsePlatforms gives the platforms of --platform, or nil if there are none.
func (o Options) ParsePlatforms() ([]ocispec.Platform, error) {
	var platforms []ocispec.Platform
	for _, text := range o.Platforms {
		platform, err := oci.ParsePlatform(text)
		if err != nil {
			return nil, fmt.Errorf("--platform: %w", err)
		}
		platforms = append(platforms, platform)
	}
	return platforms, nil
}

// ParseCompression gives the format of new layers.
func (o Options) ParseCompression() (seal.Compression, error) {
	compression := cmp.Or(seal.Compression(o.Compression), seal.Gzip)
	if compression != seal.Gzip && compression != seal.Zstd {
		return compression, fmt.Errorf("--compression takes gzip or zstd, not %q", compression)
	}
	return compression, nil
}
