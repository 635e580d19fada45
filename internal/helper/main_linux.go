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
	if len(args) == 1 {
		switch args[0] {
		case VerbProbe, verbNestedProbe:
			return 0, serveProbe(args[0] == verbNestedProbe)
		case verbList:
			return 0, serveListing()
		}
	}
	if len(args) >= 2 {
		switch args[0] {
		case VerbStep:
			return decodeAndRun(args, runStep)
		case VerbNest:
			return decodeAndRun(args, nest)
		case verbInit:
			return runInit(args[1:])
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
	if err := errors.Join(openAs(r.In, syscall.O_RDONLY, 0), openAs(r.Out, syscall.O_WRONLY|syscall.O_CREAT, 1)); err != nil {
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
	c, err := startStep(launchScript{Args: command, Env: env}, s.User, stdin)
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

func startStep(script launchScript, user string, stdin *os.File) (*child, error) {
	if user != "" {
		if err := script.runAs(user); err != nil {
			return nil, err
		}
	}

	l, err := newReaper().fork(false, stdin, os.Stderr, os.Stderr)
	if err != nil {
		return nil, err
	}
	return l.child, l.launch(script)
}
