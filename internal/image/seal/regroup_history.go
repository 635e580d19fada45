package seal

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/grouping"
)

// notedLayer is a stable layer, and what the history will say of it.
type notedLayer struct {
	layer *layer
	note  image.Note
}

func (r *regrouper) noteOf(g grouping.Group, members []member) image.Note {
	note := image.Note{Holds: r.inWords(g)}
	for _, p := range g {
		note.Parts = append(note.Parts, r.parts[p].id)
	}
	slices.Sort(note.Parts)

	for _, m := range members {
		// The root has no entry in some images.
		m.written.Layer = max(m.written.Layer, 0)

		step := notedStep(r.img.StepAt(m.written))
		place := slices.Index(note.Steps, step)
		if place < 0 {
			place = len(note.Steps)
			note.Steps = append(note.Steps, step)
		}

		if last := len(note.Runs) - 1; last >= 0 && note.Runs[last][0] == place {
			note.Runs[last][1]++
		} else {
			note.Runs = append(note.Runs, [2]int{place, 1})
		}
	}
	return note
}

func notedStep(step image.Step) image.NotedStep {
	// Where a project lies must not change its images.
	file := step.Origin.File
	if filepath.IsAbs(file) {
		file = filepath.Base(file)
	}
	return image.NotedStep{Entry: step.Entry, File: filepath.ToSlash(file), Line: step.Origin.Line}
}

// inWords names the heaviest units of a group, as in "npm zod, npm ws and 12 more".
func (r *regrouper) inWords(g grouping.Group) string {
	const mostNamed = 2

	units := g.Units()
	var labels []string
	for _, unit := range units[:min(len(units), mostNamed)] {
		labels = append(labels, r.parts[unit[0]].label)
	}

	words := strings.Join(labels, ", ")
	if more := len(units) - mostNamed; more > 0 {
		words += fmt.Sprintf(" and %d more", more)
	}
	return words
}

// assemble puts the new layers on the kept ones.
func (r *regrouper) assemble(written []notedLayer) (*image.Image, error) {
	envelope := r.img.OCI()
	layers := layersOf(r.img)[:r.opts.Keep]
	history := withoutLayers(envelope.Config.History, r.opts.Keep, len(envelope.Manifest.Layers))

	for _, l := range written {
		entry, err := l.note.HistoryEntry(l.layer.DiffID)
		if err != nil {
			return nil, err
		}
		entry.Created = envelope.Config.Created

		history = append(history, entry)
		layers = append(layers, l.layer)
	}

	config, err := withFields(envelope.RawConfig, map[string]any{"rootfs": rootFS(layers), "history": history})
	if err != nil {
		return nil, err
	}
	regrouped, err := assemble(r.cache, r.img.Name(), config, layers, envelope.Manifest.Annotations)
	if err != nil {
		return nil, err
	}

	regrouped.AttributeLike(r.img)
	return regrouped, nil
}

// withoutLayers gives a history in which only the kept layers have an entry. The other steps stay, with no layer, since
// the notes refer to them, and since users and checks read them.
func withoutLayers(history []ocispec.History, keep, layers int) []ocispec.History {
	// A history that does not account for the layers cannot tell which entries are those of the kept ones.
	toKeep, unknown := keep, 0
	if layersMade(history) != layers {
		toKeep, unknown = 0, keep
	}

	var result []ocispec.History
	for _, entry := range history {
		switch {
		case entry.EmptyLayer:
		case toKeep > 0:
			toKeep--
		default:
			entry.EmptyLayer = true
		}
		result = append(result, entry)
	}
	return append(result, make([]ocispec.History, unknown)...)
}
