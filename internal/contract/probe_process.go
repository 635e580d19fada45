package contract

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
)

// process has the settings of a command.
type process struct {
	User            string            `yaml:"user" doc:"user or user:group. The default is the image's."`
	Env             map[string]string `yaml:"env" doc:"Variables to add to the image's."`
	Workdir         string            `yaml:"workdir" doc:"The working folder. The default is the image's."`
	Timeout         duration          `yaml:"timeout" doc:"How long it may take. The default is 1m."`
	DropCaps        []capability      `yaml:"drop_capabilities" doc:"Capabilities to drop, or all."`
	AddCaps         []capability      `yaml:"add_capabilities" doc:"Capabilities to add, or all. One that Docker does not give by default needs --allow security.insecure."`
	NoNewPrivileges bool              `yaml:"no_new_privileges" doc:"true keeps a setuid program from gaining privileges."`
}

// within fills in what a step leaves to its scenario.
func (p process) within(outer process) process {
	env := map[string]string{}
	maps.Copy(env, outer.Env)
	maps.Copy(env, p.Env)

	// A step can drop what its scenario adds.
	inherited := slices.DeleteFunc(slices.Clone(outer.AddCaps), func(c capability) bool {
		return slices.Contains(p.DropCaps, c) || slices.Contains(p.DropCaps, allCapabilities)
	})

	return process{
		User:            cmp.Or(p.User, outer.User),
		Env:             env,
		Workdir:         cmp.Or(p.Workdir, outer.Workdir),
		Timeout:         cmp.Or(p.Timeout, outer.Timeout),
		DropCaps:        slices.Concat(outer.DropCaps, p.DropCaps),
		AddCaps:         slices.Concat(inherited, p.AddCaps),
		NoNewPrivileges: p.NoNewPrivileges || outer.NoNewPrivileges,
	}
}

// capabilities follows Docker: a name outweighs `all`, and otherwise adding outweighs dropping.
func (p process) capabilities() helper.CapabilitySet {
	added, dropped := namedCapabilities(p.AddCaps), namedCapabilities(p.DropCaps)
	switch {
	case slices.Contains(p.AddCaps, allCapabilities):
		return helper.AllCapabilities &^ dropped
	case slices.Contains(p.DropCaps, allCapabilities):
		return added
	}
	return helper.DefaultCapabilities&^dropped | added
}

func namedCapabilities(list []capability) helper.CapabilitySet {
	var set helper.CapabilitySet
	for _, c := range list {
		if c != allCapabilities {
			set |= 1 << c
		}
	}
	return set
}

// environment is the image's, as a container runtime would give it.
func (e *evaluation) environment() map[string]string {
	env := map[string]string{"PATH": searchPath(e.Image)}
	for _, kv := range e.Image.OCI().Config.Config.Env {
		name, value, _ := strings.Cut(kv, "=")
		env[name] = value
	}
	return env
}

// script gives the helper's form of a command, with the image's settings where p has none.
func (p process) script(e *evaluation, args []string, stdin string) *helper.Process {
	config := e.Image.OCI().Config.Config
	p = p.within(process{User: config.User, Workdir: config.WorkingDir, Env: e.environment()})

	script := &helper.Process{
		Args:            args,
		User:            p.User,
		Dir:             p.Workdir,
		Stdin:           stdin,
		Timeout:         p.Timeout.orDefault(),
		Capabilities:    p.capabilities(),
		Required:        namedCapabilities(p.AddCaps) & p.capabilities(),
		NoNewPrivileges: p.NoNewPrivileges,
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		script.Env = append(script.Env, name+"="+p.Env[name])
	}
	return script
}
