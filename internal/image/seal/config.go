package seal

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// config gives the image's config: the plan's, with the layers, and with a date for each step.
//
// A step is dated by the newest file in its layer, or by the plan's epoch. A clock would give a cached build a new digest.
func (s *Sealer) config(layers []*layer, inherited int) ([]byte, error) {
	config := s.plan.Config
	config.RootFS = rootFS(layers)

	created := time.Unix(0, 0).UTC()
	baseSteps := 0
	if s.base != nil {
		base := s.base.OCI().Config
		baseSteps = len(base.History)
		if base.Created != nil {
			created = *base.Created
		}
	} else if surplus := layersMade(config.History) - len(layers); surplus > 0 {
		return nil, fmt.Errorf("the history has %d layers too many", surplus)
	}

	// Without an entry for each of the base's layers, tools would pin our steps on them.
	history := slices.Clone(config.History[:baseSteps])
	for range inherited - layersMade(history) {
		history = append(history, ocispec.History{})
	}

	own := layers[inherited:]
	for _, step := range config.History[baseSteps:] {
		if !step.EmptyLayer && len(own) > 0 {
			created = newestTime(own[0], created)
			own = own[1:]
		}
		if s.plan.Epoch != nil {
			created = s.plan.Epoch.UTC()
		}

		if step.Created == nil {
			step.Created = new(created)
		}
		history = append(history, step)
	}

	config.History = history
	config.Created = &created
	return json.Marshal(config)
}

// newestTime gives the time of a layer's newest file, unless that is before the given one.
func newestTime(l *layer, newest time.Time) time.Time {
	const lastYearInJSON = 9999

	for _, e := range l.Entries {
		modified := time.Unix(e.ModTime, 0).UTC()
		if modified.After(newest) && modified.Year() <= lastYearInJSON {
			newest = modified
		}
	}
	return newest
}

func layersMade(history []ocispec.History) int {
	count := 0
	for _, step := range history {
		if !step.EmptyLayer {
			count++
		}
	}
	return count
}

func rootFS(layers []*layer) ocispec.RootFS {
	root := ocispec.RootFS{Type: "layers", DiffIDs: make([]digest.Digest, len(layers))}
	for i, l := range layers {
		root.DiffIDs[i] = l.DiffID
	}
	return root
}

// withFields gives a config with some fields replaced. Every other field stays as it is, known to us or not.
func withFields(rawConfig []byte, replaced map[string]any) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(rawConfig, &fields); err != nil {
		return nil, err
	}

	for name, value := range replaced {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		fields[name] = encoded
	}
	return json.Marshal(fields)
}
