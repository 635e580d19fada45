package contract

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/helper"
)

type runStep struct {
	process
	expectation
	Args  argv   `yaml:"run,required" doc:"A command that prepares or asserts something, as docker exec runs it."`
	Stdin string `yaml:"stdin" doc:"A text for the command's standard input."`
}

func (r *runStep) Validate() error { return needs("run", len(r.Args)) }

func (r *runStep) action(e *evaluation, s *scenarioCheck) (action, error) {
	command := r.within(s.process).script(e, r.Args, r.Stdin)

	// It is judged as a run check is, but runs beside the entrypoint instead of as process 1.
	a := runAction(command, r.expectation)
	a.Action = helper.Action{Exec: command}
	return a, nil
}

type startStep struct {
	process
	Args       argv `yaml:"start,required" doc:"Starts the image's entrypoint with these arguments, as docker run does. [] keeps the image's cmd."`
	Entrypoint argv `yaml:"entrypoint" doc:"Takes the place of the image's entrypoint and cmd. [] stands for none."`
}

// command follows Docker, where another entrypoint also does away with the image's cmd.
func (start *startStep) command(e *evaluation, s *scenarioCheck) []string {
	for _, entrypoint := range []argv{start.Entrypoint, s.Entrypoint} {
		if entrypoint != nil {
			return slices.Concat(entrypoint, start.Args)
		}
	}

	config := e.Image.OCI().Config.Config
	if len(start.Args) == 0 {
		return slices.Concat(config.Entrypoint, config.Cmd)
	}
	return slices.Concat(config.Entrypoint, start.Args)
}

func (start *startStep) action(e *evaluation, s *scenarioCheck) (action, error) {
	args := start.command(e, s)
	if len(args) == 0 {
		return action{}, errors.New("there is neither an entrypoint nor a cmd; give `start` a command")
	}

	return action{
		Action:   helper.Action{Start: start.within(s.process).script(e, args, "")},
		goal:     args[0] + " to start",
		evidence: func(o helper.Outcome) string { return "started " + args[0] + " as " + o.User },
	}, nil
}

// condition is what a wait step waits for.
type condition struct {
	Port int       `yaml:"port" doc:"The container listens on this port, and accepts connections on 127.0.0.1 or ::1."`
	URL  string    `yaml:"url" doc:"A URL answers with a 2xx status."`
	Log  *regex    `yaml:"log" doc:"What was started has printed a match of this pattern."`
	Exit *exitCode `yaml:"exit" doc:"What was started has ended with this code, or nonzero, or any."`
}

func (c *condition) Validate() error {
	given := slices.DeleteFunc([]bool{c.Port != 0, c.URL != "", c.Log != nil, c.Exit != nil}, func(set bool) bool { return !set })
	if len(given) != 1 {
		return errors.New("wait needs exactly one of `port`, `url`, `log` and `exit`")
	}

	if c.URL != "" && !isHTTPURL(c.URL) {
		return fmt.Errorf("%q is not a URL like http://127.0.0.1:8080/health", c.URL)
	}
	if c.Port < 0 || c.Port > 65535 {
		return fmt.Errorf("%d is not a port", c.Port)
	}
	return nil
}

func isHTTPURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && strings.HasPrefix(u.Scheme, "http")
}

func (c condition) String() string {
	switch {
	case c.Port != 0:
		return fmt.Sprintf("port %d to open", c.Port)
	case c.Log != nil:
		return "the log to match `" + c.Log.String() + "`"
	case c.Exit != nil:
		return "an exit"
	}
	return c.URL + " to answer"
}

type waitStep struct {
	Until   condition `yaml:"wait,required" doc:"What to wait for: exactly one of the keys below."`
	Timeout duration  `yaml:"timeout" doc:"How long to wait. The default is the scenario's timeout, or else 1m."`
}

