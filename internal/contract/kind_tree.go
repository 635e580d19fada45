package contract

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
)

type modeBits struct {
	Forbid  mode `yaml:"forbid" doc:"Mode bits that none may have, in octal."`
	Require mode `yaml:"require" doc:"Mode bits that each must have, in octal."`
}

// treeCheck holds a folder, and all that is beneath it, to the same rules.
type treeCheck struct {
	common
	modeBits
	Paths    []pattern    `yaml:"tree,required" doc:"Folders. The rules hold for each, and for all that is beneath it."`
	Owner    oneOf[owner] `yaml:"owner" doc:"user:group, user or :group."`
	Files    modeBits     `yaml:"files" doc:"Mode bits for what is not a folder."`
	Dirs     modeBits     `yaml:"dirs" doc:"Mode bits for folders."`
	Symlinks *bool        `yaml:"symlinks" doc:"false forbids every symlink."`
	Dangling *bool        `yaml:"dangling" doc:"false forbids a symlink that leads nowhere."`
	Escaping *bool        `yaml:"escaping" doc:"false forbids a symlink that leads out of the folder."`
	Entries  []string     `yaml:"entries" doc:"The exact names in the folder itself."`
	Size     *byteCount   `yaml:"size" doc:"The most that its files may hold."`
	Except   []pattern    `yaml:"except" doc:"Paths or globs that the rules skip, with all that is beneath them."`
}

func (t *treeCheck) subject() string { return list(t.Paths) }

func (t *treeCheck) Validate() error {
	if !t.hasRule() {
		return errors.New("the tree has no rule; give one, such as `owner` or `forbid`, or use `path` to say that it exists")
	}

	for i, name := range t.Entries {
		t.Entries[i] = strings.TrimSuffix(name, "/")
		if strings.Contains(t.Entries[i], "/") {
			return errors.New("`entries` takes the names in the folder itself; give a deeper folder a tree check of its own")
		}
	}
	return cmp.Or(needs("tree", len(t.Paths)), checkLeavesSome(t.Except, t.Paths))
}

func (t *treeCheck) hasRule() bool {
	none := modeBits{}
	aboutModes := t.modeBits != none || t.Files != none || t.Dirs != none
	aboutLinks := forbidden(t.Symlinks) || forbidden(t.Dangling) || forbidden(t.Escaping)
	return aboutModes || aboutLinks || t.Owner != nil || t.Entries != nil || t.Size != nil
}

func (t *treeCheck) evaluate(e *evaluation) error {
	testOwner, err := e.ownerTest(t.Owner)
	if err != nil {
		return err
	}

	var seen treeTally
	excepted := e.nodes(t.Except)
	for _, p := range t.Paths {
		for _, top := range e.find(p, "a folder") {
			if excepted.covers(top.Node) {
				continue
			}
			if top.Type != index.Dir {
				e.blame(top, "a folder", describe(top))
				continue
			}

			t.testEntries(e, top, excepted)
			files := filesBeneath(top, excepted)
			for _, f := range files {
				testOwner(f)
				t.testFile(e, top.Node, f)
			}

			size := seen.add(files)
			if t.Size != nil && size > *t.Size {
				e.blame(top, "at most "+t.Size.String(), size.String())
			}
		}
	}

	if seen.folders == 0 && e.passing() {
		return errAllExcepted
	}
	e.saw("%s", seen)
	return nil
}

// filesBeneath lists a folder and all that is in it, in path order.
func filesBeneath(top *index.File, excepted nodeSet) []*index.File {
	var files []*index.File
	top.Node.Walk(func(n *index.Node) bool {
		f := n.Final()
		if f == nil || excepted[n] {
			return false
		}
		files = append(files, f)
		return true
	})
	return files
}

// treeTally is what a tree check has looked at.
type treeTally struct {
	folders, files, symlinks int
	bytes                    byteCount
}

// add counts the files of one tree, and gives their size, in which hard links count once.
func (t *treeTally) add(files []*index.File) byteCount {
	var size byteCount
	counted := map[index.Pos]bool{}
	for _, f := range files {
		switch f.Type {
		case index.Dir:
			t.folders++
		case index.Symlink:
			t.symlinks++
		default:
			t.files++
		}

		if f.Size > 0 && !counted[f.Content] {
			counted[f.Content] = true
			size += byteCount(f.Size)
		}
	}

	t.bytes += size
	return size
}

func (t treeTally) String() string {
	return fmt.Sprintf("%s, %s of %s and %s",
		units.Count(t.folders, "folder"), units.Count(t.files, "file"), units.Bytes(int64(t.bytes)), units.Count(t.symlinks, "symlink"))
}

func (t *treeCheck) testFile(e *evaluation, top *index.Node, f *index.File) {
	if f.Type == index.Symlink {
		t.testLink(e, top, f)
	} else {
		t.testMode(e, f)
	}
}

func (t *treeCheck) testEntries(e *evaluation, top *index.File, excepted nodeSet) {
	if t.Entries == nil {
		return
	}

	listed := slices.Sorted(slices.Values(t.Entries))
	for _, n := range top.Node.Children() {
		_, isListed := slices.BinarySearch(listed, n.Name())
		if f := n.Final(); f != nil && !isListed && !excepted[n] {
			e.blame(f, "only the listed entries", describe(f))
		}
	}

	for _, name := range t.Entries {
		if top.Node.Child(name).Final() == nil {
			e.miss(path.Join(top.Node.Path(), name), "this listed entry", "nothing")
		}
	}
}

func (t *treeCheck) testMode(e *evaluation, f *index.File) {
	own := t.Files
	if f.Type == index.Dir {
		own = t.Dirs
	}

	if forbid := t.Forbid | own.Forbid; mode(f.Mode)&forbid != 0 {
		e.blame(f, "none of the mode bits "+forbid.String(), mode(f.Mode).String())
	}
	if require := t.Require | own.Require; mode(f.Mode)&require != require {
		e.blame(f, "all of the mode bits "+require.String(), mode(f.Mode).String())
	}
}

func (t *treeCheck) testLink(e *evaluation, top *index.Node, f *index.File) {
	if forbidden(t.Symlinks) {
		e.blame(f, "no symlink", describe(f))
		return
	}

	// A link that leads nowhere escapes if the last folder on its way is outside.
	var reached *index.Node
	target, err := e.tree.Resolve(f.Node.Path(), e.tree.Top(), true, func(dir *index.File) { reached = dir.Node })
	if err == nil {
		reached = target.Node
	}

	switch {
	case err != nil && forbidden(t.Dangling):
		e.blame(f, "no dangling symlink", describe(f)+": "+err.Error())
	case forbidden(t.Escaping) && !(nodeSet{top: true}).covers(reached):
		e.blame(f, "no symlink out of "+top.Path(), describe(f))
	}
}
