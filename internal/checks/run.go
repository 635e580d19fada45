package checks

import (
	"cmp"
	"strings"
)

type run struct {
	common
	container
	process
	expectation
	Args  argv   `yaml:"run,required" doc:"The command, as a list. No shell is needed, and the entrypoint is bypassed."`
	Stdin string `yaml:"stdin"`
}

func (r *run) subject() string { return strings.Join(strings.Fields(strings.Join(r.Args, " ")), " ") }

func (r *run) Validate() error { return cmp.Or(needs("run", len(r.Args)), r.validate()) }

func (r *run) evaluate(e *evaluation) error {
	return r.perform(e, []act{runAct(r.script(e, r.Args, r.Stdin), r.expectation)})
}
