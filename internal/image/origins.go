package image

import (
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// Step is an instruction that wrote entries of an image.
type Step struct {
	// Origin has no layer, since regrouping may spread a step over many.
	Origin report.Origin
	// Entry is the number of the step's entry in the history, from 1. It is 0 if that is not known.
	Entry int
}

// authorship says which steps wrote a layer. There is one, unless the layer was regrouped.
type authorship struct {
	steps []Step
	main  int // the step with the most bytes

	// These are set for a regrouped layer.
	byEntry   []int32 // a place in steps for each entry
	holds     string
	whiteouts func() map[string]int32 // their ordinals, by the path that each deletes
}

// readAuthorship takes the steps of each layer from the history.
func (img *Image) readAuthorship() {
	img.authors = make([]authorship, len(img.layers))
	entries := layerEntries(img.oci)

	for i, note := range Notes(img.oci) {
		switch {
		case note != nil && img.readNote(i, note):
		case entries != nil:
			img.authors[i].steps = []Step{img.stepOf(NotedStep{Entry: entries[i] + 1})}
		default:
			img.authors[i].steps = []Step{{}}
		}
	}
}

// readNote reports false for a note that does not fit its layer.
func (img *Image) readNote(layer int, note *Note) bool {
	entries := img.layers[layer]
	a := authorship{byEntry: note.stepsByEntry(len(entries)), holds: note.Holds}
	if a.byEntry == nil {
		return false
	}

	for _, noted := range note.Steps {
		a.steps = append(a.steps, img.stepOf(noted))
	}

	stored := make([]int64, len(a.steps))
	for i, step := range a.byEntry {
		stored[step] += entries[i].Size
	}
	a.main = slices.Index(stored, slices.Max(stored))
	a.whiteouts = sync.OnceValue(func() map[string]int32 { return findWhiteouts(entries) })

	img.authors[layer] = a
	return true
}

func (img *Image) stepOf(noted NotedStep) Step {
	step := Step{Origin: report.Origin{File: noted.File, Line: noted.Line}}

	if history := img.oci.Config.History; noted.Entry > 0 && noted.Entry <= len(history) {
		step.Entry = noted.Entry
		step.Origin.Instruction = instruction(history[noted.Entry-1].CreatedBy)
	}
	return step
}

func findWhiteouts(entries []index.Entry) map[string]int32 {
	ordinals := map[string]int32{}
	for i, e := range entries {
		if e.Type == index.Whiteout {
			ordinals[e.Path] = int32(i)
		}
	}
	return ordinals
}

// stepAt gives the place in steps of the one that wrote an entry.
func (a *authorship) stepAt(ordinal int32) int {
	if ordinal < 0 || int(ordinal) >= len(a.byEntry) {
		return a.main
	}
	return int(a.byEntry[ordinal])
}

// Regrouped reports whether a layer, counted from 0, holds a group of files and not the work of one step.
func (img *Image) Regrouped(layer int) bool { return img.authors[layer].byEntry != nil }

// StepAt gives the step that wrote an entry.
func (img *Image) StepAt(at index.Pos) Step {
	a := &img.authors[at.Layer]
	return a.steps[a.stepAt(at.Ordinal)]
}

// Origin says what made a layer, counted from 0. For a regrouped one, that is the step with the most bytes in it. It is
// nil for a layer that does not exist, such as index.Visible.
func (img *Image) Origin(layer int32) *report.Origin {
	return img.OriginAt(index.Pos{Layer: layer, Ordinal: index.NoEntry})
}

// OriginOf says what wrote a file, and which layer has it.
func (img *Image) OriginOf(f *index.File) *report.Origin {
	// A caller may have moved a copy of a file to another layer, so the tree is asked.
	if written := f.Node.At(int(f.Layer)); written != nil && written.Layer == f.Layer {
		return img.OriginAt(written.Pos())
	}
	return img.Origin(f.Layer)
}

// HiderOf says what deleted or replaced a file. It is nil for a file in the final view.
func (img *Image) HiderOf(f *index.File) *report.Origin { return img.OriginAt(img.HiderAt(f)) }

// HiderAt gives the entry that deleted or replaced a file. Where a layer has only one step, it gives just the layer.
func (img *Image) HiderAt(f *index.File) index.Pos {
	layer := f.HiddenBy
	anywhere := index.Pos{Layer: layer, Ordinal: index.NoEntry}
	if layer == index.Visible || !img.Regrouped(int(layer)) {
		return anywhere
	}

	// The file went with the nearest path that the layer deleted or wrote anew.
	whiteouts := img.authors[layer].whiteouts()
	for n := f.Node; n != nil; n = n.Parent() {
		if ordinal, deleted := whiteouts[n.Path()]; deleted {
			return index.Pos{Layer: layer, Ordinal: ordinal}
		}
		if written := n.At(int(layer)); written != nil && written.Layer == layer {
			return written.Pos()
		}
	}
	return anywhere
}

// OriginAt says what wrote an entry. It is nil for a layer that does not exist.
func (img *Image) OriginAt(at index.Pos) *report.Origin {
	if at.Layer < 0 || int(at.Layer) >= len(img.authors) {
		return nil
	}

	origin := img.StepAt(at).Origin
	origin.Layer = int(at.Layer) + 1
	return &origin
}

// Attribute records the Dockerfile line that made a layer, counted from 0.
func (img *Image) Attribute(layer int, origin report.Origin) {
	origin.Layer = 0
	a := &img.authors[layer]
	a.steps[a.main].Origin = origin

	if img.Regrouped(layer) {
		img.attributeSteps(map[int]report.Origin{a.steps[a.main].Entry: origin})
	}
}

// AttributeLike takes over what another image knows of the steps that both have, which may be more than the history
// tells. The other is the image's base, or the form that it had before it was regrouped.
func (img *Image) AttributeLike(other *Image) {
	known := map[int]report.Origin{}
	for _, a := range other.authors {
		for _, step := range a.steps {
			known[step.Entry] = step.Origin
		}
	}
	img.attributeSteps(known)
}

// attributeSteps gives steps their origins by their entries in the history, in each layer that they wrote into.
func (img *Image) attributeSteps(known map[int]report.Origin) {
	for _, a := range img.authors {
		for i, step := range a.steps {
			if origin, ok := known[step.Entry]; ok && step.Entry > 0 {
				a.steps[i].Origin = origin
			}
		}
	}
}
