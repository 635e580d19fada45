package image

import (
	"encoding/json"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
)

const (
	// regroupedBy starts the history entry of a regrouped layer. What the layer holds follows, in words.
	regroupedBy = "layerproof: "
	// noteFormat starts that entry's comment. The note follows, as JSON.
	noteFormat = "layerproof.stable.v1 "
)

// Note is what a regrouped layer says of itself. It is kept in the config's history, which survives every way of
// copying an image, and which children inherit whatever builds them.
//
// Published images have notes, so the JSON must stay readable. A new meaning needs a new noteFormat.
type Note struct {
	// Holds says in words what is in the layer.
	Holds string `json:"-"`
	// Layer is the start of the layer's diff ID. Once a tool has rewritten the layer, the note no longer applies.
	Layer string `json:"layer"`
	// Parts name the sets of files in the layer, so that the next release can keep them together.
	Parts []string `json:"parts,omitempty"`
	// Steps are those that wrote the layer's entries.
	Steps []NotedStep `json:"steps"`
	// Runs give the step of each entry, in the layer's order. Each is a place in Steps, and a number of entries.
	Runs [][2]int `json:"runs"`
}

// NotedStep is a step of a Dockerfile.
type NotedStep struct {
	// Entry is the number of the step's entry in the history, from 1. It is 0 if that is not known.
	Entry int    `json:"entry,omitempty"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
}

// HistoryEntry gives the entry that carries the note of the layer with a diff ID.
func (n Note) HistoryEntry(diffID digest.Digest) (ocispec.History, error) {
	n.Layer = shortID(diffID)
	text, err := json.Marshal(n)
	return ocispec.History{CreatedBy: regroupedBy + n.Holds, Comment: noteFormat + string(text)}, err
}

func shortID(d digest.Digest) string { return d.Encoded()[:12] }

// Notes gives the note of each layer, which is nil unless the layer was regrouped. It reads no layer.
func Notes(envelope *oci.Image) []*Note {
	notes := make([]*Note, len(envelope.Manifest.Layers))

	for layer, entry := range layerEntries(envelope) {
		step := envelope.Config.History[entry]
		text, isNote := strings.CutPrefix(step.Comment, noteFormat)
		if !isNote {
			continue
		}

		n := &Note{Holds: instruction(strings.TrimPrefix(step.CreatedBy, regroupedBy))}
		if json.Unmarshal([]byte(text), n) == nil && n.Layer == shortID(envelope.Config.RootFS.DiffIDs[layer]) {
			notes[layer] = n
		}
	}
	return notes
}

// stepsByEntry spells the runs out. It gives nil unless they are sound, and cover so many entries.
func (n *Note) stepsByEntry(entries int) []int32 {
	steps := make([]int32, 0, entries)
	for _, run := range n.Runs {
		step, count := run[0], run[1]
		if step < 0 || step >= len(n.Steps) || count > entries-len(steps) {
			return nil
		}
		for range count {
			steps = append(steps, int32(step))
		}
	}

	if len(steps) != entries || entries == 0 {
		return nil
	}
	return steps
}
