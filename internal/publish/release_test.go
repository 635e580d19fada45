package publish

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

func TestPlatformsThatAContractAsksForAreAllPublished(t *testing.T) {
	built := func(platform, kind string) report.Image {
		return report.Image{
			Name: "app", Platform: platform, Platforms: []string{"linux/amd64", "linux/arm64"}, Publish: []string{"localhost/app:1"},
			Checks: []report.Check{{Kind: kind, File: "c.yaml", Line: 3}},
		}
	}

	require.NoError(t, requireCheckedPlatforms([]report.Image{built("linux/amd64", "platforms"), built("linux/arm64", "platforms")}))
	require.NoError(t, requireCheckedPlatforms([]report.Image{built("linux/amd64", "absent")}))
	require.ErrorContains(t, requireCheckedPlatforms([]report.Image{built("linux/amd64", "platforms")}),
		"c.yaml:3: app must have the platforms linux/amd64, linux/arm64, and only linux/amd64 would be published")
}
