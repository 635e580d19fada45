package helper

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
)

// command is a process of a probe, with its streams. It begins as a launcher.
type command struct {
	*launcher
	stdin          *os.File
	stdout, stderr *capture
	user           string // uid:gid
	// alone is set for a process 1, with which every other writer to its streams ends.
	alone bool
}

// placement is the container that a new process gets. With neither field, it is the helper's own.
type placement struct {
	newContainer bool
	beside       *command
}

// fork gives a command that waits for its script.
func (p *prober) fork(where placement, outputLimit int) (*command, error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()

	c := &command{stdin: feed, alone: where.newContainer}
	c.stdout, err = newCapture(outputLimit)
	if err != nil {
		return nil, err
	}
	defer c.stdout.input.Close()

	c.stderr, err = newCapture(OutputCap)
	if err != nil {
		return nil, err
	}
	defer c.stderr.input.Close()

	return c, onOwnThread(func() (err error) {
		if where.beside != nil {
			if err := joinNamespaces(where.beside.pid); err != nil {
				return err
			}
		}
		if p.nested && !p.probe.Confinement.NoNetwork {
			allowLowPorts()
		}
		c.launcher, err = p.reaper.fork(where.newContainer, stdin, c.stdout.input, c.stderr.input)
		return err
	})
}

// joinNamespaces has the calling thread's children start in the container of a process.
func joinNamespaces(pid int) error {
	// Threads share their root folder, which a mount namespace changes.
	if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
		return err
	}

	// The mount namespace comes last, since it brings another /proc.
	for _, kind := range []string{"pid", "mnt"} {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil {
			return err
		}
		_, err = rawSyscall(native.setns, namespace.Fd(), 0, 0)
		namespace.Close()
		if err != nil {
			return fmt.Errorf("join the container's %s namespace: %w", kind, err)
		}
	}
	return nil
}

// script says how a process becomes the command.
func (p *prober) script(proc Process) (launchScript, error) {
	s := launchScript{
		Args: proc.Args, Env: proc.Env, Dir: proc.Dir,
		Drop: ^proc.Capabilities, NoNewPrivileges: proc.NoNewPrivileges, NoStdin: proc.Stdin == "",
	}

	if extra := proc.Capabilities &^ DefaultCapabilities; !p.nested && extra != 0 {
		return s, fmt.Errorf("the capability %s needs an engine that grants security.insecure; start buildkitd with --allow-insecure-entitlement security.insecure", extra.Names()[0])
	}
	if missing := proc.Required &^ availableCapabilities(); missing != 0 {
		return s, fmt.Errorf("the engine itself lacks the capability %s, so it cannot give it; use another engine, or remove it", missing.Names()[0])
	}

	if p.nested {
		s.Filter = p.probe.Filters[proc.Capabilities]
		if s.Filter == nil {
			return s, fmt.Errorf("no seccomp filter was given for %v", proc.Capabilities.Names())
		}
	}

	hostname, err := os.Hostname()
	if err != nil {
		return s, err
	}
	s.setDefault("HOSTNAME", hostname)
	err = s.runAs(proc.User)
	return s, err
}

// begin has the waiting launcher become the command, and feeds that its input.
func (c *command) begin(s launchScript, input string) error {
	c.user = fmt.Sprintf("%d:%d", s.Identity.UID, s.Identity.GID)
	go func() {
		defer c.stdin.Close()
		_, _ = c.stdin.WriteString(input) // a command need not read its input
	}()
	return c.launch(s)
}

// finish waits for the command, and kills it if it takes too long.
func (c *command) finish(timeout time.Duration) (timedOut bool) {
	select {
	case <-c.done:
		return false
	case <-time.After(timeout):
		c.kill()
		return true
	}
}

// outcome is the command's state, and its output so far.
func (c *command) outcome() Outcome {
	o := Outcome{User: c.user, Running: !c.exited()}
	if !o.Running {
		o.Exit = c.exit
		c.drain()
	}

	var outCut, errCut bool
	o.Stdout, outCut = c.stdout.snapshot()
	o.Stderr, errCut = c.stderr.snapshot()
	o.Truncated = outCut || errCut
	return o
}

// drain waits for the last output. A process left in the background holds the pipes open, so it may never end.
func (c *command) drain() {
	patience := 500 * time.Millisecond
	if c.alone {
		patience = 10 * time.Second
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	for _, stream := range []*capture{c.stdout, c.stderr} {
		select {
		case <-stream.ended:
		case <-ctx.Done():
		}
	}
}
