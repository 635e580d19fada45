package helper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// Main runs a verb and gives the exit code.
func Main(args []string) int {
	code, err := dispatch(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Name, err)
		return 125
	}
	return code
}

func dispatch(args []string) (int, error) {
	if len(args) == 1 && args[0] == VerbProbe {
		var p Probe
		if err := json.NewDecoder(os.Stdin).Decode(&p); err != nil {
			return 0, err
		}
		return 0, json.NewEncoder(os.Stdout).Encode(runProbe(p))
	}
	if len(args) >= 2 {
		switch args[0] {
		case VerbStep:
			return decodeAndRun(args, runStep)
		case VerbConfine:
			return decodeAndRun(args, confine)
		case VerbMounts:
			return decodeAndRun(args, tendMounts)
		case VerbRedirect:
			return decodeAndRun(args, redirect)
		case VerbTrust:
			return decodeAndRun(args, runTrusting)
		case verbLaunch:
			return decodeAndRun(args, launch)
		}
	}
	return 0, errors.New("this program is run by Layerproof, inside containers")
}

func decodeAndRun[T any](args []string, run func(T, []string) (int, error)) (int, error) {
	var script T
	if err := json.Unmarshal([]byte(args[1]), &script); err != nil {
		return 0, err
	}
	return run(script, args[2:])
}

func redirect(r Redirect, args []string) (int, error) {
	in, err := syscall.Open(r.In, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open %s: %w", r.In, err)
	}
	out, err := syscall.Open(r.Out, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return 0, fmt.Errorf("open %s: %w", r.Out, err)
	}
	if err := errors.Join(syscall.Dup3(in, 0, 0), syscall.Dup3(out, 1, 0)); err != nil {
		return 0, err
	}
	return dispatch(args)
}

// runStep runs a RUN and then prints the trailer. All goes to one stream, since an engine mixes two in any order.
func runStep(s Step, command []string) (int, error) {
	env := os.Environ()
	if s.Env != nil {
		env = s.Env
		for _, name := range s.Inherit {
			if value, ok := os.LookupEnv(name); ok {
				env = append(env, name+"="+value)
			}
		}
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	trailer := Trailer{Exit: 127}
	c, err := newReaper().spawn(Process{Args: command, Env: env, User: s.User}, 0, s.User != "", stdin, os.Stderr, os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		trailer.Foreign = errors.Is(err, syscall.ENOEXEC)
	} else {
		<-c.done
		trailer.Exit, trailer.PeakMemory = c.exit, c.usage.Maxrss*1024
		trailer.CPU = time.Duration(c.usage.Utime.Nano() + c.usage.Stime.Nano())
	}
	trailer.Ended = time.Now()
	fmt.Fprint(os.Stderr, trailer)
	// Dagger takes a code above 127 for a fault of its own. The trailer has the true one.
	return min(trailer.Exit, 127), nil
}
