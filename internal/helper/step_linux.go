package helper

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

// runStep runs a RUN and then prints the trailer. All goes to one stream, since an engine mixes two in any order.
func runStep(s Step, command []string) (int, error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}

	var trailer Trailer
	c, err := startStep(launchScript{Args: command, Env: s.environment()}, s.User, stdin)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		trailer = Trailer{Exit: exitCannotStart, Foreign: errors.Is(err, syscall.ENOEXEC)}
	} else {
		trailer = measureStep(c)
	}
	trailer.Ended = time.Now()
	fmt.Fprint(os.Stderr, trailer)

	// Dagger takes a code above 127 for a fault of its own. The trailer has the true one.
	return min(trailer.Exit, 127), nil
}

// environment gives the variables of the step's command.
func (s Step) environment() []string {
	if s.Env == nil {
		return os.Environ()
	}

	env := slices.Clone(s.Env)
	for _, name := range s.Inherit {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func startStep(script launchScript, user string, stdin *os.File) (*child, error) {
	if user == "" {
		return startAsIs(script, stdin)
	}
	if err := script.runAs(user); err != nil {
		return nil, err
	}

	l, err := newReaper().fork(false, stdin, os.Stderr, os.Stderr)
	if err != nil {
		return nil, err
	}
	return l.child, l.launch(script)
}

// startAsIs does without a launcher, which would start this program a second time for every step.
func startAsIs(script launchScript, stdin *os.File) (*child, error) {
	program, err := script.findProgram()
	if err != nil {
		return nil, err
	}

	c, err := newReaper().start(program, script.Args, &syscall.ProcAttr{
		Env:   script.Env,
		Files: []uintptr{stdin.Fd(), os.Stderr.Fd(), os.Stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, fmt.Errorf("exec %s: %w", program, err)
	}
	return c, nil
}

// measureStep waits for the command to end.
func measureStep(c *child) Trailer {
	<-c.done
	return Trailer{
		Exit:       c.exit,
		CPU:        time.Duration(c.usage.Utime.Nano() + c.usage.Stime.Nano()),
		PeakMemory: c.usage.Maxrss * 1024, // the kernel counts in KiB
	}
}
