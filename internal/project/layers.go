package project

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// The values of an image's `layers`.
const (
	AsBuilt = "as-built"
	Stable  = "stable"
)

// StableLayers reports whether the image's own layers are regrouped.
func (img *Image) StableLayers() bool { return img.Layers == Stable }

// Validate implements yamlfile.Validator.
func (img *Image) Validate() error {
	if img.MaxLayers != 0 && !img.StableLayers() {
		return errors.New("`max_layers` needs `layers: stable`; to check the count alone, put `budget: {layers: N}` in the contract")
	}
	return nil
}

// LayerLimit is the most layers that an image may have once it is regrouped. The zero value stands for the default.
type LayerLimit int

// Count gives the limit as a number.
func (l LayerLimit) Count() int { return cmp.Or(int(l), limits.StableLayers) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *LayerLimit) UnmarshalText(text []byte) error {
	count, err := strconv.Atoi(string(text))
	if err != nil || count < 1 || count > limits.StableLayers {
		return fmt.Errorf("%q is not a number of layers from 1 to %d", text, limits.StableLayers)
	}

	*l = LayerLimit(count)
	return nil
}

// Schema implements yamlfile.Described.
func (*LayerLimit) Schema() yamlfile.Schema {
	return yamlfile.Schema{"type": "integer", "minimum": 1, "maximum": limits.StableLayers}
}
