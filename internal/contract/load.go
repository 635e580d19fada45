package contract

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/ondemand"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// version is that of the format.
const version = 1

// contractFile has the keys at the top of a contract.
type contractFile struct {
	Include []yamlfile.Located[string] `yaml:"include" doc:"Contracts whose checks come before these, relative to this file."`
	Checks  []*check                   `yaml:"checks" doc:"The statements that the image must meet."`
}

// Schema gives the JSON Schema of a contract.
func Schema() ([]byte, error) {
	return yamlfile.DocumentSchema("Layerproof contract", version, contractFile{}, allowReferences)
}

// Load reads a contract, or a container-structure-test file. A relative name is within dir, and messages use it as it is.
func Load(dir, name string, variables map[string]string) (*Contract, error) {
	return LoadFrom(nil, dir, name, variables)
}

// LoadFrom is Load for files that are fetched as they are needed.
func LoadFrom(source *ondemand.Source, dir, name string, variables map[string]string) (*Contract, error) {
	l := loader{source: source, dir: dir, variables: variables, loaded: map[string]bool{}}
	l.load(name, nil)

	if len(l.problems) == 0 && len(l.checks) == 0 {
		l.problems.Add(errNoChecks(name))
	}
	return &Contract{File: name, checks: l.checks}, l.problems.Err()
}

// Parse reads a contract that has no variables, and includes no other.
func Parse(name string, text []byte) (*Contract, error) { return parse(name, text, nil) }

func parse(name string, text []byte, variables map[string]string) (*Contract, error) {
	l := loader{variables: variables, loaded: map[string]bool{}}

	root, err := yamlfile.Parse(name, text)
	l.add(name, root, err, nil)
	return &Contract{File: name, checks: l.checks}, l.problems.Err()
}

func errNoChecks(name string) error {
	return problem.At(name, 0, "has no checks, so it would prove nothing; add one, such as `checks: [{absent: /root/.npm}]`")
}

// loader gathers the checks and the mistakes of a contract and of all that it includes.
type loader struct {
	source    *ondemand.Source // may be nil
	dir       string
	variables map[string]string
	loaded    map[string]bool // so that a file included twice is checked once

	checks   []*check
	problems problem.List
}

// realPath gives one path for all the names of a file.
func (l *loader) realPath(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(l.dir, name)
	}

	l.source.File(name)
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

// load reads one file. The chain has the real paths of the files whose includes led to it.
func (l *loader) load(name string, chain []string) {
	path := l.realPath(name)
	if l.loaded[path] {
		return
	}
	l.loaded[path] = true

	root, err := yamlfile.Read(path, name)
	l.add(name, root, err, slices.Concat(chain, []string{path}))
}

// add takes a file as it was parsed, which may have given both a node and mistakes. The chain ends with the file itself.
func (l *loader) add(name string, root *yamlfile.Node, parseErr error, chain []string) {
	if root == nil || root.Kind == yamlfile.Null {
		if parseErr == nil {
			parseErr = errNoChecks(name)
		}
		l.problems.Add(parseErr)
		return
	}

	d := &yamlfile.Decoder{File: name, Dir: filepath.Dir(l.realPath(name)), Problems: problem.Of(parseErr), Source: l.source}
	var file contractFile
	if isStructureFile(root) {
		file.Checks = structureTests(d, root)
	} else {
		d.Expand = l.expand
		d.Substitute = resolveReference
		d.Document(root, version, &file)
	}

	faulted := d.Faulted()
	for _, include := range file.Include {
		if include.Value != "" {
			l.include(d, include, chain)
		} else if !faulted[include.Line] { // a value that could not be decoded is empty too
			d.Errorf(include.Line, "the include names no file; give one, or remove it")
		}
	}

	slices.SortStableFunc(d.Problems, problem.ByLine)
	l.problems.Add(d.Problems.Err())
	l.checks = append(l.checks, file.Checks...)
}

// include loads a file that d's file includes.
func (l *loader) include(d *yamlfile.Decoder, include yamlfile.Located[string], chain []string) {
	name := include.Value
	if !filepath.IsAbs(name) {
		name = filepath.ToSlash(filepath.Join(filepath.Dir(d.File), name))
	}
	path := l.realPath(name)

	switch _, err := os.Stat(path); {
	case err != nil:
		d.Errorf(include.Line, "the included contract %q cannot be read: %v; paths are relative to this file", include.Value, problem.Cause(err))
	case slices.Contains(chain, path):
		d.Errorf(include.Line, "%s includes itself through this line; remove one of the includes", name)
	case len(chain) > limits.IncludeDepth:
		d.Errorf(include.Line, "includes are nested deeper than the limit of %d", limits.IncludeDepth)
	default:
		l.load(name, chain)
	}
}
