package helper

import (
	"errors"
	"slices"
	"strconv"
	"time"
)

// Probe is what happens on one copy of an image's files.
//
// Where the engine grants all privileges, the helper is a small container runtime. Each entrypoint is process 1 of a
// PID namespace of its own, and other commands join it as `docker exec` does. Elsewhere the helper stays process 1
// itself, and imitates what it can.
type Probe struct {
	Confinement Confinement
	// Init puts a process before each entrypoint that passes on signals and reaps orphans.
	Init bool `json:",omitempty"`
	// Filters has a seccomp program for each set of capabilities that the actions use.
	Filters map[CapabilitySet][]byte `json:",omitempty"`
	Actions []Action
}

// Processes lists the commands that the probe runs or starts.
func (p Probe) Processes() []*Process {
	var processes []*Process
	for _, a := range p.Actions {
		processes = append(processes, a.Run, a.Exec, a.Start)
	}
	return slices.DeleteFunc(processes, func(p *Process) bool { return p == nil })
}

// Confinement is the network and the mounts of a probe. A privileged helper sets them up, and otherwise the engine does.
type Confinement struct {
	NoNetwork, ReadOnlyRoot bool
	Tmpfs                   []Tmpfs  `json:",omitempty"` // outer ones first
	Volumes                 []Volume `json:",omitempty"`
}

// Tmpfs is an empty folder in memory.
type Tmpfs struct {
	Path     string
	Size     int64 // 0 leaves it to the kernel
	Mode     uint32
	UID, GID int
	Exec     bool
}

// Volume is a folder that stays writable on a read-only root.
type Volume struct {
	Path    string
	InImage bool
}

// CannotNest begins the complaint of a helper whose privileges were not enough. It has run nothing of the probe.
const CannotNest = "cannot make a nested container"

// Action has exactly one of its fields set, beside Exit.
type Action struct {
	Exit  ExitCode `json:",omitempty"` // of Run or Exec
	Write *File    `json:",omitempty"`
	Run   *Process `json:",omitempty"` // as `docker run`, until it ends
	Exec  *Process `json:",omitempty"` // as `docker exec`
	Start *Process `json:",omitempty"` // as `docker run --detach`: the service, which the actions below are about

	Wait    *Wait `json:",omitempty"`
	Signal  int   `json:",omitempty"`
	Stop    *Stop `json:",omitempty"`
	Restart bool  `json:",omitempty"` // kill every process, and start the service again
	// Watch is a scenario's last action. It is unmet if a service has failed, and no action accounted for that.
	Watch bool `json:",omitempty"`

	List      []Selection `json:",omitempty"` // gives Outcome.Files
	Processes bool        `json:",omitempty"` // gives Outcome.Processes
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
	Args         []string
	Env          []string
	User, Dir    string
	Stdin        string
	Timeout      time.Duration
	Capabilities CapabilitySet
	// Required are the capabilities that were asked for by name. The others are given as far as the engine has them.
	Required        CapabilitySet
	NoNewPrivileges bool
}

// ExitCode is how a command must end. It lists alternatives, each a number, "nonzero" or "any". An empty list means any.
type ExitCode []string

// Allows reports whether a command may end with the code.
func (want ExitCode) Allows(code int) bool {
	return len(want) == 0 || slices.ContainsFunc(want, func(w string) bool {
		return w == "any" || w == "nonzero" && code != 0 || w == strconv.Itoa(code)
	})
}

// Wait holds until its one condition does.
type Wait struct {
	Port    int    // a listener of the container accepts a TCP connection on loopback
	URL     string // answers with a 2xx status
	Log     string // a pattern that the service's output matches
	Exit    bool   // the service has exited
	Timeout time.Duration
}

// Stop sends a signal, and kills the service if it has not ended in time.
type Stop struct {
	Signal  int
	Timeout time.Duration
}

// Outcome is what came of an action. A probe ends at the first one that has an Error or Unmet, that TimedOut, or
// whose Exit its action does not allow.
type Outcome struct {
	Exit           int
	Running        bool   // the service has not exited, so Exit means nothing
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
	// Imitated is set when the helper had no privileges, and so was process 1 itself.
	Imitated bool `json:",omitempty"`

	Files     []Entry       `json:",omitempty"`
	Processes []ProcessInfo `json:",omitempty"`
	// Passwd and Group are the container's files of those names, which give the users of Processes their names.
	Passwd, Group string `json:",omitempty"`
}

// ErrForeign explains an Outcome or a Trailer that is Foreign: the program is for another architecture.
var ErrForeign = errors.New("the engine's host cannot run this image's programs; build on a native runner, or install emulation there " +
	"with `docker run --privileged --rm tonistiigi/binfmt --install all` or Debian's qemu-user-static")

// OutputCap is how much of each stream a probe keeps.
const OutputCap = 1 << 20

// ProcessInfo is a living process of the container.
type ProcessInfo struct {
	PID  int
	Name string // the kernel's, which has 15 bytes at most
	// Program is the first argument.
	Program string
	// UIDs and GIDs are the real, effective and saved ones.
	UIDs, GIDs [3]uint32
	Permitted  CapabilitySet
}

// Selection is the files of the running container that a check needs.
type Selection struct {
	// Parts are the components of a path or a glob.
	Parts   []Part
	Beneath bool `json:",omitempty"` // with all that is beneath a match
	Content bool `json:",omitempty"` // with the content of the file that a match leads to
}

// Part matches its Name, and the names that match its Pattern if it has one. "**" matches any number of components.
type Part struct {
	Name    string
	Pattern string `json:",omitempty"`
}

// Entry is a file of the running container. Its path leads through no symlink.
type Entry struct {
	Path     string
	Mode     uint32 // as stat gives it, with the type
	UID, GID uint32
	Size     int64
	Link     string `json:",omitempty"`
	// Inode is set for a file with several names, and is the same for each.
	Inode string `json:",omitempty"`
	// Capability is the attribute security.capability.
	Capability []byte `json:",omitempty"`
	// Content is nil unless it was asked for.
	Content []byte
}

// ListingCap is how much content one listing may hold.
const ListingCap = 64 << 20
