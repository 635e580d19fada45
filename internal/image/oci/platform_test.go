package oci_test

import (
	"testing"

	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
)

func TestAPlatformHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"amd64":                "linux/amd64",
		"linux/x86_64":         "linux/amd64",
		"linux/amd64/v1":       "linux/amd64",
		"linux/amd64/v2":       "linux/amd64/v2",
		"Linux/AArch64":        "linux/arm64",
		"linux/arm64/v8":       "linux/arm64",
		"linux/arm64/v8.0":     "linux/arm64",
		"linux/arm64/v9.0":     "linux/arm64/v9",
		"linux/arm":            "linux/arm/v7",
		"linux/ppc64le/power9": "linux/ppc64le/power9",
	} {
		platform, err := oci.ParsePlatform(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, oci.FormatPlatform(platform), text)
	}
}

func TestAnUnknownPlatformIsAnError(t *testing.T) {
	for _, text := range []string{
		"", "linux", "Linux", "darwin", "linux/", "linux/amd46", "linx/amd64", "windows/amd64", "darwin/arm64", "amd64/v2",
		"linux/amd64/v5", "linux/arm64/v7", "linux/s390x/v2", "linux/amd64/v2/more", "linux/*",
	} {
		_, err := oci.ParsePlatform(text)
		assert.ErrorContains(t, err, "is not a Linux platform", text)
	}
}

func TestTheClosestPlatformThatRunsIsChosen(t *testing.T) {
	for _, c := range []struct {
		machine string
		offers  []string
		want    int
	}{
		{"linux/amd64/v2", []string{"linux/arm64", "linux/amd64"}, 1},
		{"linux/amd64/v3", []string{"linux/386", "linux/amd64", "linux/amd64/v4", "linux/amd64/v2"}, 3},
		{"linux/amd64", []string{"linux/amd64/v2"}, -1},
		{"linux/amd64", []string{"linux/386", "linux/amd64", "linux/amd64/v1"}, 1},
		{"linux/amd64", []string{"windows/amd64", "linux/386"}, 1},
		{"linux/arm/v7", []string{"linux/arm/v5", "linux/arm/v6", "linux/arm64"}, 1},
		{"linux/arm64", []string{"linux/arm/v7", "linux/arm64/v8"}, 1},
		{"linux/arm64", []string{"linux/amd64"}, -1},
	} {
		var offers []ocispec.Platform
		for _, offer := range c.offers {
			offers = append(offers, platforms.MustParse(offer))
		}
		assert.Equal(t, c.want, oci.BestPlatform(offers, platforms.MustParse(c.machine)), "%s among %s", c.machine, c.offers)
	}
}

func TestAPlatformCoversItsLaterVariants(t *testing.T) {
	for _, c := range []struct {
		general, particular string
		want                bool
	}{
		{"linux/amd64", "linux/amd64", true},
		{"linux/amd64", "linux/amd64/v2", true},
		{"linux/amd64/v2", "linux/amd64/v3", true},
		{"linux/arm64", "linux/arm64/v9", true},
		{"linux/ppc64le", "linux/ppc64le/power9", true},
		{"linux/amd64/v2", "linux/amd64", false},
		{"linux/386", "linux/amd64", false},
		{"linux/arm/v7", "linux/arm64", false},
	} {
		got := oci.Covers(platforms.MustParse(c.general), platforms.MustParse(c.particular))
		assert.Equal(t, c.want, got, "%s and %s", c.general, c.particular)
	}
}
