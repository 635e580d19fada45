package why

import (
	"maps"
	"reflect"

	"github.com/layerproof/layerproof/internal/plan"
)

// rememberedRuns is for how many runs that changed something a step still counts as built.
const rememberedRuns = 20

// History is what the cache keeps of a project's runs.
type History struct {
	cache   plan.Cache
	key     string
	kept    keptHistory
	changed bool
}

type keptHistory struct {
	// Runs counts the runs that changed something.
	Runs int
	// Last has the last build of each image and platform.
	Last map[string]*Record
	// Built has the keys of the steps and images of recent runs. With them, a plan knows that an undone edit costs nothing.
	Built map[string]built
}

type built struct {
	Run    int
	Layers string // of an image
}

// LoadHistory gives an empty history if the cache has none for the project.
func LoadHistory(cache plan.Cache, project string) *History {
	h := &History{cache: cache, key: "runs of " + project}
	if !cache.Load(h.key, &h.kept) || h.kept.Last == nil || h.kept.Built == nil {
		h.kept = keptHistory{Last: map[string]*Record{}, Built: map[string]built{}}
	}

	h.kept.Runs++
	return h
}

// Earlier gives the last build of an image, or nil.
func (h *History) Earlier(image, platform string) *Earlier {
	record := h.kept.Last[image+" "+platform]
	if record == nil || !record.isSound() || len(record.Steps) == 0 {
		return nil
	}
	return &Earlier{record: record}
}

// Add notes a build, or a pull in place of one.
func (h *History) Add(image, platform string, record *Record) {
	h.learn(record)

	name := image + " " + platform
	last := h.kept.Last[name]
	if len(record.Steps) == 0 && last != nil {
		return // the steps that were last built are still the ones to compare with
	}

	// The steps have the hashes of the lists, which may be long.
	if last == nil || last.Format != record.Format || !reflect.DeepEqual(last.Steps, record.Steps) || !reflect.DeepEqual(last.Ignored, record.Ignored) {
		h.changed = true
	}
	h.kept.Last[name] = record
}

// learn notes that an engine has built what a record lists.
func (h *History) learn(record *Record) {
	note := func(key, layers string) {
		if before, known := h.kept.Built[key]; !known || before.Layers != layers {
			h.changed = true
		}
		h.kept.Built[key] = built{Run: h.kept.Runs, Layers: layers}
	}

	for _, s := range record.Steps {
		if s.Finished {
			note(s.Key, "")
		}
	}
	if record.Layers != "" {
		note(record.Key, record.Layers)
	}
}

// Save writes nothing after a run that changed nothing.
func (h *History) Save() error {
	if !h.changed {
		return nil
	}

	maps.DeleteFunc(h.kept.Built, func(_ string, b built) bool { return b.Run <= h.kept.Runs-rememberedRuns })
	return h.cache.Save(h.key, h.kept)
}
