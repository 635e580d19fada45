package checks

import (
	"errors"
	"slices"

	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/units"
)

type absent struct {
	common
	Paths  []pattern `yaml:"absent,required" doc:"Paths or globs that must not exist. A dangling symlink exists."`
	Scope  string    `yaml:"scope" enum:"layers final" doc:"Where to look: in every layer, which is the default, or in the final view."`
	Except []pattern `yaml:"except" doc:"Paths or globs that may exist, with all that is beneath them."`
}

func (a *absent) subject() string { return list(a.Paths) }

func (a *absent) Validate() error { return needs("absent", len(a.Paths)) }

// needs refuses an empty list, with which a check could not fail.
func needs(key string, count int) error {
	if count == 0 {
		return errors.New(key + " lists nothing, so the check could not fail; add to it, or remove it")
	}
	return nil
}

func (a *absent) evaluate(e *evaluation) error {
	excepted, reported := e.nodes(a.Except), nodeSet{}
	for _, p := range a.Paths {
		var nodes []*index.Node
		if a.Scope == "final" {
			for _, f := range e.tree.Glob(string(p)) {
				nodes = append(nodes, f.Node)
			}
		} else {
			nodes = e.tree.GlobHistory(string(p))
		}
		for _, n := range nodes {
			if !excepted.covers(n) && !reported.covers(n) {
				reported[n] = true
				a.blame(e, n)
			}
		}
	}
	return nil
}

func (a *absent) blame(e *evaluation, n *index.Node) {
	expected, files := "nothing in any layer", n.History()
	if a.Scope == "final" {
		expected, files = "nothing", n.Files()
	}
	// A folder that several layers add to is one finding, from the first of them to the layer that deleted it.
	var lives []index.File
	for f := n.Last(); f != nil && (a.Scope != "final" || f.HiddenBy == index.Visible); f = f.Previous {
		if last := len(lives) - 1; last >= 0 && f.Type == index.Dir && lives[last].Type == index.Dir && f.HiddenBy == lives[last].Layer {
			lives[last].Layer = f.Layer
		} else {
			lives = append(lives, *f)
		}
	}
	for _, life := range slices.Backward(lives) {
		var bytes int64
		for f := range files {
			if a.Scope == "final" || f.Layer >= life.Layer && f.Layer < life.HiddenBy {
				bytes += f.Size
			}
		}
		found := describe(&life)
		if bytes > 0 {
			found += " of " + units.Bytes(bytes)
		}
		e.blame(&life, expected, found)
	}
}
