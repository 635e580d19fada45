package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// configCheck is about the image's config: its user, entrypoint, variables and so on.
type configCheck struct {
	common
	Want struct {
		User        oneOf[imageUser]   `yaml:"user" doc:"The user, spelt as the config has it."`
		Entrypoint  oneOf[argv]        `yaml:"entrypoint" doc:"The entrypoint, as a list. [] stands for none."`
		Cmd         oneOf[argv]        `yaml:"cmd" doc:"The cmd, as a list. [] stands for none."`
		Env         map[string]setting `yaml:"env" doc:"Each variable's value, null for unset, or rules such as {contains: x}."`
		Labels      map[string]setting `yaml:"labels" doc:"Each label's value, null for unset, or rules."`
		Ports       oneOf[[]string]    `yaml:"ports" doc:"The exact exposed ports, such as 8080 or 53/udp."`
		Volumes     oneOf[[]string]    `yaml:"volumes" doc:"The exact volumes."`
		Workdir     oneOf[string]      `yaml:"workdir" doc:"The working folder."`
		Healthcheck oneOf[argv]        `yaml:"healthcheck" doc:"The test as the config has it, such as [CMD, curl, …]. [] stands for none."`
		StopSignal  oneOf[string]      `yaml:"stop_signal" doc:"The stop signal, spelt as the config has it."`
		Platform    oneOf[platform]    `yaml:"platform" doc:"The image's own platform, such as linux/arm64."`
	} `yaml:"config,required" doc:"What the image's config must say. What is left out is not checked."`
}

// imageUser is the user of an image's config. The empty one is root, so an empty variable must not stand for it.
type imageUser string

func (u *imageUser) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if variable := emptyVariable(d, n.Text); variable != "" {
		d.Errorf(n.Line, "%s: %s is empty, which would mean root; give it a value", key, variable)
		return
	}
	d.Decode(key, n, (*string)(u))
}

func (u imageUser) String() string { return strconv.Quote(string(u)) }

func (c *configCheck) subject() string { return "" }

func (c *configCheck) Validate() error {
	want := c.Want
	want.Env, want.Labels = nil, nil
	if reflect.ValueOf(want).IsZero() && len(c.Want.Env)+len(c.Want.Labels) == 0 {
		return errors.New("the config has no rule; give one, such as `user`")
	}
	return cmp.Or(checkUnsetNames("env", c.Want.Env), checkUnsetNames("labels", c.Want.Labels))
}

func (c *configCheck) evaluate(e *evaluation) error {
	have, want := e.Image.OCI().Config.Config, c.Want

	var healthcheck []string
	if have.Healthcheck != nil && !slices.Equal(have.Healthcheck.Test, []string{"NONE"}) {
		healthcheck = have.Healthcheck.Test
	}

	// Both sides are compared in the form in which a finding shows them.
	compare := func(name string, want oneOf[string], have string) {
		if want == nil {
			return
		}
		e.saw("%s %s", name, have)
		if !is(want, have) {
			e.miss("", name+" "+want.String(), have)
		}
	}
	compare("user", convert(want.User, imageUser.String), strconv.Quote(have.User))
	compare("workdir", convert(want.Workdir, strconv.Quote), strconv.Quote(have.WorkingDir))
	compare("stop signal", convert(want.StopSignal, strconv.Quote), strconv.Quote(have.StopSignal))
	compare("entrypoint", convert(want.Entrypoint, quoteArgs), quoteArgs(have.Entrypoint))
	compare("cmd", convert(want.Cmd, quoteArgs), quoteArgs(have.Cmd))
	compare("health check", convert(want.Healthcheck, quoteArgs), quoteArgs(healthcheck))
	compare("ports", convert(want.Ports, ports), ports(slices.Collect(maps.Keys(have.ExposedPorts))))
	compare("volumes", convert(want.Volumes, set), set(slices.Collect(maps.Keys(have.Volumes))))
	compare("platform", convert(want.Platform, platform.String), oci.FormatPlatform(e.Image.OCI().Platform()))

	env := map[string]string{}
	for _, assignment := range have.Env {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
	e.testSettings("variable", want.Env, env)
	e.testSettings("label", want.Labels, have.Labels)
	return nil
}

func quoteArgs(args argv) string { return fmt.Sprintf("%q", args) }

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
func (c *configCheck) wantStart(user, workdir string, entrypoint, cmd *argv) {
	if user != "" {
		c.Want.User = oneOf[imageUser]{imageUser(user)}
	}
	if workdir != "" {
		c.Want.Workdir = oneOf[string]{workdir}
	}
	if entrypoint != nil {
		c.Want.Entrypoint = oneOf[argv]{*entrypoint}
	}
	if cmd != nil {
		c.Want.Cmd = oneOf[argv]{*cmd}
	}
}
