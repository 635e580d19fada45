package helper

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// prober carries out a probe.
type prober struct {
	probe Probe
	// nested is set if the helper has the privileges to make containers.
	nested bool
	reaper *reaper
	// idle is the process 1 of a container that has no entrypoint yet. Commands that prepare for one run beside it.
	idle *command
	// services are the entrypoints that were started, the newest last.
	services []*service
	// hadEntrypoint is set once one has been started, so that the next one needs a fresh container.
	hadEntrypoint bool
	// needsCleanup is set until what an entrypoint left running is gone. A nested container needs none.
	needsCleanup bool
}

// serveProbe reads a probe from standard input, and writes its outcomes to standard output.
func serveProbe(nested bool) error {
	p := prober{nested: nested, reaper: newReaper()}
	if err := json.NewDecoder(os.Stdin).Decode(&p.probe); err != nil {
		return err
	}

	if nested {
		if err := p.prepareNested(); err != nil {
			return fmt.Errorf("%s: %w", CannotNest, err)
		}
		return json.NewEncoder(os.Stdout).Encode(p.run())
	}

	results, err := p.prepareImitation()
	if err != nil {
		return err
	}
	return json.NewEncoder(results).Encode(p.run())
}

func (p *prober) prepareNested() (err error) {
	if err := p.probe.Confinement.mountAll(); err != nil {
		return err
	}
	p.idle, err = p.fork(placement{newContainer: true}, OutputCap)
	return err
}

// prepareImitation readies the helper to be the process 1 that commands see. It gives the stream for the results,
// which is moved to where a write to /proc/1/fd/1 cannot spoil it.
func (p *prober) prepareImitation() (*os.File, error) {
	const setChildSubreaper = 36
	if err := errors.Join(p.probe.Confinement.finishMounts(), prctl(setChildSubreaper, 1)); err != nil {
		return nil, err
	}
	signal.Notify(make(chan os.Signal, 1)) // `kill 1` must not end the probe

	fd, err := rawSyscall(syscall.SYS_FCNTL, 1, syscall.F_DUPFD_CLOEXEC, 10)
	if err != nil {
		return nil, err
	}
	return os.NewFile(fd, "results"), showAsOwnStreams(nil, false)
}

// showAsOwnStreams makes /proc/1/fd/1 and /proc/1/fd/2 lead to the streams of a command, or with nil to nowhere.
func showAsOwnStreams(c *command, oneStream bool) error {
	stdout, stderr := os.DevNull, os.DevNull
	if c != nil {
		stdout = fmt.Sprintf("/proc/%d/fd/1", c.pid)
		stderr = fmt.Sprintf("/proc/%d/fd/2", c.pid)
	}
	if oneStream {
		stderr = stdout
	}
	return errors.Join(openAs(stdout, syscall.O_WRONLY, 1), openAs(stderr, syscall.O_WRONLY, 2))
}

// run carries out the actions, up to the first that goes wrong.
func (p *prober) run() []Outcome {
	outcomes := []Outcome{}
	for _, a := range p.probe.Actions {
		started := time.Now()
		o, err := p.do(a)
		o.Elapsed = time.Since(started)
		o.Imitated = !p.nested

		if failure, ok := errors.AsType[*startError](err); ok {
			o.Unmet = "it could not start: " + failure.Message
			o.Foreign = failure.Errno == syscall.ENOEXEC
		} else if err != nil {
			o.Error = err.Error()
		}

		outcomes = append(outcomes, o)
		if o.Error != "" || o.Unmet != "" || o.TimedOut || !a.Exit.Allows(o.Exit) {
			break
		}
	}
	return outcomes
}

func (p *prober) do(a Action) (Outcome, error) {
	p.clearEnded()

	switch {
	case a.Write != nil:
		return Outcome{}, a.Write.write()
	case a.Run != nil:
		return p.runEntrypoint(*a.Run)
	case a.Exec != nil:
		return p.exec(*a.Exec)
	case a.Start != nil:
		return p.start(*a.Start)
	case a.List != nil:
		return p.list(a.List)
	case len(p.services) == 0:
		return Outcome{}, errors.New("nothing has been started")
	case a.Wait != nil:
		return p.wait(*a.Wait)
	case a.Restart:
		return p.restart()
	case a.Watch:
		return p.watch(), nil
	case a.Processes:
		return p.processes(), nil
	case a.Stop != nil:
		return p.stop(*a.Stop)
	}
	return p.signal(syscall.Signal(a.Signal))
}

// running gives the newest service that has not exited, or nil.
func (p *prober) running() *service {
	for _, s := range slices.Backward(p.services) {
		if !s.exited() {
			return s
		}
	}
	return nil
}

