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

// usage is the account of an image's bytes, which is drawn up once, when it is first asked for.
type usage struct {
	sizes    report.Sizes
	layers   []report.Layer
	contents []Content
}

func (img *Image) measure() usage {
	var u usage
	names := img.longestLivedNames()
	downloaded := map[digest.Digest]bool{}

	for i, desc := range img.oci.Manifest.Layers {
		layer := report.Layer{Digest: desc.Digest.String(), Download: desc.Size}
		for _, f := range names[i] {
			if f == nil {
				continue
			}

			content := Content{File: f}
			u.contents = append(u.contents, content)
			layer.Stored += f.Size
			if content.Hidden() {
				layer.Hidden += f.Size
			}
		}
		u.layers = append(u.layers, layer)

		// A layer that the image has twice is downloaded once.
		if !downloaded[desc.Digest] {
			downloaded[desc.Digest] = true
			u.sizes.Download += desc.Size
		}
		u.sizes.Stored += layer.Stored
		u.sizes.Hidden += layer.Hidden
	}

	u.sizes.Visible = u.sizes.Stored - u.sizes.Hidden
	return u
}

// longestLivedNames gives, by layer and ordinal, the name under which each regular entry stays visible longest. Hard
// links give an entry several names. Entries of other types get nil.
func (img *Image) longestLivedNames() [][]*index.File {
	names := make([][]*index.File, len(img.layers))
	for i, entries := range img.layers {
		names[i] = make([]*index.File, len(entries))
	}

	for f := range img.tree.Root().History() {
		if f.Type != index.Regular {
			continue
		}

		at := f.Content
		if best := names[at.Layer][at.Ordinal]; best == nil || f.HiddenBy > best.HiddenBy {
			names[at.Layer][at.Ordinal] = f
		}
	}
	return names
}

// Sizes gives the bytes that are downloaded, stored, visible and hidden.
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
