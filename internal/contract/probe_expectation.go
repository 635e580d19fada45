package contract

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// expectation is how a command must end.
type expectation struct {
	Exit   *exitCode  `yaml:"exit" doc:"The exit code, or nonzero, or any. The default is 0."`
	Stdout *textRules `yaml:"stdout" doc:"Rules for the standard output."`
	Stderr *textRules `yaml:"stderr" doc:"Rules for the standard error."`
}

// exitCode is the codes with which a command may end, as "0" or "0 or 143".
type exitCode string

const alternative = " or "

func (c *exitCode) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	var codes oneOf[oneExitCode]
	d.Decode(key, n, &codes)
	*c = exitCode(codes.String())
}

func (*exitCode) Schema() yamlfile.Schema { return new(oneOf[oneExitCode]).Schema() }

type oneExitCode string

func (c *oneExitCode) UnmarshalText(text []byte) error {
	*c = oneExitCode(text)
	if *c == "nonzero" || *c == "any" {
		return nil
	}

	n, err := strconv.ParseUint(string(text), 10, 8)
	if err != nil || fmt.Sprint(n) != string(text) {
		return fmt.Errorf("%q is not an exit code from 0 to 255, nonzero or any", text)
	}
	return nil
}

func (x expectation) exit() helper.ExitCode {
	if x.Exit == nil {
		return helper.ExitCode{"0"}
	}
	return strings.Split(string(*x.Exit), alternative)
}

// stream is an output of a command, with the rules for it.
type stream struct {
	name  string
	rules *textRules
	text  []byte
}

// streams gives the outputs that have rules.
func (x expectation) streams(o helper.Outcome) []stream {
	var streams []stream
	if x.Stdout != nil {
		streams = append(streams, stream{"stdout", x.Stdout, o.Stdout})
	}
	if x.Stderr != nil {
		streams = append(streams, stream{"stderr", x.Stderr, o.Stderr})
	}
	return streams
}

func (x expectation) test(o helper.Outcome) ([]breach, error) {
	var breaches []breach
	if want := x.exit(); !want.Allows(o.Exit) {
		breaches = append(breaches, breach{"exit code " + strings.Join(want, alternative), fmt.Sprint(o.Exit)})
	}

	for _, s := range x.streams(o) {
		broken := s.rules.test(s.text)
		if o.Truncated && (s.rules.needsAll() || broken != nil) {
			return nil, fmt.Errorf("the output is longer than the limit of %d MiB, so %s cannot be judged; have the command print less", helper.OutputCap>>20, s.name)
		}
		for _, b := range broken {
			breaches = append(breaches, breach{s.name + " " + b.expected, b.found})
		}
	}
	return breaches, nil
}

// outputRead is the part of the evidence that says how much output the rules were held to.
func (x expectation) outputRead(o helper.Outcome) string {
	var text string
	for _, s := range x.streams(o) {
		text += fmt.Sprintf(", %s of %s", units.Bytes(int64(len(s.text))), s.name)
	}
	return text
}
