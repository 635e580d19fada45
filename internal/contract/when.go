package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

type when struct {
	Platform []platform `yaml:"platform,required" doc:"The platforms on which the check applies. Each includes its later variants."`
}

func (w *when) Validate() error { return needs("platform", len(w.Platform)) }

// platform is in its normal spelling.
type platform string

func (p *platform) UnmarshalText(text []byte) error {
	if parts := strings.FieldsFunc(string(text), separatesNames); len(parts) > 1 {
		return fmt.Errorf("%q looks like several platforms; write a list, as [%s]", text, list(parts))
	}

	parsed, err := oci.ParsePlatform(string(text))
	*p = platform(oci.FormatPlatform(parsed))
	return err
}

func (p platform) String() string { return string(p) }

func (c *check) appliesTo(here ocispec.Platform) bool {
	return c.platforms == nil || slices.ContainsFunc(c.platforms, func(p platform) bool {
		return oci.Covers(platforms.MustParse(string(p)), here)
	})
}

// Skipped lists the checks that Evaluate leaves out on a platform.
func (c *Contract) Skipped(here ocispec.Platform) []report.Skipped {
	var skipped []report.Skipped
	for _, check := range c.checks {
		if check.appliesTo(here) {
			continue
		}

		wanted := convert(check.platforms, platform.String)
		skipped = append(skipped, report.Skipped{
			Name: check.title(), Kind: check.kindName, File: check.file, Line: check.line,
			Reason: "only for " + list(wanted), Platforms: wanted,
		})
	}
	return skipped
}
