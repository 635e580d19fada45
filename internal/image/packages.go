package image

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/limits"
)

// Package is an installed package, as its package manager recorded it.
type Package struct {
	Ecosystem, Name, Version string
	Record                   *index.File
}

// Packages lists the dpkg, apk, npm and Python packages in the final view.
func (img *Image) Packages(ctx context.Context) ([]Package, error) {
	type source struct {
		file            *index.File
		ecosystem, text string
	}
	var sources []source
	// A record that is a hard link, as with pnpm and uv, was scanned under a name that may not have looked like one.
	linked := map[index.Pos][]int{}
	var wanted []index.Pos
	for f := range img.tree.Root().Files() {
		if f.Type != index.Regular {
			continue
		}
		ecosystem := index.Ecosystem(f.Node.Path())
		if ecosystem == "" {
			continue
		}
		if ecosystem != index.Ecosystem(f.Path) || f.Size > index.MaxDigested {
			linked[f.Content], wanted = append(linked[f.Content], len(sources)), append(wanted, f.Content)
		}
		sources = append(sources, source{f, ecosystem, f.More().Digest})
	}
	err := img.Read(ctx, wanted, func(at index.Pos, r io.Reader) error {
		data, err := limits.ReadAll(r, limits.Content)
		for _, i := range linked[at] {
			sources[i].text = index.PackageRecords(sources[i].ecosystem, data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", sources[linked[at][0]].file.Node.Path(), err)
		}
		return nil
	})
	var packages []Package
	for _, s := range sources {
		for line := range strings.Lines(s.text) {
			name, version, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			packages = append(packages, Package{s.ecosystem, name, version, s.file})
		}
	}
	return packages, err
}
