package checks

import (
	"errors"
	"path"
	"strings"

	"github.com/moby/buildkit/util/system"

	"github.com/layerproof/layerproof/internal/index"
)

type command struct {
	common
	Names    []bareName `yaml:"command,required" doc:"Names to look up on the image's PATH."`
	Resolves string     `yaml:"resolves" doc:"The executable that each must lead to, or none. The default is any."`
}

func (c *command) subject() string {
	if c.Resolves == "none" {
		return list(c.Names) + " not on PATH"
	}
	return list(c.Names)
}

func (c *command) Validate() error {
	if c.Resolves != "" && c.Resolves != "none" && !path.IsAbs(c.Resolves) {
		return errors.New("`resolves` takes an absolute path, or none")
	}
	if strings.Contains(list(c.Names), "/") {
		return errors.New("`command` takes names without a slash; for a path, use `path` or `access`")
	}
	return needs("command", len(c.Names))
}

// searchPath is the image's PATH, or else the one that container runtimes set.
func (e *evaluation) searchPath() string {
	if value, ok := e.Image.Env("PATH"); ok {
		return value
	}
	return system.DefaultPathEnvUnix
}

// lookPath gives the first executable of that name, and the name under which it was found.
func (e *evaluation) lookPath(name string) (program, link *index.File) {
	for dir := range strings.SplitSeq(e.searchPath(), ":") {
		if !path.IsAbs(dir) {
			dir = path.Join("/", e.Image.OCI().Config.Config.WorkingDir, dir)
		}
		if f, err := e.tree.Stat(dir + "/" + name); err == nil && f.Type == index.Regular && f.Mode&0o111 != 0 {
			link, _ := e.tree.Lstat(dir + "/" + name) // it was just followed
			return f, link
		}
	}
	return nil, nil
}

func (c *command) evaluate(e *evaluation) error {
	for _, given := range c.Names {
		name := string(given)
		switch program, link := e.lookPath(name); {
		case c.Resolves == "none":
			if program != nil {
				e.blame(link, "no "+name+" on PATH", "an executable")
			}
		case program == nil:
			e.miss("", name+" on PATH", "no executable of that name in "+e.searchPath())
		case c.Resolves != "":
			if want, _ := e.tree.Stat(c.Resolves); want != program {
				e.blame(link, name+" to resolve to "+c.Resolves, program.Node.Path())
			}
		}
	}
	return nil
}
