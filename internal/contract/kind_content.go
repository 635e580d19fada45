package contract

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
)

// contentCheck holds what files contain to the rules for a text.
type contentCheck struct {
	common
	textRules
	Paths  []pattern `yaml:"content,required" doc:"Files or globs. Symlinks are followed."`
	Match  string    `yaml:"match" enum:"all any none" doc:"How many of the files must meet all of the rules. The default is all."`
	Except []pattern `yaml:"except" doc:"Paths or globs to skip, with all that is beneath them."`

	literal bool // container-structure-test has no globs
}

func (c *contentCheck) subject() string { return list(c.Paths) }

func (c *contentCheck) Validate() error {
	if c.count() == 0 {
		return errors.New("the content has no rule; give one, such as `contains` or `json`")
	}
	if c.Match == "none" {
		if err := checkForbiddable("content", c.Paths); err != nil {
			return err
		}
	}
	return cmp.Or(needs("content", len(c.Paths)), checkLeavesSome(c.Except, c.Paths), c.textRules.Validate())
}

// reading is a file, and how it stands with the rules.
type reading struct {
	file           *index.File
	broken, unsure []breach
}

func (r *reading) meetsRules() bool { return len(r.broken)+len(r.unsure) == 0 }

func (c *contentCheck) evaluate(e *evaluation) error {
	files, err := c.files(e)
	if err != nil {
		return err
	}

	readings := make([]reading, len(files))
	for i, f := range files {
		r := &readings[i]
		r.file = f
		if err := e.read(f, func(data []byte) { r.broken, r.unsure = c.judge(data) }); err != nil {
			return err
		}
	}

	e.then(func() { c.conclude(e, readings) })
	return nil
}

func (c *contentCheck) files(e *evaluation) ([]*index.File, error) {
	var files []*index.File
	excepted := e.nodes(c.Except)
	for _, p := range c.Paths {
		glob := !c.literal && p.isGlob()
		named, err := c.find(e, p, glob)
		if err != nil {
			return nil, err
		}

		regular := 0
		for _, name := range named {
			f, err := e.tree.Stat(name.Node.Path())
			isRegular := err == nil && f.Type == index.Regular
			if isRegular {
				regular++
			}

			switch {
			case excepted.covers(name.Node):
			case isRegular:
				files = append(files, f)
			case !glob:
				e.blame(name, "a file", describe(name))
			}
		}

		if glob && regular == 0 && len(named) > 0 && c.Match != "none" {
			return nil, fmt.Errorf("%s matches no regular file, so the check would prove nothing; correct it", p)
		}
	}

	if len(files) == 0 && c.Match != "none" && e.passing() {
		return nil, errAllExcepted
	}
	return files, nil
}

func (c *contentCheck) find(e *evaluation, p pattern, glob bool) ([]*index.File, error) {
	if !glob {
		return e.findExactly(p, "a file"), nil
	}
	if c.Match != "none" {
		return e.find(p, "a file"), nil
	}

	// That no file matches can be the point, as with **/.npmrc. That the folder is missing is more likely a slip.
	if _, err := e.tree.Stat(p.folder()); err != nil {
		return nil, fmt.Errorf("the image has no folder %s, so the check would prove nothing; correct it, or use `absent`", p.folder())
	}
	return e.tree.Glob(string(p)), nil
}

func (c *contentCheck) conclude(e *evaluation, readings []reading) {
	var bytes int64
	met := 0
	for _, r := range readings {
		bytes += r.file.Size
		if r.meetsRules() {
			met++
		}
	}

	rules := units.Count(c.count(), "rule")
	switch len(readings) {
	case 0:
		e.saw("%s, no file matched", units.Count(e.paths().Final, "path"))
	case 1:
		e.saw("%s of %s held to %s", units.Bytes(bytes), readings[0].file.Node.Path(), rules)
	default:
		e.saw("%s of %s held to %s, met by %s", units.Count(len(readings), "file"), units.Bytes(bytes), rules, units.Number(met))
	}

	if c.Match == "any" && met > 0 {
		return
	}
	for _, r := range readings {
		c.report(e, r)
	}
}

func (c *contentCheck) report(e *evaluation, r reading) {
	if c.Match == "none" {
		if r.meetsRules() {
			e.blame(r.file, "no file to meet the rules", "that this one does")
		} else if len(r.broken) == 0 {
			e.abort(fmt.Errorf("%s cannot be judged: expected it %s, found %s; correct the rule, or add the file to `except`",
				r.file.Node.Path(), r.unsure[0].expected, r.unsure[0].found))
		}
		return
	}

	which := "it "
	if c.Match == "any" {
		which = "it or another of the files "
	}
	for _, b := range append(r.broken, r.unsure...) {
		e.blame(r.file, which+b.expected, b.found)
	}
}
