package contract

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMistakesInAProbe(t *testing.T) {
	for check, want := range map[string]string{
		`run: [a], tmpfs: tmp`:                                       "not an absolute path",
		`run: [a], tmpfs: "/tmp/*"`:                                  "not an absolute path",
		`run: [a], tmpfs: "/tmp, /run"`:                              "write a list",
		`run: [a], tmpfs: "/tmp:size=1m"`:                            "write them as keys",
		`run: [a], tmpfs: [/tmp, /tmp/]`:                             "listed twice",
		`run: [a], tmpfs: /proc/sys`:                                 "the container runtime's own",
		`run: [a], tmpfs: {path: /tmp, uid: -1}`:                     "not an owner",
		`run: [a], entrypoint: sh -c`:                                "takes a list",
		`run: [a], exit: {one_of: [0, 256]}`:                         "not an exit code",
		`run: [a], read_only: true, tmpfs: /t, files: {/t/../x: y}`:  "cannot be written to a read-only root",
		`scenario: [{run: [a]}], entrypoint: [b]`:                    "no step starts the entrypoint",
		`scenario: [{stop: true}]`:                                   "put a `start` before it",
		`scenario: [{process: a}]`:                                   "put a `start` before it",
		`scenario: [{start: []}, {stop: false}]`:                     "does nothing",
		`scenario: [{start: []}, {process: "a, b", count: 0}]`:       "several names",
		`scenario: [{start: []}, {process: /bin/a, count: 0}]`:       "write a",
		`scenario: [{start: []}, {process: "a*", count: 0}]`:         "exact name",
		`scenario: [{start: []}, {process: a, count: {min: 0}}]`:     "any number of processes",
		`scenario: [{start: []}, {process: a, count: {min: -1}}]`:    "below 0",
		`scenario: [{start: []}, {process: a, count: 0, user: b}]`:   "no process is held to",
		`scenario: [{start: []}, {process: a, capabilities: [all]}]`: "listed by name",
		`scenario: [{absent: /a, scope: layers}]`:                    "has no layers",
		`scenario: [{absent: /a, when: {platform: linux/arm64}}]`:    "give it to the scenario",
		`scenario: [{tree: /a}]`:                                     "has no rule",
	} {
		_, err := Parse("c.yaml", []byte("version: 1\nchecks: [{"+check+"}]"))
		assert.ErrorContains(t, err, want, check)
	}
}

func TestStopSignals(t *testing.T) {
	for text, want := range map[string]int{"SIGTERM": 15, "quit": 3, "9": 9, "SIGWINCH": 28, "SIGSYS": 31, "RTMIN": 34, "SIGRTMIN+3": 37, "SIGRTMAX-1": 63} {
		number, err := signalNumber(text)
		require.NoError(t, err)
		assert.Equal(t, want, number, text)
	}
	for _, text := range []string{"SIGNONE", "0", "-", "65", "RTMAX+1"} {
		_, err := signalNumber(text)
		assert.Error(t, err, text)
	}
}
