package helper

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// runInit is the process 1 of `docker run --init`. It passes signals on to its command, reaps orphans, and ends as
// the command does.
func runInit(command []string) (int, error) {
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")

	signals := make(chan os.Signal, 64)
	signal.Notify(signals)

	c, err := startUnderInit(command)
	if err != nil {
		// A gob stream describes a type once, and the launcher that this process was has not sent this one.
		return exitCannotStart, gob.NewEncoder(control).Encode(newStartError(err))
	}
	control.Close()

	for {
		select {
		case <-c.done:
			return c.exit, nil
		case received := <-signals:
			// Go's scheduler sends itself SIGURG.
			if received != syscall.SIGCHLD && received != syscall.SIGURG {
				_ = syscall.Kill(c.pid, received.(syscall.Signal)) // it may have just exited
			}
		}
	}
}

func startUnderInit(command []string) (*child, error) {
	program, err := findProgram(command[0])
	if err != nil {
		return nil, err
	}

	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	c, err := newReaper().start(program, command, attr)
	if err != nil {
		return nil, fmt.Errorf("exec %s: %w", program, err)
	}
	return c, nil
}
