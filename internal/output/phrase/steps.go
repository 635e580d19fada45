package phrase

import (
	"slices"

	"github.com/layerproof/layerproof/report"
)

// SlowedNote explains the mark that StepTime may put on a time.
const SlowedNote = "* ran beside an export of layers, which slows a step; `compare` times steps alone"

// StepTime gives a step's time, with a mark if not all of that was its own.
func StepTime(s report.Step) string {
	if WasSlowed(s) {
		return Seconds(s.Seconds) + "*"
	}
	return Seconds(s.Seconds)
}

// WasSlowed reports whether a step shared the machine with an export of layers.
func WasSlowed(s report.Step) bool { return s.BesideExport > 0 }

// IsRoutine reports whether a step ran for no reason of its own: it follows another, or everything ran. Reports fold
// such a reason away, since the root causes have it.
func IsRoutine(why *report.Why) bool {
	isOwn := func(r report.Reason) bool {
		return r.Kind != report.ReasonFollows && r.Kind != report.ReasonNoEarlierRun
	}
	return why == nil || !slices.ContainsFunc(why.Reasons, isOwn)
}

// UsedMounts leaves out the cache mounts that were found to hold nothing.
func UsedMounts(mounts []report.Mount) []report.Mount {
	return slices.DeleteFunc(slices.Clone(mounts), func(m report.Mount) bool { return m.Bytes != nil && *m.Bytes == 0 })
}

// Instructions lists every instruction that a document shows, so that they can be cut to tell them apart.
func Instructions(document any) []string {
	var all []string
	addLayers := func(layers []report.Layer) {
		for _, l := range layers {
			all = append(all, l.Instruction)
			for _, line := range l.Lines {
				all = append(all, line.Instruction)
			}
		}
	}
	addUpdate := func(u *report.Update) {
		if u == nil {
			return
		}
		for _, l := range u.Lines {
			all = append(all, l.Instruction)
		}
	}

	switch d := document.(type) {
	case *report.Run:
		for _, img := range d.Images {
			for _, s := range img.Steps {
				all = append(all, s.Instruction)
			}
			addLayers(img.Layers)
			addUpdate(img.Update)
		}
	case *report.Plan:
		for _, img := range d.Images {
			for _, s := range img.Steps {
				all = append(all, s.Instruction)
			}
		}
	case *report.Comparison:
		for _, img := range d.Images {
			for _, s := range img.Steps {
				_, instruction := Step(s)
				all = append(all, instruction)
			}
		}
	case *report.Size:
		addLayers(d.Layers)
		addUpdate(d.Update)
	case *report.Prune:
		addLayers(d.Layers)
		addUpdate(d.Update)
	}
	return all
}
