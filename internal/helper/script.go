// Package helper is the static program that Layerproof mounts into containers. It runs probes, measures RUN steps and
// tends cache mounts, so that an image needs no shell and an engine needs only "run this".
//
// It uses the standard library alone, because a binary without a prebuilt helper compiles one from the embedded source.
package helper

import (
	"embed"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// Source is this package and what it imports.
//
//go:embed *.go account/*.go main/*.go
var Source embed.FS

// Name is the file name under which the helper is mounted.
const Name = "layerproof-helper"

// The first argument of the helper. A Probe is read from standard input. The other verbs take their
// JSON as the second argument, followed by the command that they wrap, if any.
const (
	VerbProbe    = "probe"
	VerbStep     = "step"
	VerbConfine  = "confine"
	VerbMounts   = "mounts"
	VerbRedirect = "redirect"
	verbLaunch   = "launch"
)

// Args gives the arguments for a verb that wraps a command.
func Args(verb string, script any, command ...string) []string {
	data, _ := json.Marshal(script) // plain data cannot fail
	return append([]string{verb, string(data)}, command...)
}

// Probe is what happens in one container.
type Probe struct {
	Actions []Action
}

// Action has exactly one of its fields set, beside Exit.
type Action struct {
	Exit    ExitCode `json:",omitempty"`
	Write   *File    `json:",omitempty"`
	Run     *Process `json:",omitempty"`
	Start   *Process `json:",omitempty"` // the service, which the actions below are about
	Wait    *Wait    `json:",omitempty"`
	Signal  int      `json:",omitempty"`
	Restart bool     `json:",omitempty"` // kill every process, and start the service again
}

// File is a file, a folder or a symlink to bring into the container.
type File struct {
	Path, Owner string
	Mode        uint32
	Content     []byte
	Folder      bool   `json:",omitempty"`
	Link        string `json:",omitempty"`
}

// Process is a command, and the conditions under which it runs.
type Process struct {
	Args            []string
	Env             []string
	User, Dir       string
	Stdin           string
	Timeout         time.Duration
	Capabilities    CapabilitySet
	NoNewPrivileges bool
}

// ExitCode is how a command must end: a number, "nonzero", or "any", which the empty string means too.
type ExitCode string

// Allows reports whether a command may end with the code.
func (want ExitCode) Allows(code int) bool {
	return want == "" || want == "any" || want == "nonzero" && code != 0 || string(want) == strconv.Itoa(code)
}

// Wait holds until its one condition does.
type Wait struct {
	Address string // accepts a TCP connection
	URL     string // answers with a 2xx status
	Log     string // a pattern that the service's output matches
	Exit    bool   // the service has exited
	Timeout time.Duration
}

// Outcome is what came of an action. A probe ends at the first one that has an Error or Unmet, that TimedOut, or
// whose Exit its action does not allow.
type Outcome struct {
	Exit           int
	User           string // uid:gid of what was run or started
	Stdout, Stderr []byte // for the service, Stdout has both
	Truncated      bool
	TimedOut       bool
	Elapsed        time.Duration
	// Unmet says how the image fell short: a command that does not start, or a service that exited.
	Unmet string
	// Error says why the action could not be carried out.
	Error string
	// Foreign is set when the kernel did not know how to run the program.
	Foreign bool
}

// OutputCap is how much of each stream a probe keeps.
const OutputCap = 1 << 20

// Step wraps a RUN.
type Step struct {
	// Env, if set, replaces the environment, except for the variables that Inherit names.
	Env     []string `json:",omitempty"`
	Inherit []string `json:",omitempty"`
	// User, if set, is who to switch to.
	User string `json:",omitempty"`
	// Salt changes the engine's cache key, and nothing else.
	Salt string `json:",omitempty"`
}

// Confinement is what an engine without such options asks of the helper, which it then starts with all privileges.
type Confinement struct {
	NoNetwork, ReadOnlyRoot bool
}

// Redirect puts files in place of standard input and output, for an engine that has no streams.
type Redirect struct {
	In, Out string
	// Nonce keeps the engine from answering out of its cache.
	Nonce string
}

// Trailer is the last line that a wrapped step prints.
type Trailer struct {
	Exit       int
	Ended      time.Time
	CPU        time.Duration
	PeakMemory int64
	Foreign    bool `json:",omitempty"`
}

const trailerPrefix = "\n" + Name + ": "

// String gives the trailer as it stands in a log.
func (t Trailer) String() string {
	data, _ := json.Marshal(t) // plain data cannot fail
	return trailerPrefix + string(data) + "\n"
}

// CutTrailer takes the trailer out of a step's log. The trailer is nil if the step did not get to print one.
func CutTrailer(log string) (string, *Trailer) {
	i := strings.LastIndex(log, trailerPrefix)
	if i < 0 {
		return log, nil
	}
	line, rest, _ := strings.Cut(log[i+len(trailerPrefix):], "\n")
	var t Trailer
	if json.Unmarshal([]byte(line), &t) != nil {
		return log, nil
	}
	return log[:i] + rest, &t
}

// Mounts is a job on the cache mounts at Dirs.
type Mounts struct {
	Do   MountJob
	Dirs []string
}

// MountJob is something to do with cache mounts.
type MountJob string

// The jobs. Open lets any user write. Measure prints a JSON array of byte counts. Pack and Unpack use a tar stream, of the one folder in Dirs.
const (
	Measure MountJob = "measure"
	Open    MountJob = "open"
	Clear   MountJob = "clear"
	Pack    MountJob = "pack"
	Unpack  MountJob = "unpack"
)
