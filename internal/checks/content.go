package checks

import (
	"errors"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/index"
)

type content struct {
	common
	textRules
	Paths  []pattern `yaml:"content,required" doc:"Files or globs. Symlinks are followed."`
	Match  string    `yaml:"match" enum:"all any none" doc:"How many of the files must meet the rules. The default is all."`
	Except []pattern `yaml:"except" doc:"Paths or globs to skip, with all that is beneath them."`

	literal bool // container-structure-test has no globs
}

func (c *content) subject() string { return list(c.Paths) }

func (c *content) Validate() error {
	if c.empty() {
		return errors.New("the content has no rule; give one, such as `contains` or `json`")
	}
	return needs("content", len(c.Paths))
}

func (c *content) files(e *evaluation) []*index.File {
	var files []*index.File
	excepted := e.nodes(c.Except)
	for _, p := range c.Paths {
		var named []*index.File
		glob := !c.literal && index.IsGlob(string(p))
		switch {
		case !glob:
			named = e.findExactly(p, "a file")
		case c.Match == "none":
			named = e.tree.Glob(string(p))
		default:
			named = e.find(p, "a file")
		}
		for _, name := range named {
			switch f, err := e.tree.Stat(name.Node.Path()); {
			case excepted.covers(name.Node):
			case err == nil && f.Type == index.Regular:
				files = append(files, f)
			case !glob:
				e.blame(name, "a file", describe(name))
			}
		}
	}
	return files
}

func (c *content) evaluate(e *evaluation) error {
	files := c.files(e)
	if len(files) == 0 && c.Match != "none" && e.result.Findings == nil && e.result.Error == "" {
		return fmt.Errorf("%s matches no regular file, so the check would prove nothing; correct it", c.subject())
	}
	breaches := make([][]breach, len(files))
	for i, f := range files {
		if err := e.read(f, func(data []byte) { breaches[i] = c.test(data) }); err != nil {
			return err
		}
	}
	e.then(func() {
		if c.Match == "any" && slices.ContainsFunc(breaches, func(b []breach) bool { return b == nil }) {
			return
		}
		which := "it "
		if c.Match == "any" {
			which = "it or another of the files "
		}
		for i, f := range files {
			if c.Match == "none" {
				if breaches[i] == nil {
					e.blame(f, "no file to meet the rules", "that this one does")
				}
				continue
			}
			for _, b := range breaches[i] {
				e.blame(f, which+b.expected, b.found)
			}
		}
	})
	return nil
}
