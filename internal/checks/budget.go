package checks

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/layerproof/layerproof/report"
)

type budget struct {
	common
	Most struct {
		Download *byteCount `yaml:"download" doc:"The compressed layers."`
		Stored   *byteCount `yaml:"stored" doc:"The files in all layers."`
		Visible  *byteCount `yaml:"visible" doc:"The files in the final view."`
		Hidden   *byteCount `yaml:"hidden" doc:"The files that a later layer deleted or replaced."`
		Layers   *int       `yaml:"layers" doc:"The number of layers."`
		Layer    *byteCount `yaml:"layer" doc:"The files in any one layer."`
	} `yaml:"budget,required" doc:"The most that the image may have of each."`
	Except      []pattern `yaml:"except" doc:"Paths or globs that do not count."`
	WithoutBase bool      `yaml:"without_base" doc:"true leaves out the layers of the image's base."`
}

func (b *budget) subject() string { return "" }

func (b *budget) Validate() error {
	if reflect.ValueOf(b.Most).IsZero() {
		return errors.New("the budget has no limit; give one, such as `download: 300MB`")
	}
	if b.Most.Download != nil && b.Except != nil {
		return errors.New("`except` cannot apply to `download`, since a layer is compressed whole; give that limit a budget of its own")
	}
	return nil
}

func (b *budget) evaluate(e *evaluation) error {
	layers, first := e.Image.LayerSizes(), 0
	if b.WithoutBase {
		inherited, err := e.Base(e.ctx, "")
		if err != nil {
			return err
		}
		if first = len(inherited); sharedLayers(e, inherited) < first {
			return errors.New("the image does not start with the layers of its base, so they cannot be left out")
		}
	}
	excepted := e.nodes(b.Except)
	for _, c := range e.Image.Contents() {
		if l := &layers[c.File.Content.Layer]; excepted.covers(c.File.Node) {
			if l.Stored -= c.File.Size; c.Hidden() {
				l.Hidden -= c.File.Size
			}
		}
	}
	layers = layers[first:]
	counted := map[string]bool{}
	total := func(name string, most *byteCount, of func(report.Layer) int64) {
		var sum, largest int64
		var blamed *report.Origin
		for _, l := range layers {
			n := of(l)
			if sum += n; n > largest {
				largest, blamed = n, &l.Origin
			}
		}
		if most != nil && sum > int64(*most) {
			found := fmt.Sprintf("%s, and the largest part is %s", byteCount(sum), byteCount(largest))
			e.report(report.Finding{Expected: fmt.Sprintf("%s of at most %s", name, most), Found: found, Origin: blamed})
		}
	}
	total("download", b.Most.Download, func(l report.Layer) int64 {
		if counted[l.Digest] {
			return 0
		}
		counted[l.Digest] = true
		return l.Download
	})
	total("stored", b.Most.Stored, func(l report.Layer) int64 { return l.Stored })
	total("visible", b.Most.Visible, func(l report.Layer) int64 { return l.Stored - l.Hidden })
	total("hidden", b.Most.Hidden, func(l report.Layer) int64 { return l.Hidden })
	if most := b.Most.Layers; most != nil && len(layers) > *most {
		e.miss("", fmt.Sprintf("at most %d layers", *most), fmt.Sprint(len(layers)))
	}
	for _, l := range layers {
		if most := b.Most.Layer; most != nil && l.Stored > int64(*most) {
			e.report(report.Finding{Expected: "a layer of at most " + most.String(), Found: byteCount(l.Stored).String(), Origin: &l.Origin})
		}
	}
	return nil
}
