package helper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// The exit codes for a command that did not run, as `docker run` has them.
const (
	exitHelperFailed = 125
	exitCannotStart  = 127
)

// Main runs a verb and gives the exit code.
func Main(args []string) int {
	code, err := dispatch(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Name, err)
		return exitHelperFailed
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
			return decodeAndRun(args, serveMounts)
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

// decodeAndRun takes a verb, its script as JSON, and the command that it wraps.
func decodeAndRun[T any](args []string, run func(T, []string) (int, error)) (int, error) {
	var script T
	if err := json.Unmarshal([]byte(args[1]), &script); err != nil {
		return 0, err
	}
	return run(script, args[2:])
}

// redirect goes on with another verb, whose streams are files.
func redirect(r Redirect, args []string) (int, error) {
	inErr := openAs(r.In, syscall.O_RDONLY, syscall.Stdin)
	outErr := openAs(r.Out, syscall.O_WRONLY|syscall.O_CREAT, syscall.Stdout)
	if err := errors.Join(inErr, outErr); err != nil {
		return 0, err
	}
	return dispatch(args)
}
