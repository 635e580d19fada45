// Package helper is the static program that Layerproof mounts into containers. It runs probes, wraps RUN steps, and
// saves and restores cache mounts. So an image needs no shell, and an engine needs only to run one program.
//
// The program is told what to do by a verb and a script, which is one of this package's structs as JSON. The files
// without a suffix define the scripts and their results, which Layerproof uses on any system. The _linux files are the
// program itself, starting at Main.
//
// It uses the standard library alone, because a binary without a prebuilt helper compiles one from the embedded source.
package helper

import (
	"embed"
	"encoding/json"
	"strings"
	"time"
)

// Source is this package and what it imports, from which package executable can compile the program.
//
//go:embed *.go account/*.go main/*.go
var Source embed.FS

// Name is the file name under which the helper is mounted.
const Name = "layerproof-helper"

// The first argument of the helper. The verbs take their JSON as the second argument, followed by the command that
// they wrap, if any. A Probe is the exception, and is read from standard input.
const (
	VerbProbe    = "probe"
	VerbNest     = "nest" // VerbProbe for a helper that starts with all privileges
	VerbStep     = "step"
	VerbConfine  = "confine"
	VerbMounts   = "mounts"
	VerbRedirect = "redirect"
)

// The verbs with which the helper starts a copy of itself.
const (
	verbNestedProbe = "nested-probe"
	verbLaunch      = "launch"
	verbInit        = "init"
	verbList        = "list"
)

// Args gives the arguments for a verb that wraps a command.
func Args(verb string, script any, command ...string) []string {
	data, _ := json.Marshal(script) // plain data cannot fail
	return append([]string{verb, string(data)}, command...)
}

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

// Offline wraps a RUN that must have no network, on an engine that cannot take it away. The helper starts with all
// privileges, leaves the network, and then gives up what an ordinary container lacks.
type Offline struct {
	// Filter is the seccomp program that the engine would have applied.
	Filter []byte
}

// Redirect puts files in place of standard input and output, for an engine that has no streams.
type Redirect struct {
	In, Out string
	// Nonce keeps the engine from answering out of its cache.
	Nonce string
}

// Trailer is the last line that a wrapped step prints. It is how the step's figures get out of the engine.
type Trailer struct {
	Exit       int
	Ended      time.Time
	CPU        time.Duration
	PeakMemory int64
	// Foreign is set when the kernel did not know how to run the program.
	Foreign bool `json:",omitempty"`
}

const trailerPrefix = "\n" + Name + ": "

// String gives the trailer as it stands in a log.
func (t Trailer) String() string {
	data, _ := json.Marshal(t) // plain data cannot fail
	return trailerPrefix + string(data) + "\n"
}

// CutTrailer takes the trailer out of a step's log. The trailer is nil if the step did not get to print one.
func CutTrailer(log string) (string, *Trailer) {
	start := strings.LastIndex(log, trailerPrefix)
	if start < 0 {
		return log, nil
	}
	line, rest, _ := strings.Cut(log[start+len(trailerPrefix):], "\n")

	var t Trailer
	if err := json.Unmarshal([]byte(line), &t); err != nil {
		return log, nil
	}
	return log[:start] + rest, &t
}

// Mounts is a job on the cache mounts at Dirs.
type Mounts struct {
	Do   MountJob
	Dirs []string
}

// MountJob is something to do with cache mounts.
type MountJob string

// The jobs. Pack and Unpack take one folder in Dirs.
const (
	Measure MountJob = "measure" // prints a JSON array, with the bytes in each folder
	Open    MountJob = "open"    // lets any user write
	Clear   MountJob = "clear"   // empties the folders
	Pack    MountJob = "pack"    // prints a tar stream
	Unpack  MountJob = "unpack"  // reads a tar stream
)
