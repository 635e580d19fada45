package project

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// Load reads a project file. It gives what it could read along with the mistakes, so that the Dockerfiles and contracts
// can be examined too. Without a file, it takes layerproof.yaml in dir, or else a lone Dockerfile there.
func Load(dir, file string) (*Project, error) {
	if file == "" {
		file = dir
	}

	info, err := os.Stat(file)
	if err == nil && info.IsDir() {
		return loadFolder(file)
	}
	return loadFile(file)
}

func loadFile(file string) (*Project, error) {
	abs, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(abs); err != nil {
		return nil, problem.At(file, 0, "cannot be read: %v; name the project file with -f, or write one with `layerproof init`", problem.Cause(err))
	}

	p := &Project{Dir: filepath.Dir(abs), File: filepath.Base(abs)}
	document, err := yamlfile.Read(abs, p.File)
	if document == nil {
		return nil, err
	}

	// A document can come with mistakes, which are then reported with the rest.
	d := &yamlfile.Decoder{File: p.File, Problems: problem.Of(err)}
	d.Document(document, Version, p)
	p.checkReplace(d)
	p.checkPaths(d)

	slices.SortStableFunc(d.Problems, problem.ByLine)
	return p, d.Problems.Err()
}

// checkReplace drops each key of `replace` that is no reference, and reports it.
func (p *Project) checkReplace(d *yamlfile.Decoder) {
	for _, ref := range slices.Sorted(maps.Keys(p.Replace)) {
		if _, err := reference.ParseNormalizedNamed(ref); err != nil {
			d.Errorf(p.Replace[ref].Line, "replace: %q is not a reference that a FROM could name: %v", ref, err)
			delete(p.Replace, ref)
		}
	}
}

// checkPaths cleans the images' paths. It clears one that is wrong, so that no later stage reports it again.
func (p *Project) checkPaths(d *yamlfile.Decoder) {
	faulted := d.Faulted()
	check := func(what string, path *Path, wantFolder bool) {
		notGiven := path.Line == 0
		alreadyReported := faulted[path.Line] && path.Value == ""
		if notGiven || alreadyReported {
			return
		}

		if err := checkKind(p.Abs(path.Value), wantFolder); err != nil {
			d.Errorf(path.Line, "the %s %q %v", what, path.Value, err)
			path.Value = ""
			return
		}
		path.Value = filepath.ToSlash(filepath.Clean(path.Value))
	}

	for _, img := range p.Images {
		check("Dockerfile", &img.Dockerfile, false)
		check("contract", &img.Contract, false)
		check("context", &img.Context, true)
	}
}

// checkKind gives an error whose text follows the path's name.
func checkKind(path string, wantFolder bool) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("cannot be read: %w; paths are relative to this file", problem.Cause(err))
	case info.IsDir() && !wantFolder:
		return errors.New("is a folder; name the file")
	case !info.IsDir() && wantFolder:
		return errors.New("is a file; name a folder")
	}
	return nil
}
