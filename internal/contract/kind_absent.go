package contract

import (
	"cmp"
	"slices"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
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
		for _, w := range a.writes(e, life) {
			found := describe(&life)
			if w.bytes > 0 {
				found += " of " + units.Bytes(w.bytes)
			}

			e.report(report.Finding{Path: n.Path(), Expected: expected, Found: found, Origin: w.origin, HiddenBy: e.Image.HiderOf(w.longestLived)})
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

// write is what one line put at or beneath a path.
type write struct {
	origin       *report.Origin
	longestLived *index.File
	bytes        int64
}

// writes lists the lines that filled a folder, since the line to mend is seldom the one that made it. For anything
// else, and for a folder without files, it gives the line that brought it.
func (a *absentCheck) writes(e *evaluation, life index.File) []*write {
	own := []*write{{origin: e.Image.OriginOf(&life), longestLived: &life, bytes: life.Size}}
	if life.Type != index.Dir {
		return own
	}

	files := life.Node.History()
	if a.finalOnly() {
		files = life.Node.Files()
	}

	var writes []*write
	byLine := map[report.Origin]*write{}
	for f := range files {
		if f.Type == index.Dir || f.Node == life.Node || f.Layer < life.Layer || f.Layer >= life.HiddenBy {
			continue
		}

		origin := e.Image.OriginOf(f)
		line := *origin
		if e.Image.Regrouped(int(f.Layer)) {
			line.Layer = 0 // one line's files are spread over several layers
		}

		w := byLine[line]
		if w == nil {
			w = &write{origin: origin, longestLived: f}
			byLine[line] = w
			writes = append(writes, w)
		}
		w.bytes += f.Size
		if f.HiddenBy > w.longestLived.HiddenBy {
			w.longestLived = f
		}
	}

	if len(writes) == 0 {
		return own
	}
	slices.SortStableFunc(writes, func(a, b *write) int { return cmp.Compare(a.origin.Layer, b.origin.Layer) })
	return writes
}
