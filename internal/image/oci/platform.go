package oci

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// HostPlatform is Linux on this machine's architecture, on macOS too.
func HostPlatform() ocispec.Platform {
	return ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH}
}

// variants has each Linux architecture, with the variants that it has besides its plain form.
var variants = map[string][]string{
	"386":   nil,
	"amd64": {"v2", "v3", "v4"},
	"arm":   {"v5", "v6", "v7", "v8"},
	"arm64": {
		"v8.1", "v8.2", "v8.3", "v8.4", "v8.5", "v8.6", "v8.7", "v8.8", "v8.9",
		"v9", "v9.1", "v9.2", "v9.3", "v9.4", "v9.5", "v9.6", "v9.7",
	},
	"loong64":  nil,
	"mips":     nil,
	"mips64":   nil,
	"mips64le": nil,
	"mipsle":   nil,
	"ppc64":    {"power8", "power9", "power10"},
	"ppc64le":  {"power8", "power9", "power10"},
	"riscv64":  {"rva20u64", "rva22u64", "rva23u64"},
	"s390x":    nil,
}

// ParsePlatform takes "linux/arm64", or just "arm64". It refuses a name that it does not know: a mistyped one would
// match no image, and so switch off the checks that are limited to it.
func ParsePlatform(text string) (ocispec.Platform, error) {
	p, err := platforms.Parse(text)
	if !strings.Contains(text, "/") && !strings.EqualFold(text, p.OS) {
		p.OS = "linux" // a lone architecture was given this machine's system
	}
	p = platforms.Normalize(p)

	known, isArchitecture := variants[p.Architecture]
	if err != nil || p.OS != "linux" || strings.EqualFold(text, "linux") || !isArchitecture {
		return p, fmt.Errorf("%q is not a Linux platform; write it like linux/amd64 or linux/arm64", text)
	}

	if p.Variant != "" && !slices.Contains(known, p.Variant) {
		spellings := []string{"linux/" + p.Architecture}
		for _, variant := range known {
			spellings = append(spellings, path.Join("linux", p.Architecture, variant))
		}
		return p, fmt.Errorf("%q is not a Linux platform, since %s has no variant %q; write one of %s",
			text, p.Architecture, p.Variant, strings.Join(spellings, ", "))
	}
	return p, nil
}

// FormatPlatform gives one spelling for each platform, so linux/arm64/v8 is linux/arm64.
func FormatPlatform(p ocispec.Platform) string { return platforms.Format(platforms.Normalize(p)) }

// SamePlatform ignores the differences of spelling, and nothing else.
func SamePlatform(a, b ocispec.Platform) bool { return FormatPlatform(a) == FormatPlatform(b) }

// RunsOn reports whether an image for one platform can serve on another, by containerd's rules. An image for
// linux/amd64 runs on linux/amd64/v2, and so does one for linux/386.
func RunsOn(image, machine ocispec.Platform) bool {
	// containerd matches nothing at all for an arm64 variant that is newer than it knows.
	return SamePlatform(image, machine) || platforms.Only(machine).Match(image)
}

// BestPlatform gives the index of the offer that containerd would pull for a machine, or -1 if none runs there. Of
// equal offers, the first wins.
func BestPlatform(offers []ocispec.Platform, machine ocispec.Platform) int {
	order := platforms.Only(machine)

	best := -1
	for i, offer := range offers {
		if RunsOn(offer, machine) && (best < 0 || order.Less(offer, offers[best])) {
			best = i
		}
	}
	return best
}

// Covers reports whether what is said of one platform holds for another: the same one, or a later variant of its
// architecture. So linux/amd64 covers linux/amd64/v2, but linux/386 does not cover linux/amd64.
func Covers(general, particular ocispec.Platform) bool {
	general, particular = platforms.Normalize(general), platforms.Normalize(particular)
	if general.OS != particular.OS || general.Architecture != particular.Architecture {
		return false
	}
	return general.Variant == "" || RunsOn(general, particular)
}
