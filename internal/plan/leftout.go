package plan

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// OutputFinder names what Layerproof wrote in a folder of the host. The name "." stands for the whole folder.
type OutputFinder func(dir string) []string

// LeftOut lists what Layerproof wrote in the plan's build contexts, and so keeps from the steps.
func (p *Plan) LeftOut() []string {
	var names []string
	for _, folder := range p.Folders() {
		for name := range folder.leftOut {
			if !folder.isLeftOut(path.Dir(name)) {
				names = append(names, p.describe(folder, name))
			}
		}
	}

	slices.Sort(names)
	return names
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `!`, `\!`)

func (f *Folder) leaveOut(name string) {
	if f.isLeftOut(name) {
		return
	}

	if f.leftOut == nil {
		f.leftOut = map[string]bool{}
	}
	f.leftOut[name] = true
	f.Excludes = append(f.Excludes, patternEscaper.Replace(name))

	// After `-o results/amd64`, an empty results/ would ship.
	if parent := path.Dir(name); parent != "." && f.holdsOnlyOutput(parent) {
		f.leaveOut(parent)
	}
}

// isLeftOut reports whether a name, or a folder that it is in, is Layerproof's own.
func (f *Folder) isLeftOut(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if f.leftOut[name] {
			return true
		}
	}
	return false
}

// leaveOutputOut keeps what Layerproof wrote in one of the context's folders from the steps.
func (f *Folder) leaveOutputOut(dir string, find OutputFinder) {
	for _, written := range find(filepath.Join(f.Dir, dir)) {
		// A context that is nothing but output was chosen for what it holds.
		if name := path.Join(dir, written); name != "." {
			f.leaveOut(name)
		}
	}
}

func (f *Folder) holdsOnlyOutput(dir string) bool {
	f.remote.source.Top(filepath.Join(f.Dir, dir), 1)

	entries, err := os.ReadDir(filepath.Join(f.Dir, dir))
	if err != nil {
		return false
	}

	return !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !f.leftOut[path.Join(dir, e.Name())] })
}
