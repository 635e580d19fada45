// Package contract is the contract language: it reads contracts, and evaluates them on an image.
package contract

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

const version = 1

// Contract is a list of checks, with those of the files that it includes.
type Contract struct {
	File   string
	checks []*check
}

// A kind is one sort of statement about an image.
type kind interface {
	// subject is what the check is about, for its default name.
	subject() string
	// evaluate reports each way in which the image falls short to e, and what it examined through e.saw: without that, a
	// pass becomes an error. An error means that there is no verdict.
	evaluate(e *evaluation) error
}

var kinds = map[string]func() kind{
	"absent":      func() kind { return &absent{} },
	"path":        func() kind { return &pathCheck{} },
	"tree":        func() kind { return &tree{} },
	"content":     func() kind { return &content{} },
	"package":     func() kind { return &packageCheck{} },
	"account":     func() kind { return &accountCheck{} },
	"command":     func() kind { return &command{} },
	"config":      func() kind { return &config{} },
	"secrets":     func() kind { return &secrets{} },
	"access":      func() kind { return &access{} },
	"run":         func() kind { return &run{} },
	"scenario":    func() kind { return &scenario{} },
	"budget":      func() kind { return &budget{} },
	"base":        func() kind { return &base{} },
	"elf":         func() kind { return &elfCheck{} },
	PlatformsKind: func() kind { return &platformsCheck{} },
	"annotations": func() kind { return &annotations{} },
}

// common has the keys that every check takes. Each kind embeds it.
type common struct {
	Name string `yaml:"name" doc:"What reports call the check."`
	When when   `yaml:"when" doc:"Limits the check to some platforms."`
}

func (c *common) shared() *common { return c }

type check struct {
	kind
	kindName, name string
	platforms      []platform
	file           string
	line           int
}

func (c *check) DecodeYAML(d *yamlfile.Decoder, _ string, n *yamlfile.Node) {
	if !d.Expect("a check", n, yamlfile.Map) {
		return
	}
	names := slices.Sorted(maps.Keys(kinds))
	var given []string
	for _, k := range n.Keys {
		if kinds[k.Text] != nil {
			given = append(given, k.Text)
		}
	}
	switch rest := n.Without("name", "when"); {
	case len(given) > 1:
		d.Errorf(n.Line, "one check cannot be both %q and %q; start the second with a dash", given[0], given[1])
	case len(given) == 1:
		c.kind, c.kindName, c.file, c.line = kinds[given[0]](), given[0], d.File, n.Line
		d.Decode(c.kindName, n, c.kind)
		shared := c.kind.(interface{ shared() *common }).shared()
		if c.name, c.platforms = shared.Name, shared.When.Platform; c.name == "" {
			c.name = strings.TrimSpace(c.kindName + " " + c.subject())
		}
	case len(rest.Keys) == 0:
		d.Errorf(n.Line, "the check has no kind (%s)", problem.Hint("", names))
	default:
		d.Errorf(rest.Keys[0].Line, "unknown kind of check %q (%s)", rest.Keys[0].Text, problem.Hint(rest.Keys[0].Text, names))
	}
}

// title is the check's name, fit for a report.
func (c *check) title() string { return phrase.Shorten(secretscan.Redact(c.name), 120) }

func (*check) Schema() yamlfile.Schema {
	var forms []yamlfile.Schema
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		forms = append(forms, yamlfile.SchemaOf(kinds[name]()))
	}
	return yamlfile.OneOf(forms...)
}

type document struct {
	Include []yamlfile.Located[string] `yaml:"include" doc:"Contracts whose checks come before these, relative to this file."`
	Checks  []*check                   `yaml:"checks" doc:"The statements that the image must meet."`
}

// Schema gives the JSON Schema of a contract.
func Schema() ([]byte, error) {
	return yamlfile.DocumentSchema("Layerproof contract", version, document{}, allowReferences)
}

// Load reads a contract, or a container-structure-test file. A relative name is within dir, and messages use it as it is.
func Load(dir, name string, variables map[string]string) (*Contract, error) {
	l := loader{dir: dir, variables: variables, loaded: map[string]bool{}}
	l.load(name, nil)
	if len(l.problems) == 0 && len(l.checks) == 0 {
		l.problems.Add(empty(name))
	}
	return &Contract{File: name, checks: l.checks}, l.problems.Err()
}

// Parse reads a contract that has no variables, and includes no other.
func Parse(name string, text []byte) (*Contract, error) { return parse(name, text, nil) }

func parse(name string, text []byte, variables map[string]string) (*Contract, error) {
	n, err := yamlfile.Parse(name, text)
	l := loader{variables: variables, loaded: map[string]bool{}}
	l.add(name, n, err, nil)
	return &Contract{File: name, checks: l.checks}, l.problems.Err()
}

func empty(name string) error {
	return problem.At(name, 0, "has no checks, so it would prove nothing; add one, such as `checks: [{absent: /root/.npm}]`")
}

type loader struct {
	dir       string
	variables map[string]string
	loaded    map[string]bool // so that a file included twice is checked once
	checks    []*check
	problems  problem.List
}

func (l *loader) path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(l.dir, name)
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

func (l *loader) load(name string, including []string) {
	path := l.path(name)
	if l.loaded[path] {
		return
	}
	l.loaded[path] = true
	n, err := yamlfile.Read(path, name)
	l.add(name, n, err, append(slices.Clip(including), path))
}

// add takes a file as it was parsed. The last of including is the file itself.
func (l *loader) add(name string, n *yamlfile.Node, err error, including []string) {
	if n == nil || n.Kind == yamlfile.Null {
		l.problems.Add(err)
		if err == nil {
			l.problems.Add(empty(name))
		}
		return
	}
	d := yamlfile.Decoder{File: name, Dir: filepath.Dir(l.path(name)), Problems: problem.Of(err)}
	var doc document
	if isStructureFile(n) {
		doc.Checks = structureTests(&d, n)
	} else {
		d.Expand, d.Substitute = l.expand, follow
		d.Document(n, version, &doc)
	}
	faulted := d.Faulted()
	for _, include := range doc.Include {
		other := include.Value
		if !filepath.IsAbs(other) {
			other = filepath.ToSlash(filepath.Join(filepath.Dir(name), other))
		}
		switch _, err := os.Stat(l.path(other)); {
		case include.Value == "":
			if !faulted[include.Line] {
				d.Errorf(include.Line, "the include names no file; give one, or remove it")
			}
		case err != nil:
			d.Errorf(include.Line, "the included contract %q cannot be read: %v; paths are relative to this file", include.Value, problem.Cause(err))
		case slices.Contains(including, l.path(other)):
			d.Errorf(include.Line, "%s includes itself through this line; remove one of the includes", other)
		case len(including) > limits.IncludeDepth:
			d.Errorf(include.Line, "includes are nested deeper than the limit of %d", limits.IncludeDepth)
		default:
			l.load(other, including)
		}
	}
	slices.SortStableFunc(d.Problems, problem.ByLine)
	l.problems.Add(d.Problems.Err())
	l.checks = append(l.checks, doc.Checks...)
}

// Base gives the reference of the contract's first base check that names just one, or "".
func (c *Contract) Base() string {
	for _, check := range c.checks {
		if b, ok := check.kind.(*base); ok && len(b.Refs) == 1 {
			return b.Refs[0]
		}
	}
	return ""
}

// HasProbes reports whether evaluating the contract needs an engine.
func (c *Contract) HasProbes() bool { return slices.ContainsFunc(c.checks, (*check).isProbe) }

func (c *check) isProbe() bool {
	_, ok := c.kind.(interface{ probe() })
	return ok
}
