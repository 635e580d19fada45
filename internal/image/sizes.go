package image

import (
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// Content is the bytes of one regular entry, under the name that best stands for them.
type Content struct {
	// File is a visible name of the content or, if it has none, the name that was hidden last.
	File *index.File
}

// Hidden reports whether no name in the final view reaches the content.
func (c Content) Hidden() bool { return c.File.HiddenBy != index.Visible }

type usage struct {
	sizes    report.Sizes
	layers   []report.Layer
	contents []Content
}

func (img *Image) measure() usage {
	var u usage
	best := make([][]*index.File, len(img.layers))
	for i, entries := range img.layers {
		best[i] = make([]*index.File, len(entries))
	}
	for f := range img.tree.Root().History() {
		if f.Type != index.Regular {
			continue
		}
		if slot := &best[f.Content.Layer][f.Content.Ordinal]; *slot == nil || f.HiddenBy > (*slot).HiddenBy {
			*slot = f
		}
	}
	seen := map[digest.Digest]bool{}
	for i, desc := range img.oci.Manifest.Layers {
		layer := report.Layer{Digest: desc.Digest.String(), Download: desc.Size}
		for _, f := range best[i] {
			if f == nil {
				continue
			}
			c := Content{f}
			u.contents = append(u.contents, c)
			layer.Stored += f.Size
			if c.Hidden() {
				layer.Hidden += f.Size
			}
		}
		if !seen[desc.Digest] {
			u.sizes.Download += desc.Size
		}
		seen[desc.Digest] = true
		u.sizes.Stored += layer.Stored
		u.sizes.Hidden += layer.Hidden
		u.layers = append(u.layers, layer)
	}
	u.sizes.Visible = u.sizes.Stored - u.sizes.Hidden
	return u
}

// Sizes gives the four sizes.
func (img *Image) Sizes() report.Sizes { return img.usage().sizes }

// LayerSizes gives the account of each layer.
func (img *Image) LayerSizes() []report.Layer {
	layers := append([]report.Layer{}, img.usage().layers...)
	for i := range layers {
		layers[i].Origin = img.origins[i]
	}
	return layers
}

// Contents lists every regular entry of every layer once, in the order in which they are stored.
func (img *Image) Contents() []Content { return img.usage().contents }
