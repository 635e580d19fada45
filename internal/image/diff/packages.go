package diff

import (
	"context"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/report"
)

// Packages lists the packages whose versions differ.
func Packages(ctx context.Context, a, b *image.Image) ([]report.Change, error) {
	inA, err := packageVersions(ctx, a)
	if err != nil {
		return nil, err
	}
	inB, err := packageVersions(ctx, b)
	if err != nil {
		return nil, err
	}
	return Values(inA, inB), nil
}

// packageVersions maps a name such as "ms (npm)" to all of its installed versions, such as "2.0.0, 2.1.3".
func packageVersions(ctx context.Context, img *image.Image) (map[string]string, error) {
	packages, err := img.Packages(ctx)
	if err != nil {
		return nil, err
	}

	versions := map[string][]string{}
	for _, p := range packages {
		name := p.Name + " (" + p.Ecosystem + ")"
		versions[name] = append(versions[name], p.Version)
	}

	joined := map[string]string{}
	for name, all := range versions {
		slices.Sort(all)
		joined[name] = strings.Join(slices.Compact(all), ", ")
	}
	return joined, nil
}
