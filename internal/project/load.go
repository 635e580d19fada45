package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// Loader reads project files. Its fields are what that needs from outside.
type Loader struct {
	// Variables are the environment of imported files, as NAME=VALUE.
	Variables []string
	// Fetch, if set, brings a file or an empty folder to its absolute path, before that is opened.
	Fetch func(path string)
	// InDagger is set in the Dagger module, where the project's folder is a copy, and buildx cannot be run.
	InDagger bool
}

// Load reads a project file. It gives what it could read along with the mistakes, so that the Dockerfiles and contracts
// can be examined too. Without a file, it takes layerproof.yaml in dir, or else a lone Dockerfile there.
func (l Loader) Load(ctx context.Context, dir, file string) (*Project, error) {
	if file == "" {
		file = dir
	}

	info, err := l.stat(file)
	if err == nil && info.IsDir() {
		return l.loadFolder(ctx, file)
	}
	return l.loadFile(ctx, file)
}

func (l Loader) loadFile(ctx context.Context, file string) (*Project, error) {
	abs, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	if _, err := l.stat(abs); err != nil {
		return nil, problem.At(file, 0, "cannot be read: %v; name the project file with -f, or write one with `layerproof init`", problem.Cause(err))
	}

	text, err := limits.ReadFile(abs)
	if err != nil {
		return nil, problem.At(filepath.Base(abs), 0, "cannot be read: %v", problem.Cause(err))
	}
	return l.Parse(ctx, abs, text)
}

// Parse is Load for a project file that need not be saved yet. The path is absolute.
func (l Loader) Parse(ctx context.Context, path string, text []byte) (*Project, error) {
	p := &Project{Dir: filepath.Dir(path), File: filepath.Base(path)}
	document, err := yamlfile.Parse(p.File, text)
	if document == nil {
		return nil, err
	}

	// A document can come with mistakes, which are then reported with the rest.
	d := &yamlfile.Decoder{File: p.File, Problems: problem.Of(err)}
	d.Document(document, Version, p)
	p.checkReplace(d)
	l.checkPaths(p, d)

	complete, inImports := l.readImports(ctx, p, d)
	if complete {
		p.checkImages(d, document)
	}

	slices.SortStableFunc(d.Problems, problem.ByLine)
	d.Problems.Add(inImports)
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
func (l Loader) checkPaths(p *Project, d *yamlfile.Decoder) {
	faulted := d.Faulted()
	check := func(what string, path *Path, wantFolder bool) {
		notGiven := path.Line == 0
		alreadyReported := faulted[path.Line] && path.Value == ""
		if notGiven || alreadyReported {
			return
		}

		if err := l.checkKind(p.Abs(path.Value), wantFolder); err != nil {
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

// checkKind is statKind for a path that the project file gives.
func (l Loader) checkKind(path string, wantFolder bool) error {
	err := l.statKind(path, wantFolder)
	if unreadable := errors.Unwrap(err) != nil; unreadable {
		return fmt.Errorf("%w; paths are relative to this file", err)
	}
	return err
}

// statKind gives an error whose text follows the path's name.
func (l Loader) statKind(path string, wantFolder bool) error {
	info, err := l.stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("cannot be read: %w", problem.Cause(err))
	case info.IsDir() && !wantFolder:
		return errors.New("is a folder; name the file")
	case !info.IsDir() && wantFolder:
		return errors.New("is a file; name a folder")
	}
	return nil
}

func (l Loader) stat(path string) (fs.FileInfo, error) {
	l.fetch(path)
	return os.Stat(path)
}

func (l Loader) fetch(path string) {
	if abs, err := filepath.Abs(path); err == nil && l.Fetch != nil {
		l.Fetch(abs)
	}
}
