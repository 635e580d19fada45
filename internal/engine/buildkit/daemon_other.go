//go:build !linux

package buildkit

import (
	"context"
	"errors"
)

// Daemon is a private buildkitd, which only Linux can run.
type Daemon struct{ Address string }

// CheckPrivate says why this machine cannot run a private daemon.
func CheckPrivate() error { return errors.New("a private buildkitd needs Linux") }

func startDaemon(context.Context, string, string, func()) (*Daemon, error) {
	return nil, CheckPrivate()
}

// Stop does nothing.
func (*Daemon) Stop() error { return nil }