// clearEnded ends what an entrypoint has left behind, which the kernel does only for a real process 1.
func (p *prober) clearEnded() {
	if p.needsCleanup && p.running() == nil {
		p.needsCleanup = false
		killDescendants()
		_ = showAsOwnStreams(nil, false) // if this fails, the streams' end is waited for a moment longer
	}
}

// startEntrypoint starts the first process of a container.
func (p *prober) startEntrypoint(proc Process, oneStream bool) (*command, error) {
	script, err := p.script(proc)
	if err != nil {
		return nil, err
	}
	script.OneStream = oneStream
	if p.probe.Init && p.nested {
		script.Self = true
		script.Args = append([]string{Name, verbInit}, script.Args...)
	}

	if p.hadEntrypoint && p.running() == nil {
		if err := p.probe.emptyTmpfs(); err != nil {
			return nil, err
		}
	}
	p.hadEntrypoint = true
	if proc.Dir != "" {
		_ = os.MkdirAll(proc.Dir, 0o755) // as Docker does; if it stays missing, the start says so
	}

	c, err := p.firstProcess(oneStream)
	if err != nil {
		return nil, err
	}
	return c, c.begin(script, proc.Stdin)
}

// firstProcess gives the process that is to become an entrypoint: the idle one, or else a new one.
func (p *prober) firstProcess(oneStream bool) (*command, error) {
	if c := p.idle; c != nil {
		p.idle = nil
		return c, nil
	}

	c, err := p.fork(placement{newContainer: p.nested}, OutputCap)
	if err != nil || p.nested {
		return c, err
	}
	p.needsCleanup = true
	return c, showAsOwnStreams(c, oneStream)
}

func (p *prober) runEntrypoint(proc Process) (Outcome, error) {
	c, err := p.startEntrypoint(proc, false)
	if err != nil {
		return Outcome{}, err
	}

	timedOut := c.finish(proc.Timeout)
	p.clearEnded()
	o := c.outcome()
	o.TimedOut = timedOut
	return o, nil
}

// forkInside gives a process in the running container, or else in an idle one.
func (p *prober) forkInside(outputLimit int) (*command, error) {
	if !p.nested {
		return p.fork(placement{}, outputLimit)
	}

	if s := p.running(); s != nil {
		c, err := p.fork(placement{beside: s.command}, outputLimit)
		if err == nil || !s.endsWithin(time.Second) {
			return c, err
		}
		return p.forkInside(outputLimit) // the container was just ending
	}

	if p.idle == nil {
		idle, err := p.fork(placement{newContainer: true}, OutputCap)
		if err != nil {
			return nil, err
		}
		p.idle = idle
	}
	return p.fork(placement{beside: p.idle}, outputLimit)
}

func (p *prober) exec(proc Process) (Outcome, error) {
	script, err := p.script(proc)
	if err != nil {
		return Outcome{}, err
	}
	return p.runInside(script, proc, OutputCap)
}

func (p *prober) runInside(script launchScript, proc Process, outputLimit int) (Outcome, error) {
	c, err := p.forkInside(outputLimit)
	if err != nil {
		return Outcome{}, err
	}

	s := p.running()
	err = c.begin(script, proc.Stdin)
	if _, refused := errors.AsType[*startError](err); refused {
		return Outcome{}, err
	}
	timedOut := c.finish(proc.Timeout)
	o := c.outcome()
	o.TimedOut = timedOut

	// A command that was cut short has proved nothing, even where it was meant to fail.
	const killed = 128 + int(syscall.SIGKILL)
	if p.nested && s != nil && !timedOut && o.Exit == killed && s.endsWithin(time.Second) {
		o.Unmet = fmt.Sprintf("the entrypoint exited with code %d meanwhile, which ended the container", s.exit)
		return o, nil
	}
	return o, err
}

// list runs inside the container, whose /proc is not the helper's.
func (p *prober) list(selections []Selection) (Outcome, error) {
	request, err := json.Marshal(selections)
	if err != nil {
		return Outcome{}, err
	}
	proc := Process{Args: []string{Name, verbList}, Stdin: string(request), Capabilities: DefaultCapabilities, Timeout: 10 * time.Minute}
	script, err := p.script(proc)
	if err != nil {
		return Outcome{}, err
	}
	script.Self = true

	ran, err := p.runInside(script, proc, math.MaxInt)
	if err != nil || ran.TimedOut || ran.Unmet != "" {
		return Outcome{TimedOut: ran.TimedOut, Unmet: ran.Unmet}, err
	}
	if ran.Exit != 0 {
		return Outcome{}, fmt.Errorf("listing the container's files ended with code %d: %s", ran.Exit, ran.Stderr)
	}

	var o Outcome
	err = json.Unmarshal(ran.Stdout, &o)
	return o, err
}
