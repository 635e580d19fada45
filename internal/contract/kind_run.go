package contract

import (
	"cmp"
	"slices"
	"strings"
)

// runCheck is a probe that runs one command in a new container.
type runCheck struct {
	common
	container
	process
	expectation
	Args       argv   `yaml:"run,required" doc:"The command, as a list. It is process 1, in place of the image's entrypoint. No shell is needed."`
	Entrypoint argv   `yaml:"entrypoint" doc:"A command to put before it."`
	Stdin      string `yaml:"stdin" doc:"A text for the command's standard input."`
}

// subject is on one line, even if the command has a script of several.
func (r *runCheck) subject() string {
	return strings.Join(strings.Fields(strings.Join(r.Args, " ")), " ")
}

func (r *runCheck) Validate() error { return cmp.Or(needs("run", len(r.Args)), r.validate()) }

func (r *runCheck) evaluate(e *evaluation) error {
	command := r.script(e, slices.Concat(r.Entrypoint, r.Args), r.Stdin)
	return r.perform(e, []action{runAction(command, r.expectation)})
}
