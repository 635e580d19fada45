package contract

import (
	"cmp"
	"slices"
	"strings"
)

type run struct {
	common
	container
	process
	expectation
	Args       argv   `yaml:"run,required" doc:"The command, as a list. It is process 1, in place of the image's entrypoint. No shell is needed."`
	Entrypoint argv   `yaml:"entrypoint" doc:"A command to put before it."`
	Stdin      string `yaml:"stdin"`
}

func (r *run) subject() string { return strings.Join(strings.Fields(strings.Join(r.Args, " ")), " ") }

func (r *run) Validate() error { return cmp.Or(needs("run", len(r.Args)), r.validate()) }

func (r *run) evaluate(e *evaluation) error {
	return r.perform(e, []act{runAct(r.script(e, slices.Concat(r.Entrypoint, r.Args), r.Stdin), r.expectation)})
}
