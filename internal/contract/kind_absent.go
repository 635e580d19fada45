package contract

import (
	"cmp"
	"maps"
	"slices"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
)

// absentCheck says that paths do not exist: by default in any layer, since a file that was deleted still ships.
type absentCheck struct {
	common
	Paths  []pattern `yaml:"absent,required" doc:"Paths or globs that must not exist. A dangling symlink exists."`
	Scope  string    `yaml:"scope" enum:"layers final" doc:"Where to look: in every layer, which is the default, or in the final view."`
	Except []pattern `yaml:"except" doc:"Paths or globs that may exist, with all that is beneath them."`
}

func (a *absentCheck) subject() string { return list(a.Paths) }

func (a *absentCheck) Validate() error {
	return cmp.Or(needs("absent", len(a.Paths)), checkForbiddable("absent", a.Paths), checkLeavesSome(a.Except, a.Paths))
}

func (a *absentCheck) finalOnly() bool { return a.Scope == "final" }

func (a *absentCheck) evaluate(e *evaluation) error {
	excepted := e.nodes(a.Except)
	reported, spared := nodeSet{}, nodeSet{}

	// A folder is reported once, and not again for each match within it.
	for _, p := range a.Paths {
		for _, n := range a.matches(e, p) {
			if excepted.covers(n) {
				spared[n] = true
			} else if !reported.covers(n) {
				reported[n] = true
				a.blame(e, n)
			}
		}
	}

	outcome := "none matched"
	if len(reported) > 0 {
		outcome = units.Number(len(reported)) + " matched"
	}
	if len(spared) > 0 {
		outcome += ", apart from " + units.Number(len(spared)) + " excepted"
	}

	paths := e.paths()
	if a.finalOnly() {
		e.saw("%s in the final view, %s", units.Count(paths.Final, "path"), outcome)
	} else {
		e.saw("%s, %s, %s", units.Count(e.tree.Top()+1, "layer"), units.Count(paths.Ever, "path"), outcome)
	}
	return nil
}

func (a *absentCheck) matches(e *evaluation, p pattern) []*index.Node {
	if !a.finalOnly() {
		return e.tree.GlobHistory(string(p))
	}

	var nodes []*index.Node
	for _, f := range e.tree.Glob(string(p)) {
		nodes = append(nodes, f.Node)
	}
	return nodes
}

func (a *absentCheck) blame(e *evaluation, n *index.Node) {
	expected := "nothing in any layer"
	if a.finalOnly() {
		expected = "nothing"
	}

	for _, life := range a.lives(n) {
		for _, w := range a.writes(life) {
			found := describe(&life)
			if w.bytes > 0 {
				found += " of " + units.Bytes(w.bytes)
			}

			blamed := life
			blamed.Layer = w.layer
			blamed.HiddenBy = w.hiddenBy
			e.blame(&blamed, expected, found)
		}
	}
}

// lives lists what has been at a path, oldest first. A folder that several layers add to is one, from the first of
// them to the layer that deleted it.
func (a *absentCheck) lives(n *index.Node) []index.File {
	if a.finalOnly() {
		life := *n.Final()
		for f := life.Previous; continues(f, &life); f = f.Previous {
			life.Layer = f.Layer
		}
		return []index.File{life}
	}

	var lives []index.File
	for f := n.Last(); f != nil; f = f.Previous {
		if last := len(lives) - 1; last >= 0 && continues(f, &lives[last]) {
			lives[last].Layer = f.Layer
		} else {
			lives = append(lives, *f)
		}
	}
	slices.Reverse(lives)
	return lives
}

// continues reports whether the later folder only adds to the earlier one.
func continues(earlier, later *index.File) bool {
	return earlier != nil && earlier.Type == index.Dir && later.Type == index.Dir && earlier.HiddenBy == later.Layer
}

// write is what one layer put at or beneath a path.
type write struct {
	layer, hiddenBy int32
	bytes           int64
}

// writes lists the layers that filled a folder, since the line to mend is seldom the one that made it. For anything
// else, and for a folder without files, it gives the layer that brought it.
func (a *absentCheck) writes(life index.File) []write {
	own := []write{{life.Layer, life.HiddenBy, life.Size}}
	if life.Type != index.Dir {
		return own
	}

	files := life.Node.History()
	if a.finalOnly() {
		files = life.Node.Files()
	}

	byLayer := map[int32]write{}
	for f := range files {
		if f.Type == index.Dir || f.Node == life.Node || f.Layer < life.Layer || f.Layer >= life.HiddenBy {
			continue
		}
		w := byLayer[f.Layer]
		byLayer[f.Layer] = write{f.Layer, max(w.hiddenBy, f.HiddenBy), w.bytes + f.Size}
	}

	if len(byLayer) == 0 {
		return own
	}
	return slices.SortedFunc(maps.Values(byLayer), func(a, b write) int { return cmp.Compare(a.layer, b.layer) })
}
