package contract

import (
	"errors"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/update"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// budgetCheck limits the image's sizes, and its number of layers.
type budgetCheck struct {
	common
	Most        budgetLimits `yaml:"budget,required" doc:"The most that the image may have of each."`
	Except      []pattern    `yaml:"except" doc:"Paths or globs that do not count."`
	WithoutBase bool         `yaml:"without_base" doc:"true leaves out the layers of the image's base."`
}

type budgetLimits struct {
	Download *byteCount `yaml:"download" doc:"The compressed layers."`
	Stored   *byteCount `yaml:"stored" doc:"The files in all layers."`
	Visible  *byteCount `yaml:"visible" doc:"The files in the final view."`
	Hidden   *byteCount `yaml:"hidden" doc:"The files that a later layer deleted or replaced."`
	Layers   *int       `yaml:"layers" doc:"The number of layers."`
	Layer    *byteCount `yaml:"layer" doc:"The files in any one layer."`
	Update   *byteCount `yaml:"update" doc:"The compressed layers that the release which users have lacks."`
}

func (b *budgetCheck) subject() string { return "" }

func (b *budgetCheck) Validate() error {
	if b.Most == (budgetLimits{}) {
		return errors.New("the budget has no limit; give one, such as `download: 300MB`")
	}
	if b.Most.Download != nil && b.Except != nil {
		return errors.New("`except` cannot apply to `download`, since a layer is compressed whole; give that limit a budget of its own")
	}
	if b.Most.Update != nil && b.Except != nil {
		return errors.New("`except` cannot apply to `update`, since a layer is compressed whole; give that limit a budget of its own")
	}
	return checkLeavesSome(b.Except, []pattern{"/**"})
}

func (b *budgetCheck) evaluate(e *evaluation) error {
	layers, err := b.layers(e)
	if err != nil {
		return err
	}

	lines := image.SumLines(layers)
	testTotal(e, "download", b.Most.Download, image.SumLines(distinct(layers)), func(l report.Line) int64 { return l.Download })
	testTotal(e, "stored", b.Most.Stored, lines, func(l report.Line) int64 { return l.Stored })
	testTotal(e, "visible", b.Most.Visible, lines, func(l report.Line) int64 { return l.Stored - l.Hidden })
	testTotal(e, "hidden", b.Most.Hidden, lines, func(l report.Line) int64 { return l.Hidden })
	b.testLayers(e, layers)
	return b.testUpdate(e, len(layers))
}

// testUpdate holds the update to its limit, and blames the line with the largest part. Only so many of the image's last
// layers count.
func (b *budgetCheck) testUpdate(e *evaluation, counted int) error {
	most, since := b.Most.Update, e.subject.Release
	switch {
	case most == nil || IsNoRelease(e.subject.ReleaseErr):
		return nil
	case e.subject.ReleaseErr != nil:
		return fmt.Errorf("the update cannot be measured: %w", e.subject.ReleaseErr)
	case since == nil:
		return errors.New("the update cannot be measured without the release that users have; name it with --since")
	}

	first := len(e.Image.Layers()) - counted
	fetched := slices.DeleteFunc(update.Fetched(e.Image.OCI(), since.Image), func(layer int) bool { return layer < first })
	var sum byteCount
	for _, layer := range fetched {
		sum += byteCount(e.Image.OCI().Manifest.Layers[layer].Size)
	}

	e.saw("update %s of %s since %s", units.Bytes(int64(sum)), units.Bytes(int64(*most)), since.Name)
	if sum > *most {
		largest := update.Lines(e.Image, fetched)[0]
		e.report(report.Finding{
			Expected: fmt.Sprintf("an update of at most %s since %s", most, since.Name),
			Found:    fmt.Sprintf("%s, and the largest part is %s", sum, units.Bytes(largest.Bytes)),
			Origin:   &largest.Origin,
		})
	}
	return nil
}

// layers gives the sizes of the layers that count, less what is excepted.
func (b *budgetCheck) layers(e *evaluation) ([]report.Layer, error) {
	layers := e.Image.LayerSizes()
	excepted := e.nodes(b.Except)
	for _, c := range e.Image.Contents() {
		if !excepted.covers(c.File.Node) {
			continue
		}

		var hidden int64
		if c.Hidden() {
			hidden = c.File.Size
		}
		l := &layers[c.File.Content.Layer]
		l.Stored -= c.File.Size
		l.Hidden -= hidden

		// A stable layer has an account for each line that wrote into it.
		origin := *e.Image.OriginAt(c.File.Content)
		if i := slices.IndexFunc(l.Lines, func(line report.Line) bool { return line.Origin == origin }); i >= 0 {
			l.Lines[i].Stored -= c.File.Size
			l.Lines[i].Hidden -= hidden
		}
	}

	if !b.WithoutBase {
		return layers, nil
	}
	inherited, err := e.baseLayers("")
	if err != nil {
		return nil, err
	}
	if sharedLayers(e, inherited) < len(inherited) {
		return nil, errors.New("the image does not start with the layers of its base, so they cannot be left out")
	}
	return layers[len(inherited):], nil
}

// distinct gives a layer that the image has twice once, as it is downloaded.
func distinct(layers []report.Layer) []report.Layer {
	var once []report.Layer
	seen := map[string]bool{}
	for _, l := range layers {
		if !seen[l.Digest] {
			once = append(once, l)
		}
		seen[l.Digest] = true
	}
	return once
}

// testTotal holds the sum of one size over the lines to its limit, and blames the line with the largest part.
func testTotal(e *evaluation, name string, most *byteCount, lines []report.Line, of func(report.Line) int64) {
	if most == nil {
		return
	}

	var sum, largest byteCount
	var blamed *report.Origin
	for _, l := range lines {
		size := byteCount(of(l))
		sum += size
		if size > largest {
			largest = size
			blamed = &l.Origin
		}
	}

	e.saw("%s %s of %s", name, units.Bytes(int64(sum)), units.Bytes(int64(*most)))
	if sum > *most {
		found := fmt.Sprintf("%s, and the largest part is %s", sum, largest)
		e.report(report.Finding{Expected: fmt.Sprintf("%s of at most %s", name, most), Found: found, Origin: blamed})
	}
}

func (b *budgetCheck) testLayers(e *evaluation, layers []report.Layer) {
	if most := b.Most.Layers; most != nil {
		e.saw("%s of %d", units.Count(len(layers), "layer"), *most)
		if len(layers) > *most {
			e.miss("", fmt.Sprintf("at most %d layers", *most), fmt.Sprint(len(layers)))
		}
	}

	most := b.Most.Layer
	if most == nil {
		return
	}
	var largest int64
	for _, l := range layers {
		largest = max(largest, l.Stored)
		if l.Stored > int64(*most) {
			e.report(report.Finding{Expected: "a layer of at most " + most.String(), Found: byteCount(l.Stored).String(), Origin: &l.Origin})
		}
	}
	e.saw("largest layer %s of %s", units.Bytes(largest), units.Bytes(int64(*most)))
}
