package buildkit

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// explain puts a fault of the daemon into plain words, so that no line of a Dockerfile is blamed for it.
func (e *Engine) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		return nil
	}

	check, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	_, unanswered := e.client.ListWorkers(check)
	lost := unanswered != nil || status.Code(err) == codes.Unavailable

	dir := e.opts.PrivateDir
	switch {
	case e.daemon != nil && lost:
		return privateFault(dir, "ended, and may have been killed or run out of memory", exitReason(dir))
	case e.daemon != nil && showsDamage(dir, err.Error()):
		return privateFault(dir, "could not use its own state", err.Error())
	case lost:
		return fmt.Errorf("lost the connection to BuildKit, which may have been killed or run out of memory; run again (%v)", err) //nolint:errorlint // it is no step's failure, whatever it looked like
	}
	return err
}

// missingState matches what BuildKit says when its databases and its files disagree. The last is about the folder from
// which a new cache mount is filled.
var missingState = regexp.MustCompile(`failed to (create|get) snapshot|snapshot \S+ does not exist|blob not found|checksum of ref \S+ "/cache": not found`)

// showsDamage reports whether an error's message points at the private daemon's own state. A full disk does not.
func showsDamage(dir, message string) bool {
	if strings.Contains(message, syscall.ENOSPC.Error()) {
		return false
	}

	// What is beneath a snapshot's fs/ is a file of the image, about which a step may well be mistaken.
	namesOwnFile := strings.Contains(message, daemonState(dir)) && !strings.Contains(message, "/fs/")
	return namesOwnFile || missingState.MatchString(message)
}

// privateFault is the error for anything that is wrong with the private daemon itself.
func privateFault(dir, what, cause string) error {
	return fmt.Errorf("the private buildkitd %s: %.300s\nIts log is %s. If this keeps happening, `layerproof cache clear` removes its damaged state",
		what, cause, daemonLog(dir))
}

// exitReason gives the line of the private daemon's log that says why it ended.
func exitReason(dir string) string {
	log, _ := os.ReadFile(daemonLog(dir)) // the message stands without it
	return ExitReasonIn(string(log))
}

// ExitReasonIn gives the line of a daemon's log that says why it ended.
func ExitReasonIn(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")

	// A crash and an error both end in a stack trace, whose first line is the cause.
	for _, line := range slices.Backward(lines) {
		if strings.HasPrefix(line, "panic:") || strings.HasPrefix(line, "fatal error:") || strings.HasPrefix(line, "buildkitd:") {
			return line
		}
	}
	return lines[len(lines)-1]
}
