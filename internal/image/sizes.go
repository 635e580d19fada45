package image

import (
	"slices"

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
		if img.Regrouped(i) {
			layer.Lines = img.authors[i].measureSteps(names[i], layer)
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
		layers[i].Origin = *img.Origin(int32(i))
		if !img.Regrouped(i) {
			continue
		}

		a := img.authors[i]
		layers[i].Holds = a.holds
		layers[i].Lines = slices.Clone(layers[i].Lines)
		for step := range a.steps {
			layers[i].Lines[step].Origin = a.steps[step].Origin
			layers[i].Lines[step].Layer = i + 1
		}
	}
	return layers
}

// measureSteps gives the account of each step in a regrouped layer, from the names of the layer's contents.
func (a *authorship) measureSteps(names []*index.File, layer report.Layer) []report.Line {
	lines := make([]report.Line, len(a.steps))
	for ordinal, f := range names {
		if f == nil {
			continue
		}

		line := &lines[a.byEntry[ordinal]]
		line.Stored += f.Size
		if (Content{File: f}).Hidden() {
			line.Hidden += f.Size
		}
	}

	// A layer is compressed whole, so its download can only be shared out. The main step takes what rounding leaves.
	left := layer.Download
	for i := range lines {
		share := float64(lines[i].Stored) / float64(max(layer.Stored, 1))
		lines[i].Download = int64(share * float64(layer.Download))
		left -= lines[i].Download
	}
	lines[a.main].Download += left
	return lines
}

// SumLines gives the account of each Dockerfile line that wrote into some layers. A line that is in several regrouped
// layers is given with the first.
func SumLines(layers []report.Layer) []report.Line {
	var sums []report.Line
	places := map[report.Origin]int{}

	for _, layer := range layers {
		if layer.Lines == nil {
			places[withoutLayer(layer.Origin)] = len(sums)
			sums = append(sums, report.Line{Origin: layer.Origin, Download: layer.Download, Stored: layer.Stored, Hidden: layer.Hidden})
		}

		for _, line := range layer.Lines {
			step := withoutLayer(line.Origin)
			if _, seen := places[step]; !seen {
				places[step] = len(sums)
				sums = append(sums, report.Line{Origin: line.Origin})
			}

			sum := &sums[places[step]]
			sum.Download += line.Download
			sum.Stored += line.Stored
			sum.Hidden += line.Hidden
		}
	}
	return sums
}

func withoutLayer(origin report.Origin) report.Origin {
	origin.Layer = 0
	return origin
}

// Contents lists every regular entry of every layer once, in the order in which they are stored.
func (img *Image) Contents() []Content { return img.usage().contents }
