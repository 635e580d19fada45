package helper

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A step's arguments are part of its cache key, so a change in them has every user's steps run again.
func TestArgs(t *testing.T) {
	assert.Equal(t, []string{"step", `{}`, "sh", "-c", "true"}, Args(VerbStep, Step{}, "sh", "-c", "true"))
	assert.Equal(t, []string{"step", `{"Env":["A=1"],"Salt":"x"}`}, Args(VerbStep, Step{Env: []string{"A=1"}, Salt: "x"}))
	assert.Equal(t, []string{"trust", `{"Extra":"/ca","Dir":"/d"}`, "true"}, Args(VerbTrust, Trust{Extra: "/ca", Dir: "/d"}, "true"))
}

func TestCutTrailer(t *testing.T) {
	trailer := Trailer{Exit: 3, Ended: time.Unix(1700000000, 0).UTC(), CPU: time.Second, PeakMemory: 1 << 20}
	inner := Trailer{}.String()
	cutOff := trailer.String()[:40]

	for _, test := range []struct {
		name, log, wantLog string
		want               *Trailer
	}{
		{"no trailer", "one\n", "one\n", nil},
		{"nothing else", trailer.String(), "", &trailer},
		{"after a whole line", "one\n" + trailer.String(), "one\n", &trailer},
		{"after half a line", "one" + trailer.String(), "one", &trailer},
		{"before a background process's output", "one\n" + trailer.String() + "late\n", "one\nlate\n", &trailer},
		{"after one that the step printed", inner + trailer.String(), inner, &trailer},
		{"cut off", "one" + cutOff, "one" + cutOff, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			log, got := CutTrailer(test.log)
			assert.Equal(t, test.wantLog, log)
			assert.Equal(t, test.want, got)
		})
	}
}

func TestExitCodeAllows(t *testing.T) {
	for _, test := range []struct {
		codes            ExitCode
		allowed, refused []int
	}{
		{nil, []int{0, 1, 137}, nil},
		{ExitCode{"any"}, []int{0, 1, 137}, nil},
		{ExitCode{"0"}, []int{0}, []int{1, 10}},
		{ExitCode{"nonzero"}, []int{1, 255}, []int{0}},
		{ExitCode{"0", "143"}, []int{0, 143}, []int{1, 14, 137}},
	} {
		for _, code := range test.allowed {
			assert.True(t, test.codes.Allows(code), "%v refuses %d", test.codes, code)
		}
		for _, code := range test.refused {
			assert.False(t, test.codes.Allows(code), "%v allows %d", test.codes, code)
		}
	}
}

func TestAProbeListsItsCommandsInOrder(t *testing.T) {
	start, exec, run := &Process{User: "start"}, &Process{User: "exec"}, &Process{User: "run"}
	probe := Probe{Actions: []Action{{Write: &File{}}, {Start: start}, {Wait: &Wait{}}, {Exec: exec}, {Run: run}}}

	assert.Equal(t, []*Process{start, exec, run}, probe.Processes())
}