func (w *waitStep) action(_ *evaluation, s *scenarioCheck) (action, error) {
	wait := &helper.Wait{Port: w.Until.Port, URL: w.Until.URL, Exit: w.Until.Exit != nil, Timeout: cmp.Or(w.Timeout, s.Timeout).orDefault()}
	if w.Until.Log != nil {
		wait.Log = w.Until.Log.String()
	}

	a := action{
		Action:   helper.Action{Wait: wait},
		goal:     fmt.Sprintf("%s within %s", w.Until, wait.Timeout),
		evidence: func(o helper.Outcome) string { return fmt.Sprintf("waited %s for %s", elapsed(o), w.Until) },
	}
	if wait.Exit {
		a.expect = &expectation{Exit: w.Until.Exit}
		a.evidence = func(o helper.Outcome) string { return fmt.Sprintf("waited %s for exit %d", elapsed(o), o.Exit) }
	}
	return a, nil
}

type signalStep struct {
	Signal string `yaml:"signal,required" enum:"HUP INT QUIT KILL USR1 USR2 TERM WINCH" doc:"Sent to process 1, which ignores a signal that it does not handle."`
}

func (s *signalStep) action(*evaluation, *scenarioCheck) (action, error) {
	number, err := signalNumber(s.Signal)
	return action{
		Action:   helper.Action{Signal: number},
		goal:     "a process to send " + s.Signal + " to",
		evidence: func(helper.Outcome) string { return "sent " + s.Signal },
	}, err
}

// linuxSignals has each at its number, whatever this program runs on.
var linuxSignals = strings.Fields(`- HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

// signalNumber reads what STOPSIGNAL takes: 3, QUIT, SIGQUIT or SIGRTMIN+3.
func signalNumber(text string) (int, error) {
	const firstRealTime, lastRealTime = 34, 64

	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if number := slices.Index(linuxSignals, name); number > 0 {
		return number, nil
	}

	base, offset := 0, name
	if rest, ok := strings.CutPrefix(name, "RTMIN"); ok {
		base, offset = firstRealTime, cmp.Or(rest, "0")
	} else if rest, ok := strings.CutPrefix(name, "RTMAX"); ok {
		base, offset = lastRealTime, cmp.Or(rest, "0")
	}
	number, err := strconv.Atoi(offset)
	if err != nil || base+number < 1 || base+number > lastRealTime {
		return 0, fmt.Errorf("%q is not a signal of Linux", text)
	}
	return base + number, nil
}

type stopStep struct {
	Stop    bool     `yaml:"stop,required" doc:"true sends the image's stop signal, as docker stop does, and fails if the entrypoint has to be killed."`
	Timeout duration `yaml:"timeout" doc:"How long the entrypoint has to exit. The default is Docker's 10s."`
}

func (s *stopStep) Validate() error {
	if !s.Stop {
		return errors.New("`stop: false` does nothing; remove the step")
	}
	return nil
}

func (s *stopStep) action(e *evaluation, _ *scenarioCheck) (action, error) {
	name := cmp.Or(e.Image.OCI().Config.Config.StopSignal, "SIGTERM")
	number, err := signalNumber(name)
	if err != nil {
		return action{}, fmt.Errorf("%w; correct the image's STOPSIGNAL", err)
	}

	stop := &helper.Stop{Signal: number, Timeout: cmp.Or(time.Duration(s.Timeout), 10*time.Second)}
	return action{
		Action:   helper.Action{Stop: stop},
		goal:     fmt.Sprintf("an exit within %s of %s", stop.Timeout, name),
		evidence: func(o helper.Outcome) string { return fmt.Sprintf("stopped by %s after %s", name, elapsed(o)) },
	}, nil
}

type restartStep struct {
	Restart bool `yaml:"restart,required" doc:"true kills every process, and starts the entrypoint again on the same files."`
}

func (r *restartStep) Validate() error {
	if !r.Restart {
		return errors.New("`restart: false` does nothing; remove the step")
	}
	return nil
}

func (*restartStep) action(*evaluation, *scenarioCheck) (action, error) {
	return action{
		Action:   helper.Action{Restart: true},
		goal:     "to kill the entrypoint and to start it again",
		evidence: func(helper.Outcome) string { return "restarted" },
	}, nil
}
