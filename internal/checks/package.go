package checks

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/versions"
)

type packageCheck struct {
	common
	Names     []string        `yaml:"package,required" doc:"Package names, or patterns with *."`
	Ecosystem string          `yaml:"ecosystem" enum:"dpkg apk npm python" doc:"The default is any of them."`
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
	for _, name := range c.Names {
		if _, err := path.Match(name, ""); err != nil {
			return fmt.Errorf("%q is not a valid pattern", name)
		}
	}
	return needs("package", len(c.Names))
}

var pythonSeparators = regexp.MustCompile(`[-_.]+`)

func isNamed(p image.Package, name string) bool {
	have := p.Name
	if p.Ecosystem == "python" { // PEP 503
		name, have = pythonSeparators.ReplaceAllString(strings.ToLower(name), "-"), pythonSeparators.ReplaceAllString(strings.ToLower(have), "-")
	}
	// The slash of an npm scope is no boundary for a *.
	ok, _ := path.Match(strings.ReplaceAll(name, "/", " "), strings.ReplaceAll(have, "/", " ")) // Validate has seen the pattern
	return ok
}

func (c *packageCheck) evaluate(e *evaluation) error {
	all, err := e.packages()
	if err != nil {
		return err
	}
	e.saw("%s read", census(all))

	under := e.nodes(c.Under)
	for _, name := range c.Names {
		copies := slices.DeleteFunc(slices.Clone(all), func(p image.Package) bool {
			return c.Ecosystem != "" && p.Ecosystem != c.Ecosystem || c.Under != nil && !under.covers(p.Record.Node) || !isNamed(p, name)
		})
		e.saw("%s", describeCopies(name, copies))
		if len(copies) == 0 && !forbidden(c.Exists) {
			if index.IsGlob(name) {
				return fmt.Errorf("the pattern %s matches no package, so the check would prove nothing; correct it", name)
			}
			e.miss("", "the package "+name, "none")
		}
		count := map[string]int{}
		for _, p := range copies {
			count[p.Name]++
		}
		for _, p := range copies {
			if err := c.test(e, p, count[p.Name]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *packageCheck) test(e *evaluation, p image.Package, copies int) (err error) {
	wanted, inRange := p.Name, true
	if c.Version != nil {
		wanted += " " + c.Version.String()
		if inRange, err = c.Version.Has(p.Ecosystem, p.Version); err != nil {
			return fmt.Errorf("the %s package %s: %w", p.Ecosystem, p.Name, err)
		}
	}
	switch found := fmt.Sprintf("%s %s (%s)", p.Name, p.Version, p.Ecosystem); {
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

// census gives "dpkg 212, npm 840 and Python 96 packages".
func census(packages []image.Package) string {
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
		shown = append(shown, strings.TrimSpace(p.Name+" "+p.Version))
	}
	if len(copies) > most {
		return fmt.Sprintf("%s and %s more", list(shown), units.Number(len(copies)-most))
	}
	return list(shown)
}
