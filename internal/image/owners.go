package image

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/limits"
)

// Owners says which package each path of the final view belongs to.
type Owners struct {
	// listed has the files that a package manager's lists name. Those lists share their folders, which so have no owner.
	listed map[*index.Node]*Package
	// folders has the folders that are a package's with all that is in them.
	folders map[*index.Node]*Package
}

// Of gives the package that a path belongs to, or nil.
func (o Owners) Of(n *index.Node) *Package {
	if p := o.listed[n]; p != nil {
		return p
	}

	// Not every installer lists what it compiles.
	for _, source := range SourceNames(n.Name()) {
		dir := n.Parent()
		if dir.Name() == "__pycache__" {
			dir = dir.Parent()
		}
		if p := o.listed[dir.Child(source)]; p != nil {
			return p
		}
	}

	for ; n != nil; n = n.Parent() {
		if p := o.folders[n]; p != nil {
			return p
		}
	}
	return nil
}

// SourceNames gives the names that the source of a compiled Python file may have, the likeliest first. Any other file
// has none.
func SourceNames(compiled string) []string {
	name, isCompiled := strings.CutSuffix(compiled, ".pyc")
	if !isCompiled {
		return nil
	}

	// Tags follow the module's name, as in json.cpython-313.opt-1.pyc.
	names := []string{name + ".py"}
	for path.Ext(name) != "" {
		name = strings.TrimSuffix(name, path.Ext(name))
		names = append(names, name+".py")
	}
	return names
}

// Owners reads the lists of files that dpkg, apk and Python's installers keep. An npm package is its folder.
func (img *Image) Owners(ctx context.Context) (Owners, error) { return img.OwnersAbove(ctx, 0) }

// OwnersAbove is Owners without the lists in the first so many layers, which then need not be read.
func (img *Image) OwnersAbove(ctx context.Context, layers int) (Owners, error) {
	packages, err := img.Packages(ctx)
	if err != nil {
		return Owners{}, err
	}

	o := Owners{listed: map[*index.Node]*Package{}, folders: map[*index.Node]*Package{}}
	lists := map[index.Pos][]*Package{}
	var wanted []index.Pos

	for i := range packages {
		p := &packages[i]
		if folder := p.folder(); folder != nil {
			o.folders[folder] = p
		}

		for _, list := range img.fileLists(p) {
			if list.Type == index.Regular && list.Size <= limits.Content && int(list.Layer) >= layers {
				lists[list.Content] = append(lists[list.Content], p)
				wanted = append(wanted, list.Content)
			}
		}
	}

	var mu sync.Mutex
	err = img.Read(ctx, wanted, func(at index.Pos, content io.Reader) error {
		text, err := io.ReadAll(content)
		if err != nil {
			return err
		}

		mu.Lock()
		defer mu.Unlock()
		o.addList(img.tree, lists[at], text)
		return nil
	})
	if err != nil {
		return Owners{}, fmt.Errorf("read the packages' lists of files: %w", err)
	}

	img.addControlFiles(o, packages)
	return o, nil
}

// folder gives the folder that is the package's alone, or nil.
func (p *Package) folder() *index.Node {
	dir := p.Record.Node.Parent()
	if p.Ecosystem == "npm" || path.Ext(dir.Name()) == ".dist-info" || path.Ext(dir.Name()) == ".egg-info" {
		return dir
	}
	return nil
}

const dpkgInfo = "/var/lib/dpkg/info"

// fileLists finds the files that list a package's own. dpkg has one for each architecture that is installed.
func (img *Image) fileLists(p *Package) []*index.File {
	switch p.Ecosystem {
	case "apk":
		return []*index.File{p.Record}

	case "dpkg":
		name := path.Join(dpkgInfo, index.Quote(p.Name))
		if list, err := img.tree.Stat(path.Join(dpkgInfo, p.Name+".list")); err == nil {
			return []*index.File{list}
		}
		return img.tree.Glob(name + ":*.list")

	case "python":
		if list := p.Record.Node.Parent().Child("RECORD").Final(); list != nil {
			return []*index.File{list}
		}
	}
	return nil
}

// addList notes the files that one list names. It is several packages' if it is apk's, or if it has hard links.
func (o Owners) addList(tree *index.Tree, packages []*Package, text []byte) {
	var apk map[string][]string

	for _, p := range packages {
		var names []string
		switch p.Ecosystem {
		case "apk":
			if apk == nil {
				apk = apkFiles(text)
			}
			names = apk[p.Name]
		case "dpkg":
			names = strings.Split(string(text), "\n")
		case "python":
			names = wheelFiles(text, path.Dir(p.Record.Node.Parent().Path()))
		}

		for _, name := range names {
			if f, err := tree.Lstat(name); err == nil && f.Type != index.Dir {
				o.claim(f.Node, p)
			}
		}
	}
}

// claim gives a file to a package. Lists are read in any order, so a rule decides between two that name the same file.
func (o Owners) claim(n *index.Node, p *Package) {
	if other := o.listed[n]; other == nil || p.precedence() < other.precedence() {
		o.listed[n] = p
	}
}

// precedence puts the system's packages, of apk and dpkg, before the Python packages that they bring.
func (p *Package) precedence() string { return p.Ecosystem + " " + p.Name + " " + p.Record.Node.Path() }

// addControlFiles gives each dpkg package the files that dpkg keeps about it, such as libc6:amd64.shlibs.
func (img *Image) addControlFiles(o Owners, packages []Package) {
	info, err := img.tree.Stat(dpkgInfo)
	if err != nil {
		return
	}

	byName := map[string]*Package{}
	for i, p := range packages {
		if p.Ecosystem == "dpkg" {
			byName[p.Name] = &packages[i]
		}
	}

	for _, n := range info.Node.Children() {
		name, _, _ := strings.Cut(strings.TrimSuffix(n.Name(), path.Ext(n.Name())), ":")
		if p := byName[name]; p != nil {
			o.claim(n, p)
		}
	}
}

// apkFiles reads apk's database, in which a P line names a package, an F line a folder, and an R line a file in that.
func apkFiles(database []byte) map[string][]string {
	files := map[string][]string{}
	var name, folder string

	for line := range strings.SplitSeq(string(database), "\n") {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "P":
			name, folder = value, ""
		case "F":
			folder = value
		case "R":
			files[name] = append(files[name], path.Join("/", folder, value))
		}
	}
	return files
}

// wheelFiles reads a RECORD, as far as it is sound. Its rows start with a path, which may be relative to site.
func wheelFiles(record []byte, site string) []string {
	rows := csv.NewReader(bytes.NewReader(record))
	rows.FieldsPerRecord = -1
	rows.LazyQuotes = true

	var files []string
	for {
		row, err := rows.Read()
		if err != nil {
			return files
		}

		name := row[0]
		if !path.IsAbs(name) {
			name = site + "/" + name
		}
		files = append(files, name)
	}
}
