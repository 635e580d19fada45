package contract

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
)

// commandCheck says which commands are on the image's PATH, and where they lead.
type commandCheck struct {
	common
	Names    []bareName    `yaml:"command,required" doc:"Names to look up on the image's PATH."`
	Resolves oneOf[string] `yaml:"resolves" doc:"The executable that each must lead to, or none. The default is any."`
}

func (c *commandCheck) forbids() bool { return slices.Equal(c.Resolves, []string{"none"}) }

func (c *commandCheck) subject() string {
	if c.forbids() {
		return list(c.Names) + " not on PATH"
	}
	return list(c.Names)
}

func (c *commandCheck) Validate() error {
	for _, target := range c.Resolves {
		if target != "none" && !path.IsAbs(target) {
			return errors.New("`resolves` takes an absolute path, or none")
		}
	}

	for _, name := range c.Names {
		if strings.Contains(string(name), "/") {
			return errors.New("`command` takes names without a slash; for a path, use `path` or `access`")
		}
		if name.isGlob() {
			return fmt.Errorf("`command` takes names, and %q is a glob; list the names, or use `absent` or `path` with \"**/bin/%s\"", name, name)
		}
	}
	return needs("command", len(c.Names))
}

func (c *commandCheck) evaluate(e *evaluation) error {
	var missing []bareName
	for _, name := range c.Names {
		program, link := lookPath(e.Image, string(name))
		if program == nil {
			missing = append(missing, name)
		} else {
			e.saw("%s is %s", name, program.Node.Path())
		}
		c.test(e, string(name), program, link)
	}

	if missing != nil {
		e.saw("no %s in %s", oneOf[bareName](missing), searchPath(e.Image))
	}
	return nil
}

// checkNoLookalike refuses to find a command missing while PATH has one that resembles it.
func (e *evaluation) checkNoLookalike(name bareName) error {
	for dir := range strings.SplitSeq(searchPath(e.Image), ":") {
		for _, f := range e.tree.Glob(index.Quote(absolutePath(e.Image, dir)) + "/*") {
			if !name.resembles(f.Node.Name()) {
				continue
			}
			if program, _ := lookPath(e.Image, f.Node.Name()); program != nil {
				return errResembles(name, f.Node.Name())
			}
		}
	}
	return nil
}

func (c *commandCheck) test(e *evaluation, name string, program, link *index.File) {
	leadsThere := func(target string) bool {
		want, _ := e.tree.Stat(target)
		return target != "none" && want == program
	}

	switch {
	case program == nil && slices.Contains(c.Resolves, "none"):
		e.abort(e.checkNoLookalike(bareName(name)))
	case program == nil:
		e.miss("", name+" on PATH", "no executable of that name in "+searchPath(e.Image))
	case c.forbids():
		e.blame(link, "no "+name+" on PATH", "an executable")
	case !c.Resolves.allows(leadsThere):
		e.blame(link, name+" to resolve to "+c.Resolves.String(), program.Node.Path())
	}
}
