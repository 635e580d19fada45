package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/versions"
	"github.com/layerproof/layerproof/internal/units"
)

// packageCheck is about installed packages, as their package managers recorded them.
type packageCheck struct {
	common
	Names     []packageName   `yaml:"package,required" doc:"Package names, or patterns with *."`
	Ecosystem string          `yaml:"ecosystem" enum:"dpkg apk npm python" doc:"Whose packages count. The default is all of them."`
	Version   *versions.Range `yaml:"version" doc:"A version, or a range such as \">=1.2, <2\", that every copy must be in."`
	Exists    *bool           `yaml:"exists" doc:"false forbids the package, or with a version, those versions of it."`
	Once      bool            `yaml:"once" doc:"true forbids a second copy."`
	Under     []pattern       `yaml:"under" doc:"Count only the copies that are recorded beneath these paths or globs."`
}

func (c *packageCheck) subject() string { return list(c.Names) }

func (c *packageCheck) Validate() error {
	if c.Once && forbidden(c.Exists) {
		return errors.New("`once` and `exists: false` contradict each other; keep one")
	}
	return needs("package", len(c.Names))
}

func (c *packageCheck) evaluate(e *evaluation) error {
	all, err := e.packages()
	if err != nil {
		return err
	}
	inScope, err := c.scope(e)
	if err != nil {
		return err
	}

	packages := slices.DeleteFunc(slices.Clone(all), func(p image.Package) bool { return !inScope(p.Ecosystem, p.Record) })
	unread := slices.DeleteFunc(e.Image.UnreadDatabases(all), func(d image.Database) bool { return !inScope(d.Manager, d.File) })
	e.saw("%s read%s", countByEcosystem(packages), c.where())
	for _, database := range unread {
		e.saw("%s packages not read", database.Manager)
	}

	var undecided error
	for _, name := range c.Names {
		copies := slices.DeleteFunc(slices.Clone(packages), func(p image.Package) bool { return !name.matches(p) })

		// To find nothing proves something only if all the records were read.
		if len(copies) == 0 && len(unread) > 0 {
			undecided = unreadDatabase(unread[0], name)
			continue
		}

		e.saw("%s", describeCopies(string(name), copies))
		if err := c.testCopies(e, name, copies); err != nil {
			return err
		}
	}

	if undecided == nil && len(packages) == 0 && forbidden(c.Exists) {
		return fmt.Errorf("the image has no %s records%s, so the check would prove nothing; correct it, or forbid the files with `absent`",
			cmp.Or(c.Ecosystem, "package"), c.where())
	}
	return undecided
}

func unreadDatabase(database image.Database, name packageName) error {
	return fmt.Errorf("%s may be among the %s packages, whose list cannot be read from %s; "+
		"set `ecosystem` if it is an npm or Python package, or else use `command`, `absent` or a probe",
		name, database.Manager, database.File.Node.Path())
}

// scope gives a function that tells whether `ecosystem` and `under` let a record count.
func (c *packageCheck) scope(e *evaluation) (func(ecosystem string, record *index.File) bool, error) {
	folders := nodeSet{}
	for _, p := range c.Under {
		matches := slices.Concat(e.tree.Glob(string(p)), e.tree.Glob(index.Quote(string(p))))
		if len(matches) == 0 {
			return nil, fmt.Errorf("under: the image has no %s, so the check would prove nothing; correct it", p)
		}

		for _, match := range matches {
			folders[match.Node] = true
			// The records of /lib are beneath /usr/lib, where one is a symlink to the other.
			if target, err := e.tree.Stat(match.Node.Path()); err == nil {
				folders[target.Node] = true
			}
		}
	}

	return func(ecosystem string, record *index.File) bool {
		if c.Ecosystem != "" && ecosystem != c.Ecosystem {
			return false
		}
		return len(c.Under) == 0 || folders.covers(record.Node)
	}, nil
}

func (c *packageCheck) where() string {
	if len(c.Under) == 0 {
		return ""
	}
	return " under " + list(c.Under)
}

func (c *packageCheck) testCopies(e *evaluation, name packageName, copies []image.Package) error {
	if len(copies) == 0 && !forbidden(c.Exists) {
		if index.IsGlob(string(name)) {
			return fmt.Errorf("the pattern %s matches no package, so the check would prove nothing; correct it", name)
		}
		e.miss("", "the package "+string(name), "none")
	}

	count := map[string]int{}
	for _, p := range copies {
		count[normalName(p.Ecosystem, p.Name)]++
	}
	for _, p := range copies {
		if err := c.test(e, p, count[normalName(p.Ecosystem, p.Name)]); err != nil {
			return err
		}
	}
	return nil
}

func (c *packageCheck) test(e *evaluation, p image.Package, copies int) error {
	wanted, inRange := p.Name, true
	if c.Version != nil {
		wanted += " " + c.Version.String()

		var err error
		inRange, err = c.Version.Has(p.Ecosystem, p.Version)
		if err != nil {
			return fmt.Errorf("the %s package %s in %s: %w", p.Ecosystem, p.Name, p.Record.Node.Path(), err)
		}
	}

	found := fmt.Sprintf("%s (%s)", describePackage(p), p.Ecosystem)
	switch {
	case forbidden(c.Exists):
		if inRange {
			e.blame(p.Record, "no "+wanted, found)
		}
	case !inRange:
		e.blame(p.Record, wanted, found)
	case c.Once && copies > 1:
		e.blame(p.Record, "one copy of "+p.Name, fmt.Sprintf("%d, of which this is %s", copies, p.Version))
	}
	return nil
}

func describePackage(p image.Package) string { return strings.TrimSpace(p.Name + " " + p.Version) }

// countByEcosystem gives "dpkg 212, npm 840 and Python 96 packages".
func countByEcosystem(packages []image.Package) string {
	count := map[string]int{}
	for _, p := range packages {
		count[p.Ecosystem]++
	}

	var parts []string
	for _, ecosystem := range slices.Sorted(maps.Keys(count)) {
		title := strings.Replace(ecosystem, "python", "Python", 1)
		parts = append(parts, title+" "+units.Number(count[ecosystem]))
	}

	switch last := len(parts) - 1; last {
	case -1:
		return "no packages"
	case 0:
		return parts[0] + " packages"
	default:
		return list(parts[:last]) + " and " + parts[last] + " packages"
	}
}

// describeCopies gives "no curl", "git 2.47.3" or "ws 8.18.0, ws 7.5.0, ws 7.4.6 and 2 more".
func describeCopies(name string, copies []image.Package) string {
	if len(copies) == 0 {
		return "no " + name
	}

	const most = 3
	var shown []string
	for _, p := range copies[:min(len(copies), most)] {
		shown = append(shown, describePackage(p))
	}
	if len(copies) > most {
		return fmt.Sprintf("%s and %s more", list(shown), units.Number(len(copies)-most))
	}
	return list(shown)
}
