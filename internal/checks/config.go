package checks

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/leaks"
	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

type config struct {
	common
	Want struct {
		User        *string            `yaml:"user"`
		Entrypoint  *argv              `yaml:"entrypoint" doc:"[] stands for none."`
		Cmd         *argv              `yaml:"cmd" doc:"[] stands for none."`
		Env         map[string]setting `yaml:"env" doc:"Each variable's value, null for unset, or rules such as {contains: x}."`
		Labels      map[string]setting `yaml:"labels" doc:"Each label's value, null for unset, or rules."`
		Ports       []string           `yaml:"ports" doc:"The exact exposed ports, such as 8080 or 53/udp."`
		Volumes     []string           `yaml:"volumes" doc:"The exact volumes."`
		Workdir     *string            `yaml:"workdir"`
		Healthcheck *argv              `yaml:"healthcheck" doc:"The test as the config has it, such as [CMD, curl, …]. [] stands for none."`
		StopSignal  *string            `yaml:"stop_signal"`
		Platform    platform           `yaml:"platform"`
	} `yaml:"config,required" doc:"What the image's config must say. What is left out is not checked."`
}

// setting is what a variable or a label must be. Nil rules stand for unset.
type setting struct{ rules *textRules }

func (s *setting) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	switch n.Kind {
	case yamlfile.Null:
	case yamlfile.Map:
		d.Decode(key, n, &s.rules)
	default:
		s.rules = &textRules{}
		d.Decode(key, n, &s.rules.Equals)
	}
}

func (*setting) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.AnyScalar(), yamlfile.Schema{"type": "null"}, yamlfile.SchemaOf(textRules{}))
}

func (c *config) subject() string { return "" }

func (c *config) Validate() error {
	want := c.Want
	want.Env, want.Labels = nil, nil
	if reflect.ValueOf(want).IsZero() && len(c.Want.Env)+len(c.Want.Labels) == 0 {
		return errors.New("the config has no rule; give one, such as `user`")
	}
	return nil
}

func (c *config) evaluate(e *evaluation) error {
	have, want := e.Image.OCI().Config.Config, c.Want
	compare := func(name, want, have string) {
		if want != have {
			e.miss("", name+" "+want, have)
		}
	}
	text := func(name string, want *string, have string) {
		if want != nil {
			compare(name, fmt.Sprintf("%q", *want), fmt.Sprintf("%q", have))
		}
	}
	args := func(name string, want *argv, have []string) {
		if want != nil {
			compare(name, fmt.Sprintf("%q", *want), fmt.Sprintf("%q", have))
		}
	}
	text("user", want.User, have.User)
	text("workdir", want.Workdir, have.WorkingDir)
	text("stop signal", want.StopSignal, have.StopSignal)
	args("entrypoint", want.Entrypoint, have.Entrypoint)
	args("cmd", want.Cmd, have.Cmd)
	var test []string
	if have.Healthcheck != nil && !slices.Equal(have.Healthcheck.Test, []string{"NONE"}) {
		test = have.Healthcheck.Test
	}
	args("health check", want.Healthcheck, test)
	if want.Ports != nil {
		compare("ports", ports(want.Ports), ports(slices.Collect(maps.Keys(have.ExposedPorts))))
	}
	if want.Volumes != nil {
		compare("volumes", set(want.Volumes), set(slices.Collect(maps.Keys(have.Volumes))))
	}
	if want.Platform != "" {
		compare("platform", string(want.Platform), oci.FormatPlatform(e.Image.OCI().Platform()))
	}
	for _, name := range slices.Sorted(maps.Keys(want.Env)) {
		value, ok := e.Image.Env(name)
		want.Env[name].test(e, "variable", name, value, ok)
	}
	for _, name := range slices.Sorted(maps.Keys(want.Labels)) {
		value, ok := have.Labels[name]
		want.Labels[name].test(e, "label", name, value, ok)
	}
	return nil
}

func (s setting) test(e *evaluation, what, key, value string, isSet bool) {
	name := what + " " + key
	switch {
	case s.rules == nil && isSet:
		e.miss("", "no "+name, "it set") // what must not be there may be a secret
	case s.rules == nil:
	case !isSet:
		e.miss("", "the "+name, "it unset")
	default:
		for _, b := range s.rules.test([]byte(value)) {
			e.miss("", name+" "+b.expected, quote(leaks.RedactValue(key, value)))
		}
	}
}

func ports(given []string) string {
	full := slices.Clone(given)
	for i, port := range full {
		if !strings.Contains(port, "/") {
			full[i] += "/tcp"
		}
	}
	return set(full)
}

// wantStart adds rules about how the image starts. An empty text or a nil list adds none.
func (c *config) wantStart(user, workdir string, entrypoint, cmd *argv) {
	if user != "" {
		c.Want.User = &user
	}
	if workdir != "" {
		c.Want.Workdir = &workdir
	}
	c.Want.Entrypoint = entrypoint
	c.Want.Cmd = cmd
}
